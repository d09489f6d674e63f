"""Takes the norms of queries and keys out of fused attention, where Qwen3 for CUDA has them.

The CPU provider refuses them there, and so does CUDA before ONNX Runtime 1.28. As nodes of their
own they run everywhere.
"""

from edge_decode.storage.onnx_model import Message
from edge_export.adoption.graph import ATTENTION, Additions, constants, operand, remove

_QUERY, _KEY, _QUERY_GAIN, _KEY_GAIN = 0, 1, 14, 15  # among the inputs of attention
_EPSILON = "qk_norm_epsilon"


def unfuse_norms(graph: Message) -> None:
    """A node in any other form than onnxruntime-genai's stays as it is, for the trial to judge."""
    stored, add = dict(constants([graph])), Additions(graph)
    for node in [node for node in graph.node if node.op_type == ATTENTION]:
        gains = {operand(node, _QUERY_GAIN), operand(node, _KEY_GAIN)}
        epsilons = [each for each in node.attribute if each.name.endswith("_norm_epsilon")]
        has_one_epsilon = [each.name for each in epsilons] == [_EPSILON]
        if not (gains <= stored.keys() and has_one_epsilon and operand(node, _KEY)):
            continue
        for rows, gain in ((_QUERY, _QUERY_GAIN), (_KEY, _KEY_GAIN)):
            shape = add.vector(0, 0, -1, *stored[node.input[gain]].dims)
            heads = add.op("Reshape", node.input[rows], shape)
            heads = add.op("SimplifiedLayerNormalization", heads, node.input[gain])
            graph.node[-1].attribute.extend(epsilons)
            graph.node[-1].attribute[0].name = "epsilon"
            node.input[rows], node.input[gain] = add.op("Reshape", heads, add.vector(0, 0, -1)), ""
        remove(node.attribute, lambda attribute: attribute.name == _EPSILON)
        while not node.input[-1]:  # an older release counts the empty inputs too
            del node.input[-1]
