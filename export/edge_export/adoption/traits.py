"""What a graph's own nodes say of its precision, its context and the ways to run it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from edge_decode.storage import onnx_model
from edge_decode.storage.onnx_model import Message
from edge_export.adoption.graph import (
    ATTENTION,
    branches,
    constants,
    graphs,
    nodes,
    operand,
    producers,
    setting,
)

_LABELS = {
    onnx_model.FLOAT: "fp32",
    onnx_model.FLOAT16: "fp16",
    onnx_model.BFLOAT16: "bf16",
    onnx_model.INT8: "int8",
    onnx_model.UINT8: "int8",
    onnx_model.INT4: "int4",
    onnx_model.UINT4: "int4",
}
_WEIGHT_OPERANDS = {
    "DynamicQuantizeMatMul": 1,
    "FusedMatMul": 1,
    "Gemm": 1,
    "MatMul": 1,
    "MatMulInteger": 1,
    "MatMulIntegerToFloat": 1,
    "QLinearMatMul": 3,
}
_CONVERSIONS = ("Cast", "DequantizeLinear", "Identity", "Transpose")
_HOST_SIDE = ("Expand", "If", "Loop", "Range", "Scan", "Shape")
_ROTARY_OPERANDS = {ATTENTION: 7, "RotaryEmbedding": 2}
_PROVIDERS_OWN = -1  # QMoE's default layout: packed on CUDA, and not on the CPU


def precision(graph: Message) -> str:
    """That of the weights in most of the products. Quantizers often spare the head, or a few."""
    votes = Counter(_product_labels(graph))
    return max(votes, key=votes.__getitem__, default="of an unknown type")


def _product_labels(graph: Message) -> Iterator[str]:
    stored, made_by = dict(constants(graphs(graph))), producers(nodes(graph))
    for node in nodes(graph):
        if node.op_type in ("MatMulNBits", "MatMulBnb4"):
            yield f"int{setting(node, 'bits', 4)}"
        elif node.op_type in _WEIGHT_OPERANDS:
            weight = stored.get(_origin(operand(node, _WEIGHT_OPERANDS[node.op_type]), made_by))
            if weight is not None and weight.data_type in _LABELS:
                yield _LABELS[weight.data_type]


def _origin(name: str, made_by: Mapping[str, Message]) -> str:
    for _ in _CONVERSIONS:
        if name in made_by and made_by[name].op_type in _CONVERSIONS:
            name = operand(made_by[name], 0)
    return name


def rotary_length(graph: Message) -> int | None:
    """The rows of the shortest rotary table that a fused node reads.

    With longrope an If picks a second table past the end of the first. The frequencies change
    there, and with them every cached key.
    """
    stored, made_by = dict(constants(graphs(graph))), producers(nodes(graph))
    names = {
        operand(node, _ROTARY_OPERANDS[node.op_type])
        for node in nodes(graph)
        if node.op_type in _ROTARY_OPERANDS
    }
    tables = [stored[name] for name in names & stored.keys()]
    for name in names & made_by.keys():
        tables += [table for _, table in constants(branches(made_by[name]))]
    return min((table.dims[0] for table in tables if len(table.dims) == 2), default=None)


def fused_window(graph: Message) -> int | None:
    """The shortest sliding window that fused attention applies."""
    windows = (setting(node, "local_window_size", -1) for node in nodes(graph))
    return min((window for window in windows if window > 0), default=None)


def is_fused(graph: Message) -> bool:
    return any(node.op_type == ATTENTION for node in nodes(graph))


def packed_for_cuda(graph: Message, is_built_for_cuda: bool) -> str | None:
    """The operator whose weights lie in the order of a CUDA kernel, if there is one."""
    for node in nodes(graph):
        if node.op_type == "MatMulNBits" and setting(node, "weight_prepacked", 0):
            return "MatMulNBits"
        if node.op_type == "QMoE":
            layout = setting(node, "weights_prepacked", _PROVIDERS_OWN)
            is_packed = is_built_for_cuda if layout == _PROVIDERS_OWN else layout != 0
            if is_packed:
                return "QMoE"
    return None


def rescales_passes(graph: Message) -> bool:
    """Whether it quantizes a product's input with one scale for all the tokens of a pass."""
    return any(node.op_type.startswith("DynamicQuantize") for node in nodes(graph))


def is_recordable(graph: Message) -> bool:
    """A CUDA graph repeats one choice of branches, and one result of whatever the CPU computes."""
    return not any(node.op_type in _HOST_SIDE for node in graph.node)
