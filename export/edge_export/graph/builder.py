"""A thin layer over onnx-ir for building graphs and saving them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

CONTRIB_DOMAIN = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""

_CONTRIB_OPS = {
    "GroupQueryAttention",
    "MatMulIntegerToFloat",
    "MatMulNBits",
    "QGemm",
    "QuickGelu",
    "SkipSimplifiedLayerNormalization",
}
_SLICE_OF = "slice_of"


class GraphBuilder:
    """Appends nodes and initializers to a graph. Generated names are numbered, so never vary."""

    def __init__(self, graph: ir.Graph) -> None:
        self.graph = graph
        self._constants: dict[tuple[str, tuple[int, ...], bytes], ir.Value] = {}

    def input(self, name: str, dtype: DTypeLike, shape: list[int | str]) -> ir.Value:
        value = ir.val(name, _to_data_type(dtype), shape)
        self.graph.inputs.append(value)
        return value

    def output(self, value: ir.Value, name: str, dtype: DTypeLike, shape: list[int | str]) -> None:
        value.name, value.dtype, value.shape = name, _to_data_type(dtype), ir.Shape(shape)
        self.graph.outputs.append(value)

    def weight(self, name: str, array: ArrayLike, dtype: DTypeLike | None = None) -> ir.Value:
        tensor = ir.Tensor(np.asarray(array, dtype), name=name)
        value = ir.val(name, tensor.dtype, tensor.shape, const_value=tensor)
        self.graph.register_initializer(value)
        return value

    def slice_rows(self, weight: ir.Value, start: int, stop: int) -> ir.Value:
        """Adds a range of a weight's rows as an initializer. In the file, it shares their bytes."""
        assert weight.const_value is not None
        value = self.weight(f"{weight.name}.{start}", weight.const_value.numpy()[start:stop])
        value.meta[_SLICE_OF] = weight, start
        return value

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.int64) -> ir.Value:
        """Adds a small initializer, or reuses an equal one."""
        array = np.asarray(values, dtype)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.weight(f"constant.{len(self._constants)}", array)
        return self._constants[key]

    def op(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        """Adds a node, and returns its only output."""
        return self.ops(op_type, 1, *inputs, **attributes)[0]

    def ops(
        self, op_type: str, outputs: int, /, *inputs: ir.Value | None, **attributes: Any
    ) -> Sequence[ir.Value]:
        """Adds a node, and returns its `outputs` outputs."""
        domain = CONTRIB_DOMAIN if op_type in _CONTRIB_OPS else ""
        node = ir.node(op_type, inputs, attributes, domain=domain, num_outputs=outputs)
        self.graph.append(node)
        return node.outputs

    def cast(self, value: ir.Value, source: DTypeLike, target: DTypeLike) -> ir.Value:
        if np.dtype(source) == np.dtype(target):
            return value
        return self.op("Cast", value, to=int(_to_data_type(target)))


def save_model(model: ir.Model, path: Path) -> None:
    """Saves the graph at `path`, and its weights in a .data file that ONNX Runtime memory-maps."""
    data = path.with_suffix(".data").name
    weights = model.graph.initializers.values()
    slices = {value: value.const_value for value in weights if _SLICE_OF in value.meta}
    for value in slices:
        value.const_value = None
    ir.external_data.unload_from_model(model, path.parent, data, size_threshold_bytes=1024)
    for value, rows in slices.items():
        assert rows is not None
        whole, start = value.meta[_SLICE_OF]
        value.const_value = _locate_slice(whole.const_value, start, rows)
    # A weight that is read only through its slices needs no initializer of its own.
    for whole in dict.fromkeys(value.meta[_SLICE_OF][0] for value in slices):
        if not whole.uses():
            del model.graph.initializers[whole.name]
    ir.save(model, path)


def _locate_slice(
    whole: ir.TensorProtocol, start: int, rows: ir.TensorProtocol
) -> ir.TensorProtocol:
    """Returns `rows` as a range of the data file, unless `whole` was too small to go there."""
    if not isinstance(whole, ir.ExternalTensor):
        return rows
    offset = (whole.offset or 0) + start * whole.nbytes // whole.shape.numpy()[0]
    return ir.ExternalTensor(
        whole.location,
        offset,
        rows.nbytes,
        rows.dtype,
        shape=ir.Shape(rows.shape.numpy()),
        name=rows.name or "",
    )


def _to_data_type(dtype: DTypeLike) -> ir.DataType:
    return ir.DataType.from_numpy(np.dtype(dtype))
