"""Gives a graph the inputs and outputs of a bundle's interface, without changing what it computes.

The graph's original inputs become internal values, which a few new nodes compute from the new
inputs.
"""

from collections import Counter
from collections.abc import Mapping

from edge_decode.bundle.onnx_model import FLOAT, INT32, INT64, Message
from edge_export.onnx_import.protobuf import (
    FUSED_ATTENTION,
    NodeAppender,
    declare_tensor,
    drop_unused,
    find_ancestors,
    get_input,
    get_int_attribute,
    list_inputs,
    map_producers,
    remove_where,
    rename_values,
    walk_nodes,
)
from edge_export.onnx_import.signature import DecoderSignature

_PER_POSITION = frozenset(
    {"Add", "Cast", "Div", "Identity", "MatMul", "MatMulNBits", "Mul", "Tanh", "Where"}
)
"""Operators that treat each position independently, if only one input depends on the tokens."""

_PAST_KEY, _LAST_POSITION, _TOTAL_LENGTH = 3, 5, 6  # input indices of GroupQueryAttention
_PRESENT_KEY = 1  # an output index. The values always follow the keys
_TUNED_INPUTS: dict[str, tuple[int, list[int | str]]] = {
    "input_ids": (INT64, [1, "tokens"]),
    "logit_positions": (INT64, ["rows"]),
    "total_length": (INT32, []),
    "last_position": (INT32, [1]),
}
_PLAIN_INPUTS: dict[str, tuple[int, list[int | str]]] = {
    "input_ids": (INT64, [1, "tokens"]),
    "attention_mask": (INT64, [1, "total"]),
    "position_ids": (INT64, [1, "tokens"]),
}


def adapt_interface(graph: Message, signature: DecoderSignature) -> str:
    """Edits the graph in place, and returns the name of its new interface.

    That is "tuned" if the past and present KV cache can share one buffer, and otherwise "plain".
    """
    is_tuned = _can_share_cache_buffer(graph, signature)
    _replace_interface(graph, signature, is_tuned)
    add = NodeAppender(graph)
    feed = _add_tuned_feed(add) if is_tuned else _add_plain_feed(add, signature)
    keep_all = add.scalar(0)
    feed |= {"input_ids": "input_ids", "num_logits_to_keep": keep_all, "logits_to_keep": keep_all}
    for role, given in signature.inputs.items():
        add.op("Cast", feed[role], output=_make_internal_name(given.name), to=given.element_type)

    add.op("Cast", _make_internal_name(signature.logits), output="logits", to=FLOAT)
    head, index = _find_lm_head(graph, graph.node[-1])
    if is_tuned:
        head.input[index] = add.op("Gather", head.input[index], "logit_positions", axis=1)
    for node in walk_nodes(graph):
        if node.op_type == FUSED_ATTENTION:
            # A cache that drops what has left the window could be neither trimmed nor saved.
            remove_where(node.attribute, lambda attribute: attribute.name == "sliding_window_cache")
            if is_tuned:
                node.input[_LAST_POSITION : _TOTAL_LENGTH + 1] = ["last_position", "total_length"]
    drop_unused(graph)
    return "tuned" if is_tuned else "plain"


def _can_share_cache_buffer(graph: Message, signature: DecoderSignature) -> bool:
    """Whether only fused attention touches the cache. Any other node would see its unused rows."""
    producers = map_producers(graph.node)
    readers = Counter(name for node in graph.node for name in list_inputs(node))
    for cache in signature.caches:
        node = producers.get(cache.present)
        if node is None or node.op_type != FUSED_ATTENTION:
            return False
        past = get_input(node, _PAST_KEY + list(node.output).index(cache.present) - _PRESENT_KEY)
        if (past, readers[cache.name], readers[cache.present]) != (cache.name, 1, 0):
            return False
    return len({(cache.element_type, cache.heads, cache.size) for cache in signature.caches}) == 1


def _make_internal_name(name: str) -> str:
    """Returns a name for an original input or output that cannot clash with an interface's."""
    return f"edge_decode/own/{name}"


def _replace_interface(graph: Message, signature: DecoderSignature, is_tuned: bool) -> None:
    inputs = _TUNED_INPUTS if is_tuned else _PLAIN_INPUTS
    past = "past" if is_tuned else "past_key_values"
    before, after = ("context", "context") if is_tuned else ("cached", "total")
    given = [value.name for value in signature.inputs.values()]
    names = {
        name: _make_internal_name(name) for name in (*inputs, *given, "logits", signature.logits)
    }
    for cache in signature.caches:
        names |= {cache.name: f"{past}.{cache.slot}", cache.present: f"present.{cache.slot}"}
    rename_values(graph, names)
    declared = set(names.values())
    remove_where(graph.value_info, lambda value: value.name in declared)

    del graph.input[:], graph.output[:]
    for name, (element, shape) in inputs.items():
        declare_tensor(graph.input, name, element, shape)
    declare_tensor(
        graph.output, "logits", FLOAT, [1, "rows" if is_tuned else "tokens", signature.width]
    )
    for cache in signature.caches:
        heads, size = cache.heads, cache.size
        declare_tensor(graph.input, names[cache.name], cache.element_type, [1, heads, before, size])
        declare_tensor(
            graph.output, names[cache.present], cache.element_type, [1, heads, after, size]
        )


def _add_tuned_feed(add: NodeAppender) -> dict[str, str]:
    """Adds nodes that compute optimum's inputs from the tuned ones. Returns their outputs."""
    total = add.op("Reshape", add.op("Cast", "total_length", to=INT64), add.vector(1))
    count = add.op("Gather", add.op("Shape", "input_ids"), add.scalar(1))
    one = add.scalar(1)
    back = add.op("Range", add.op("Sub", one, count), one, one)  # ..., -2, -1, 0
    positions = add.op("Add", back, add.op("Cast", "last_position", to=INT64))
    return {
        "attention_mask": add.op("Expand", one, add.op("Concat", add.vector(1), total, axis=0)),
        "position_ids": add.op("Reshape", positions, add.vector(1, -1)),
        "use_cache_branch": add.vector(1),
    }


def _add_plain_feed(add: NodeAppender, signature: DecoderSignature) -> dict[str, str]:
    """Adds nodes that compute optimum's inputs from the plain ones. Returns their outputs."""
    shape = add.op("Shape", f"past_key_values.{signature.caches[0].slot}")
    return {
        "attention_mask": "attention_mask",
        "position_ids": "position_ids",
        "use_cache_branch": add.op("Gather", shape, add.vector(2)),  # false where nothing is cached
    }


def _find_lm_head(graph: Message, last: Message) -> tuple[Message, int]:
    """Returns the first node of the LM head that ends in `last`, and the index of its input.

    If the head was pruned to the last position, the pruning is bypassed, so that the input has a
    row for each position.
    """
    producers = map_producers(graph.node)
    given = {value.name for value in graph.input}
    first, index = last, 0
    inner = set()
    while (node := producers.get(first.input[index])) and node.op_type in _PER_POSITION:
        varying = [
            i for i, name in enumerate(node.input) if find_ancestors(producers, [name]) & given
        ]
        if len(varying) != 1 or first.input[index] in inner:
            break
        inner.add(first.input[index])
        first, index = node, varying[0]
    first.input[index] = _skip_pruning(first.input[index], producers)
    remove_where(graph.value_info, lambda value: value.name in inner)  # their shapes no longer hold
    return first, index


def _skip_pruning(rows: str, producers: Mapping[str, Message]) -> str:
    """Returns the input of onnxruntime-genai's Unsqueeze(Gather(x, -1, axis=1)), or else `rows`."""
    outer = producers.get(rows)
    if outer is not None and outer.op_type == "Unsqueeze":
        inner = producers.get(get_input(outer, 0))
        if (
            inner is not None
            and inner.op_type == "Gather"
            and get_int_attribute(inner, "axis", 0) == 1
        ):
            return get_input(inner, 0)
    return rows
