"""Gives a graph one of the interfaces that a bundle may have. What it computes stays the same.

The graph's own inputs become inner values, which a few new nodes compute from the interface's.
"""

from collections import Counter

from edge_decode.storage.onnx_model import FLOAT, INT32, INT64, Message
from edge_export.adoption.graph import (
    ATTENTION,
    Additions,
    declare,
    drop_unused,
    nodes,
    operand,
    producers,
    reads,
    remove,
    rename,
)
from edge_export.adoption.head import open_head
from edge_export.adoption.signature import Signature

_PAST_KEY, _LAST_POSITION, _TOTAL_LENGTH = 3, 5, 6  # among its inputs
_PRESENT_KEY = 1  # among its outputs. Each value follows its key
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


def rewire(graph: Message, signature: Signature) -> str:
    """Returns the interface: "tuned" where past and present can be one buffer, else "plain"."""
    is_tuned = _shares_buffers(graph, signature)
    _replace_interface(graph, signature, is_tuned)
    add = Additions(graph)
    feed = _tuned_feed(add) if is_tuned else _plain_feed(add, signature)
    every = add.number(0)
    feed |= {"input_ids": "input_ids", "num_logits_to_keep": every, "logits_to_keep": every}
    for meaning, given in signature.inputs.items():
        add.op("Cast", feed[meaning], output=_own(given.name), to=given.element)

    add.op("Cast", _own(signature.logits), output="logits", to=FLOAT)
    head, index = open_head(graph, graph.node[-1])
    if is_tuned:
        head.input[index] = add.op("Gather", head.input[index], "logit_positions", axis=1)
    for node in nodes(graph):
        if node.op_type == ATTENTION:
            # A cache that drops what has left the window could be neither trimmed nor saved.
            remove(node.attribute, lambda attribute: attribute.name == "sliding_window_cache")
            if is_tuned:
                node.input[_LAST_POSITION : _TOTAL_LENGTH + 1] = ["last_position", "total_length"]
    drop_unused(graph)
    return "tuned" if is_tuned else "plain"


def _shares_buffers(graph: Message, signature: Signature) -> bool:
    """Fused attention must be all that touches the cache: others would see its unused rows."""
    made_by = producers(graph.node)
    readers = Counter(name for node in graph.node for name in reads(node))
    for cache in signature.caches:
        node = made_by.get(cache.present)
        if node is None or node.op_type != ATTENTION:
            return False
        past = operand(node, _PAST_KEY + list(node.output).index(cache.present) - _PRESENT_KEY)
        if (past, readers[cache.name], readers[cache.present]) != (cache.name, 1, 0):
            return False
    return len({(cache.element, cache.heads, cache.size) for cache in signature.caches}) == 1


def _own(name: str) -> str:
    """What a value of the graph is called once its name is the interface's."""
    return f"edge_decode/own/{name}"


def _replace_interface(graph: Message, signature: Signature, is_tuned: bool) -> None:
    inputs = _TUNED_INPUTS if is_tuned else _PLAIN_INPUTS
    past = "past" if is_tuned else "past_key_values"
    before, after = ("context", "context") if is_tuned else ("cached", "total")
    given = [value.name for value in signature.inputs.values()]
    names = {name: _own(name) for name in (*inputs, *given, "logits", signature.logits)}
    for cache in signature.caches:
        names |= {cache.name: f"{past}.{cache.place}", cache.present: f"present.{cache.place}"}
    rename(graph, names)
    declared = set(names.values())
    remove(graph.value_info, lambda value: value.name in declared)

    del graph.input[:], graph.output[:]
    for name, (element, shape) in inputs.items():
        declare(graph.input, name, element, shape)
    declare(graph.output, "logits", FLOAT, [1, "rows" if is_tuned else "tokens", signature.width])
    for cache in signature.caches:
        heads, size = cache.heads, cache.size
        declare(graph.input, names[cache.name], cache.element, [1, heads, before, size])
        declare(graph.output, names[cache.present], cache.element, [1, heads, after, size])


def _tuned_feed(add: Additions) -> dict[str, str]:
    total = add.op("Reshape", add.op("Cast", "total_length", to=INT64), add.vector(1))
    count = add.op("Gather", add.op("Shape", "input_ids"), add.number(1))
    one = add.number(1)
    back = add.op("Range", add.op("Sub", one, count), one, one)  # ..., -2, -1, 0
    positions = add.op("Add", back, add.op("Cast", "last_position", to=INT64))
    return {
        "attention_mask": add.op("Expand", one, add.op("Concat", add.vector(1), total, axis=0)),
        "position_ids": add.op("Reshape", positions, add.vector(1, -1)),
        "use_cache_branch": add.vector(1),
    }


def _plain_feed(add: Additions, signature: Signature) -> dict[str, str]:
    shape = add.op("Shape", f"past_key_values.{signature.caches[0].place}")
    return {
        "attention_mask": "attention_mask",
        "position_ids": "position_ids",
        "use_cache_branch": add.op("Gather", shape, add.vector(2)),  # false where nothing is cached
    }
