"""Finds where the language-model head starts, to choose the positions that it is run on."""

from collections.abc import Mapping

from edge_decode.storage.onnx_model import Message
from edge_export.adoption.graph import ancestry, operand, producers, remove, setting

_PER_POSITION = frozenset(
    {"Add", "Cast", "Div", "Identity", "MatMul", "MatMulNBits", "Mul", "Tanh", "Where"}
)
"""With one operand that varies, these treat every position alike and apart."""


def open_head(graph: Message, last: Message) -> tuple[Message, int]:
    """The node and the index of the operand at which the head that ends in `last` starts.

    That operand has a row for each position, even where the head was pruned to the final one.
    """
    made_by = producers(graph.node)
    given = {value.name for value in graph.input}
    first, index = last, 0
    inner = set()
    while (node := made_by.get(first.input[index])) and node.op_type in _PER_POSITION:
        varying = [i for i, name in enumerate(node.input) if ancestry(made_by, [name]) & given]
        if len(varying) != 1 or first.input[index] in inner:
            break
        inner.add(first.input[index])
        first, index = node, varying[0]
    first.input[index] = _unpruned(first.input[index], made_by)
    remove(graph.value_info, lambda value: value.name in inner)  # their shapes no longer hold
    return first, index


def _unpruned(rows: str, made_by: Mapping[str, Message]) -> str:
    """onnxruntime-genai prunes with Unsqueeze(Gather(rows, -1, axis=1))."""
    outer = made_by.get(rows)
    if outer is not None and outer.op_type == "Unsqueeze":
        inner = made_by.get(operand(outer, 0))
        if inner is not None and inner.op_type == "Gather" and setting(inner, "axis", 0) == 1:
            return operand(inner, 0)
    return rows
