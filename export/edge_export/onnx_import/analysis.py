"""Works out a graph's precision, its context limits and where it can run, from its nodes."""

from collections import Counter
from collections.abc import Iterator, Mapping

from edge_decode.bundle import onnx_model
from edge_decode.bundle.onnx_model import Message
from edge_export.onnx_import.protobuf import (
    FUSED_ATTENTION,
    get_input,
    get_int_attribute,
    map_producers,
    walk_constants,
    walk_graphs,
    walk_nodes,
    walk_subgraphs,
)

STANDARD_DOMAINS = ("", "ai.onnx")
CUDA_OPSET = 20
"""The highest opset at which the CUDA provider of ONNX Runtime 1.23 has a kernel for Cast."""

_PRECISIONS = {
    onnx_model.FLOAT: "fp32",
    onnx_model.FLOAT16: "fp16",
    onnx_model.BFLOAT16: "bf16",
    onnx_model.INT8: "int8",
    onnx_model.UINT8: "int8",
    onnx_model.INT4: "int4",
    onnx_model.UINT4: "int4",
}
_WEIGHT_INPUTS = {  # the index of the weight among each operator's inputs
    "DynamicQuantizeMatMul": 1,
    "FusedMatMul": 1,
    "Gemm": 1,
    "MatMul": 1,
    "MatMulInteger": 1,
    "MatMulIntegerToFloat": 1,
    "QLinearMatMul": 3,
}
_CONVERSIONS = ("Cast", "DequantizeLinear", "Identity", "Transpose")
_UNCAPTURABLE = ("Expand", "If", "Loop", "Range", "Scan", "Shape")
_ROTARY_INPUTS = {FUSED_ATTENTION: 7, "RotaryEmbedding": 2}  # the index of the cosine table
_DEFAULT_LAYOUT = -1  # QMoE's default layout: packed on CUDA, and not on the CPU


def detect_precision(graph: Message) -> str:
    """Returns the precision of most of the weight matrices. Quantizers often skip a few."""
    votes = Counter(_list_matmul_precisions(graph))
    return max(votes, key=votes.__getitem__, default="of an unknown type")


def _list_matmul_precisions(graph: Message) -> Iterator[str]:
    stored, producers = dict(walk_constants(walk_graphs(graph))), map_producers(walk_nodes(graph))
    for node in walk_nodes(graph):
        if node.op_type in ("MatMulNBits", "MatMulBnb4"):
            yield f"int{get_int_attribute(node, 'bits', 4)}"
        elif node.op_type in _WEIGHT_INPUTS:
            weight = stored.get(
                _skip_conversions(get_input(node, _WEIGHT_INPUTS[node.op_type]), producers)
            )
            if weight is not None and weight.data_type in _PRECISIONS:
                yield _PRECISIONS[weight.data_type]


def _skip_conversions(name: str, producers: Mapping[str, Message]) -> str:
    """Follows a value back through casts and transposes, and returns the name of its origin."""
    for _ in _CONVERSIONS:
        if name in producers and producers[name].op_type in _CONVERSIONS:
            name = get_input(producers[name], 0)
    return name


def find_rotary_length(graph: Message) -> int | None:
    """Returns the number of positions in the shortest RoPE table that a fused node reads.

    With LongRoPE, an If node switches to a second table past the end of the first. The switch
    invalidates every cached key, so the context must end there.
    """
    stored, producers = dict(walk_constants(walk_graphs(graph))), map_producers(walk_nodes(graph))
    names = {
        get_input(node, _ROTARY_INPUTS[node.op_type])
        for node in walk_nodes(graph)
        if node.op_type in _ROTARY_INPUTS
    }
    tables = [stored[name] for name in names & stored.keys()]
    for name in names & producers.keys():
        tables += [table for _, table in walk_constants(walk_subgraphs(producers[name]))]
    return min((table.dims[0] for table in tables if len(table.dims) == 2), default=None)


def find_fused_window(graph: Message) -> int | None:
    """Returns the shortest sliding window that fused attention applies, if any."""
    windows = (get_int_attribute(node, "local_window_size", -1) for node in walk_nodes(graph))
    return min((window for window in windows if window > 0), default=None)


def has_fused_attention(graph: Message) -> bool:
    return any(node.op_type == FUSED_ATTENTION for node in walk_nodes(graph))


def find_cuda_packed_op(graph: Message, is_built_for_cuda: bool) -> str | None:
    """Returns the operator whose weights are prepacked for a CUDA kernel, if there is one."""
    for node in walk_nodes(graph):
        if node.op_type == "MatMulNBits" and get_int_attribute(node, "weight_prepacked", 0):
            return "MatMulNBits"
        if node.op_type == "QMoE":
            layout = get_int_attribute(node, "weights_prepacked", _DEFAULT_LAYOUT)
            is_packed = is_built_for_cuda if layout == _DEFAULT_LAYOUT else layout != 0
            if is_packed:
                return "QMoE"
    return None


def has_dynamic_quantization(graph: Message) -> bool:
    """Whether the graph quantizes activations with one scale for all the tokens of a pass."""
    return any(node.op_type.startswith("DynamicQuantize") for node in walk_nodes(graph))


def supports_cuda_graphs(model: Message) -> bool:
    """Whether the forward pass can be captured as a CUDA graph.

    A replay repeats one choice of branches, and one result of any node that runs on the CPU.
    """
    is_static = not any(node.op_type in _UNCAPTURABLE for node in model.graph.node)
    return is_static and get_opset(model) <= CUDA_OPSET


def get_opset(model: Message) -> int:
    versions = (entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS)
    return int(max(versions, default=0))
