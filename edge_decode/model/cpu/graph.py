"""Reads the int8 graph that export writes, and packs its weights for the kernels.

The reader expects each operator in turn, as `edge_export/graph/fused.py` and `int8.py` add them,
and checks each weight's shape, since the kernels do not. Any other graph is left to ONNX Runtime.
It does not check the edges between nodes, or the quantizer's constants. A graph that changes those
needs an `interface` of its own.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edge_decode.bundle.onnx_model import FLOAT, INT8, UINT8, Message, parse_model
from edge_decode.model.backends.base import allocate_zeros
from edge_decode.model.cpu.layout import LAYER, Record
from edge_decode.model.cpu.linear import MAX_CODE
from edge_decode.model.cpu.simd import LANES, ZERO_POINT

Floats = NDArray[np.float32]

_DTYPES: dict[int, DTypeLike] = {FLOAT: np.float32, INT8: np.int8, UINT8: np.uint8}
_ROTATE = ("Reshape", "MatMul", "Reshape")
_QUANTIZE = ("Abs", "ReduceMax", "Div", "QuantizeLinear")
_NORM, _ADD_AND_NORM = "SimplifiedLayerNormalization", "SkipSimplifiedLayerNormalization"
_ATTENTION = "GroupQueryAttention"
_HEAD_ROWS = 2048  # packed at a time, to keep the peak memory low


class UnsupportedGraph(Exception):
    """The graph is not one that the kernels can run. The message says what is in the way."""


class PackedDecoder:
    """A decoder's weights in memory. Raises UnsupportedGraph."""

    def __init__(self, graph: bytes, files: Mapping[str, BinaryIO], context: int) -> None:
        """`files` are the graph's external data, by location."""
        proto = parse_model(graph).graph
        self._nodes, self._files, self._context = deque(proto.node), files, context
        self._tensors = {tensor.name: tensor for tensor in proto.initializer}
        self._arrays: list[NDArray[Any]] = []  # what the records' addresses point to
        self._shared: dict[str, int] = {}  # the address of each float tensor, by name
        operators = [node.op_type for node in proto.node]
        if "ScatterND" in operators or _ATTENTION not in operators:
            raise UnsupportedGraph("it has layers other than attention")
        attention = _read_attributes(
            proto.node[operators.index(_ATTENTION)], "num_heads", "kv_num_heads"
        )
        self.heads, self.kv_heads = attention["num_heads"].i, attention["kv_num_heads"].i
        self.head_size = proto.input[-1].type.tensor_type.shape.dim[-1].dim_value
        _require(self.kv_heads > 0 and self.heads > 0 and self.heads % self.kv_heads == 0)
        self.vocabulary_size, *columns = self._get_shape(proto.node[0].input[0])
        self.hidden_size = math.prod(columns)
        _require_vectors(self.head_size, self.hidden_size)
        self._allocate_codes()
        self.layers = np.zeros(operators.count(_ATTENTION) + 1, LAYER)
        self._read_embedding()
        for index in range(len(self.layers) - 1):
            self._read_layer(self.layers[index], index == len(self.layers) - 2)
        self._read_head(self.layers[-1])
        _require(not self._nodes)
        del self._tensors, self._files, self._nodes

    def embed(self, tokens: list[int]) -> Floats:
        """Returns the first layer's input, [tokens, hidden size]."""
        if self._table is None:  # tied to the head, whose rows are rotated
            panels, lanes = np.divmod(tokens, LANES)
            codes = self._head[panels, :, lanes].view(np.int8)
            blocks = codes.reshape(len(tokens), -1, len(self._unrotation))
            rows = (blocks * self._table_scales[tokens, None, None]) @ self._unrotation
        else:
            rows = (self._table[tokens] - np.float32(128)) * self._table_scales[tokens, :, None]
        embedded: Floats = rows.reshape(len(tokens), -1) / self._divisor
        return embedded

    # The parts of the graph

    def _read_embedding(self) -> None:
        codes, _, scales, _ = self._take("Gather", "Cast", "Gather", "Unsqueeze")
        shape = self._get_shape(codes.input[0])
        self._table_scales = self._read(scales.input[0], FLOAT, shape[:-1])
        self._table_name, self._table = codes.input[0], None
        if self._take_if("Sub", "Mul", "Reshape"):
            self._table = self._read(codes.input[0], UINT8, shape)
        else:
            name = self._take("Mul", *_ROTATE)[2].input[1]
            self._unrotation = self._read(name, FLOAT, self._get_rotation_shape(name, shape[1]))
        self._divisor = np.ones(1, np.float32)
        for node in self._take_if("Div"):
            is_scalar = self._get_shape(node.input[1]) == (1,)
            self._divisor = self._read(
                node.input[1], FLOAT, (1 if is_scalar else self.hidden_size,)
            )

    def _read_layer(self, layer: Record, is_last: bool) -> None:
        hidden, size = self.hidden_size, self.head_size
        self._read_norms(layer["input_update_norm"], layer["input_norm"])
        self._read_linear(layer["qkv"], hidden, (self.heads + 2 * self.kv_heads) * size)
        for name in ("query_norm", "key_norm") if self._take_if("Split") else ():
            self._read_norm(layer[name], self._take("Reshape", _NORM, "Reshape")[1], size)
        self._read_attention(layer, *self._take(_ATTENTION))
        if is_last:
            self._take("Gather", "Gather")  # of the logit positions
        self._read_linear(layer["out"], self.heads * size, hidden)
        self._read_norms(layer["mlp_update_norm"], layer["mlp_norm"])
        self._read_linear(layer["gate_up"], hidden, None)
        layer["is_gelu"] = bool(self._take_if("Split", "FastGelu", "Mul"))
        if not layer["is_gelu"]:
            silu = self._take("Split", "QuickGelu", "Mul")[1]
            _require(_read_attributes(silu, "alpha")["alpha"].f == 1)
        self._read_linear(layer["down"], int(layer["gate_up"]["outputs"]) // 2, hidden)

    def _read_attention(self, layer: Record, node: Message) -> None:
        attributes = _read_attributes(node)
        window = attributes.pop("local_window_size", None)
        _require(attributes.keys() == {"num_heads", "kv_num_heads", "scale", "do_rotary"})
        layer["window"] = window.i if window and 0 < window.i < self._context else self._context
        layer["scale"] = attributes["scale"].f or self.head_size**-0.5
        if attributes["do_rotary"].i:
            shape = self._get_shape(node.input[7])
            _require(len(shape) == 2 and shape[0] >= self._context)
            _require(2 * shape[1] <= self.head_size)
            layer["cosines"], layer["sines"] = (self._share(it, shape) for it in node.input[7:9])
            layer["rotated_pairs"] = shape[1]

    def _read_norms(self, update_norm: Record, norm: Record) -> None:
        """Reads the addition to the residual stream, and the norms before and after it."""
        if pair := self._take_if(_NORM, _ADD_AND_NORM):
            self._read_norm(update_norm, pair[0], self.hidden_size)
        nodes = pair or self._take_if(_ADD_AND_NORM) or self._take(_NORM)
        self._read_norm(norm, nodes[-1], self.hidden_size)

    def _read_norm(self, norm: Record, node: Message, width: int) -> None:
        norm["gain"] = self._share(node.input[-1], (width,))
        norm["epsilon"] = _read_attributes(node, "epsilon")["epsilon"].f

    def _read_linear(self, linear: Record, inputs: int, outputs: int | None) -> None:
        self._read_input(linear, inputs)
        [product] = self._take("MatMulIntegerToFloat")
        outputs = outputs or self._get_shape(product.input[1])[-1]
        _require_vectors(outputs)
        codes = self._read(product.input[1], INT8, (inputs, outputs))
        quads = np.stack([codes[offset::4] for offset in range(4)], axis=-1)
        self._pack(quads.view(np.int32)[..., 0], self._reserve_codes(linear, outputs))
        bias = np.zeros(outputs, np.float32)
        for node in self._take_if("Add"):
            bias = self._read(node.input[1], FLOAT, (outputs,))
        scales = self._read(product.input[3], FLOAT, (outputs,))
        self._finish_linear(linear, codes.sum(0, np.int32), scales, bias)

    def _read_head(self, layer: Record) -> None:
        self._read_norms(layer["input_update_norm"], layer["input_norm"])
        self._read_input(layer["qkv"], self.hidden_size)
        self._take("Squeeze")
        outputs = math.ceil(self.vocabulary_size / LANES) * LANES
        self._head = self._reserve_codes(layer["qkv"], outputs)
        slices = []
        while nodes := self._take_if("QGemm"):
            slices += nodes
        self._take_if("Concat")
        self._take("Mul")
        # The slices are views of one table, which the graph names only if the embedding is tied.
        _require(bool(slices) and (self._table is not None or self._table_name == "head.codes"))
        _require(sum(self._get_shape(it.input[3])[0] for it in slices) == self.vocabulary_size)
        sums, scales = np.zeros(outputs, np.int32), np.zeros(outputs, np.float32)
        rows = np.zeros((_HEAD_ROWS, self.hidden_size), np.int8)
        table = self._read_rows([node.input[3] for node in slices], rows)
        for first, count in zip(range(0, outputs, _HEAD_ROWS), table, strict=True):
            panels = self._head[first // LANES : (first + _HEAD_ROWS) // LANES]
            self._pack(rows[: len(panels) * LANES].view(np.int32).T, panels)
            sums[first : first + count] = rows[:count].sum(1, np.int32)
        scales[: self.vocabulary_size] = np.concatenate(
            [self._read(it.input[4], FLOAT, self._get_shape(it.input[3])[:1]) for it in slices]
        )
        scales /= MAX_CODE
        self._finish_linear(layer["qkv"], sums, scales, np.zeros_like(scales))

    def _read_input(self, linear: Record, inputs: int) -> None:
        _require_vectors(inputs)
        linear["inputs"] = inputs
        if nodes := self._take_if(*_ROTATE):
            shape = self._get_rotation_shape(nodes[1].input[1], inputs)
            linear["rotation"] = self._share(nodes[1].input[1], shape)
            linear["rotation_size"] = shape[0]
        self._take(*_QUANTIZE)

    def _get_rotation_shape(self, name: str, width: int) -> tuple[int, int]:
        size = self._get_shape(name)[0]
        _require_vectors(size)
        _require(width % size == 0 and size <= 128)
        return size, size

    # Packing

    def _allocate_codes(self) -> None:
        """Makes one array for all the packed weights, so that it can have huge pages."""
        products = {"MatMulIntegerToFloat": 1, "QGemm": 3}  # the input that is the weight
        names = (it.input[products[it.op_type]] for it in self._nodes if it.op_type in products)
        size = sum(math.prod(self._get_shape(name)) for name in names) + LANES * self.hidden_size
        self._unused_codes = allocate_zeros((size // 4,), np.int32, huge=True)

    def _reserve_codes(self, linear: Record, outputs: int) -> NDArray[np.int32]:
        """Returns room for a layer's panels, with four codes to an element."""
        size = outputs * int(linear["inputs"]) // 4
        _require(size <= len(self._unused_codes))
        codes, self._unused_codes = np.split(self._unused_codes, [size])
        linear["outputs"], linear["codes"] = outputs, self._keep(codes)
        return codes.reshape(outputs // LANES, -1, LANES)

    @staticmethod
    def _pack(quads: NDArray[np.int32], panels: NDArray[np.int32]) -> None:
        panels[...] = quads.reshape(len(quads), -1, LANES).transpose(1, 0, 2)

    def _finish_linear(
        self, linear: Record, sums: NDArray[np.int32], scales: Floats, bias: Floats
    ) -> None:
        linear["zero_sums"] = self._keep(-ZERO_POINT * sums)
        linear["scales"], linear["bias"] = self._keep(scales), self._keep(bias)

    def _keep(self, array: NDArray[Any]) -> int:
        self._arrays.append(array)
        return int(array.ctypes.data)

    def _share(self, name: str, shape: tuple[int, ...]) -> int:
        _require(self._get_shape(name) == shape)
        if name not in self._shared:
            self._shared[name] = self._keep(self._read(name, FLOAT, shape))
        return self._shared[name]

    # Nodes and tensors

    def _take_if(self, *operators: str) -> list[Message]:
        """Removes and returns the next nodes if they have these operators, and else nothing."""
        nodes = [node for node, _ in zip(self._nodes, operators, strict=False)]
        if tuple(node.op_type for node in nodes) != operators:
            return []
        return [self._nodes.popleft() for _ in operators]

    def _take(self, *operators: str) -> list[Message]:
        nodes = self._take_if(*operators)
        _require(bool(nodes))
        return nodes

    def _get_shape(self, name: str) -> tuple[int, ...]:
        _require(name in self._tensors and min(self._tensors[name].dims, default=0) > 0)
        return tuple(self._tensors[name].dims)

    def _read(self, name: str, kind: int, shape: tuple[int, ...]) -> NDArray[Any]:
        _require(self._get_shape(name) == shape and self._tensors[name].data_type == kind)
        tensor, size = self._tensors[name], math.prod(shape) * np.dtype(_DTYPES[kind]).itemsize
        content = tensor.raw_data
        if place := {entry.key: entry.value for entry in tensor.external_data}:
            _require(place.get("location") in self._files and place.get("offset", "").isdecimal())
            self._files[place["location"]].seek(int(place["offset"]))
            content = self._files[place["location"]].read(size)
        _require(len(content) == size)
        return np.frombuffer(content, _DTYPES[kind]).reshape(shape)

    def _read_rows(self, names: list[str], out: NDArray[np.int8]) -> Iterator[int]:
        """Fills `out` again and again with the rows of these tensors, and yields their count."""
        count = 0
        for name in names:
            rows = self._read(name, INT8, (self._get_shape(name)[0], out.shape[1]))
            while len(rows):
                part, rows = np.split(rows, [len(out) - count])
                out[count : count + len(part)] = part
                count += len(part)
                if count == len(out):
                    yield count
                    count = 0
        if count:
            yield count


def _read_attributes(node: Message, *required: str) -> dict[str, Message]:
    attributes = {attribute.name: attribute for attribute in node.attribute}
    _require(attributes.keys() >= set(required))
    return attributes


def _require(condition: bool) -> None:
    if not condition:
        raise UnsupportedGraph("its nodes are not those that this release exports")


def _require_vectors(*widths: int) -> None:
    if any(width <= 0 or width % LANES for width in widths):
        raise UnsupportedGraph(f"the width of a layer is not a multiple of {LANES}")
