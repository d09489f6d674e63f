"""Rewrites that let a graph run on more providers, and on older releases of ONNX Runtime."""

from edge_decode.bundle.onnx_model import BFLOAT16, INT4, UINT4, Message
from edge_export.onnx_import.analysis import CUDA_OPSET, STANDARD_DOMAINS
from edge_export.onnx_import.protobuf import (
    FUSED_ATTENTION,
    NodeAppender,
    get_input,
    remove_where,
    walk_constants,
    walk_graphs,
    walk_nodes,
)

_LOWERABLE_OPSETS = (21, 22)  # these added element types, and changed only the operators below
_CHANGED_OPS = ("DequantizeLinear", "GroupNormalization", "QLinearMatMul", "QuantizeLinear")
_NEW_TYPES = (BFLOAT16, INT4, UINT4)

_QUERY, _KEY, _QUERY_GAIN, _KEY_GAIN = 0, 1, 14, 15  # input indices of GroupQueryAttention
_EPSILON = "qk_norm_epsilon"


def unfuse_qk_norms(graph: Message) -> None:
    """Moves the query and key norms out of fused attention, into nodes of their own.

    onnxruntime-genai fuses them in Qwen3 for CUDA. The CPU provider refuses that, and so does CUDA
    before ONNX Runtime 1.28. A node in any other form is left for the trial run to accept or
    refuse.
    """
    stored, add = dict(walk_constants([graph])), NodeAppender(graph)
    for node in [node for node in graph.node if node.op_type == FUSED_ATTENTION]:
        gains = {get_input(node, _QUERY_GAIN), get_input(node, _KEY_GAIN)}
        epsilons = [each for each in node.attribute if each.name.endswith("_norm_epsilon")]
        has_one_epsilon = [each.name for each in epsilons] == [_EPSILON]
        if not (gains <= stored.keys() and has_one_epsilon and get_input(node, _KEY)):
            continue
        for rows, gain in ((_QUERY, _QUERY_GAIN), (_KEY, _KEY_GAIN)):
            shape = add.vector(0, 0, -1, *stored[node.input[gain]].dims)
            heads = add.op("Reshape", node.input[rows], shape)
            heads = add.op("SimplifiedLayerNormalization", heads, node.input[gain])
            graph.node[-1].attribute.extend(epsilons)
            graph.node[-1].attribute[0].name = "epsilon"
            node.input[rows], node.input[gain] = add.op("Reshape", heads, add.vector(0, 0, -1)), ""
        remove_where(node.attribute, lambda attribute: attribute.name == _EPSILON)
        while not node.input[-1]:  # an older release counts the empty inputs too
            del node.input[-1]


def lower_opset(model: Message) -> None:
    """Lowers the opset to `CUDA_OPSET`, unless that would change the meaning of a node."""
    stored = walk_constants(walk_graphs(model.graph))
    newly_typed = {name for name, tensor in stored if tensor.data_type in _NEW_TYPES}
    needs_new_opset = any(
        node.op_type in _CHANGED_OPS or not newly_typed.isdisjoint(node.input)
        for node in walk_nodes(model.graph)
        if node.domain in STANDARD_DOMAINS
    )
    for entry in model.opset_import:
        if (
            entry.domain in STANDARD_DOMAINS
            and entry.version in _LOWERABLE_OPSETS
            and not needs_new_opset
        ):
            entry.version = CUDA_OPSET
