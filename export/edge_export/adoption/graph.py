"""Questions about an ONNX graph and edits to it, whatever it computes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from edge_decode.storage.onnx_model import INT64, Message

ATTENTION = "GroupQueryAttention"

_INTEGER_ATTRIBUTE = 2


def graphs(graph: Message) -> Iterator[Message]:
    """The graph, and every branch or body within it."""
    yield graph
    for node in graph.node:
        yield from branches(node)


def branches(node: Message) -> Iterator[Message]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from graphs(attribute.g)


def nodes(graph: Message) -> Iterator[Message]:
    return (node for part in graphs(graph) for node in part.node)


def constants(parts: Iterable[Message]) -> Iterator[tuple[str, Message]]:
    """Each tensor that these graphs store, with the name of the value that it gives."""
    for part in parts:
        yield from ((tensor.name, tensor) for tensor in part.initializer)
        for node in part.node:
            held = (attribute.t for attribute in node.attribute if attribute.HasField("t"))
            yield from zip(node.output, held, strict=False)


def setting(node: Message, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)


def operand(node: Message, index: int) -> str:
    """ONNX leaves out an optional input by an empty name, or by ending the list."""
    return str(node.input[index]) if index < len(node.input) else ""


def reads(node: Message) -> list[str]:
    """A branch reads the values around it without listing them."""
    inner = (name for part in branches(node) for each in part.node for name in each.input)
    return [*node.input, *inner]


def producers(among: Iterable[Message]) -> dict[str, Message]:
    return {name: node for node in among for name in node.output if name}


def ancestry(made_by: Mapping[str, Message], names: Iterable[str]) -> set[str]:
    """These values, and all that they are computed from."""
    found: set[str] = set()
    pending = list(filter(None, names))
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += filter(None, reads(made_by[name])) if name in made_by else ()
    return found


def rename(graph: Message, names: Mapping[str, str]) -> None:
    for part in graphs(graph):
        for value in (*part.input, *part.output, *part.value_info, *part.initializer):
            value.name = names.get(value.name, value.name)
        for node in part.node:
            for listed in (node.input, node.output):
                listed[:] = [names.get(name, name) for name in listed]


def remove(listed: Message, is_unwanted: Callable[[Message], bool]) -> None:
    """In place, since assigning a list of messages would copy their weights."""
    for index in reversed(range(len(listed))):
        if is_unwanted(listed[index]):
            del listed[index]


def drop_unused(graph: Message) -> None:
    """ONNX Runtime runs every node, whether or not an output needs it."""
    used = ancestry(producers(graph.node), (value.name for value in graph.output))
    remove(graph.node, lambda node: used.isdisjoint(node.output))
    remove(graph.initializer, lambda tensor: tensor.name not in used)
    remove(graph.value_info, lambda value: value.name not in used)


def declare(listed: Message, name: str, element: int, shape: Sequence[int | str]) -> None:
    tensor = listed.add(name=name).type.tensor_type
    tensor.elem_type = element
    tensor.shape.SetInParent()  # a scalar's shape is empty, which is not the same as unknown
    for size in shape:
        tensor.shape.dim.add(**{"dim_param" if isinstance(size, str) else "dim_value": size})


class Additions:
    """Appends to a graph, in any order: ONNX Runtime sorts the nodes as it loads them."""

    def __init__(self, graph: Message) -> None:
        self._graph = graph

    def op(self, kind: str, *inputs: str, output: str | None = None, **settings: int) -> str:
        output = output or f"edge_decode/{kind}_{len(self._graph.node)}"
        node = self._graph.node.add(op_type=kind, input=inputs, output=[output])
        for name, number in settings.items():
            node.attribute.add(name=name, type=_INTEGER_ATTRIBUTE, i=number)
        return output

    def number(self, value: int) -> str:
        return self._tensor([], [value])

    def vector(self, *values: int) -> str:
        return self._tensor([len(values)], values)

    def _tensor(self, dims: list[int], values: Sequence[int]) -> str:
        name = f"edge_decode/constant_{len(self._graph.initializer)}"
        self._graph.initializer.add(name=name, dims=dims, data_type=INT64, int64_data=values)
        return name
