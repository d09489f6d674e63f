"""Searches and edits the protobuf messages of an ONNX graph."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from edge_decode.bundle.onnx_model import INT64, Message

FUSED_ATTENTION = "GroupQueryAttention"

_INTEGER_ATTRIBUTE = 2


def walk_graphs(graph: Message) -> Iterator[Message]:
    """Yields the graph, and every subgraph within it, such as the branches of an If."""
    yield graph
    for node in graph.node:
        yield from walk_subgraphs(node)


def walk_subgraphs(node: Message) -> Iterator[Message]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from walk_graphs(attribute.g)


def walk_nodes(graph: Message) -> Iterator[Message]:
    return (node for part in walk_graphs(graph) for node in part.node)


def walk_constants(parts: Iterable[Message]) -> Iterator[tuple[str, Message]]:
    """Yields each tensor that these graphs store, with the name of its value."""
    for part in parts:
        yield from ((tensor.name, tensor) for tensor in part.initializer)
        for node in part.node:
            tensors = (attribute.t for attribute in node.attribute if attribute.HasField("t"))
            yield from zip(node.output, tensors, strict=False)


def get_int_attribute(node: Message, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)


def get_input(node: Message, index: int) -> str:
    """Returns the name of a node's input, or "" if that optional input is left out."""
    return str(node.input[index]) if index < len(node.input) else ""


def list_inputs(node: Message) -> list[str]:
    """Returns the values that a node reads, including those that its subgraphs capture."""
    inner = (name for part in walk_subgraphs(node) for each in part.node for name in each.input)
    return [*node.input, *inner]


def map_producers(nodes: Iterable[Message]) -> dict[str, Message]:
    """Maps the name of each value to the node that outputs it."""
    return {name: node for node in nodes for name in node.output if name}


def find_ancestors(producers: Mapping[str, Message], names: Iterable[str]) -> set[str]:
    """Returns these values, and every value that they are computed from."""
    found: set[str] = set()
    pending = list(filter(None, names))
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += filter(None, list_inputs(producers[name])) if name in producers else ()
    return found


def rename_values(graph: Message, names: Mapping[str, str]) -> None:
    for part in walk_graphs(graph):
        for value in (*part.input, *part.output, *part.value_info, *part.initializer):
            value.name = names.get(value.name, value.name)
        for node in part.node:
            for repeated in (node.input, node.output):
                repeated[:] = [names.get(name, name) for name in repeated]


def remove_where(repeated: Message, is_unwanted: Callable[[Message], bool]) -> None:
    """Deletes items of a repeated field in place. Assigning a new list would copy their weights."""
    for index in reversed(range(len(repeated))):
        if is_unwanted(repeated[index]):
            del repeated[index]


def drop_unused(graph: Message) -> None:
    """Deletes whatever no output depends on. ONNX Runtime would run those nodes too."""
    used = find_ancestors(map_producers(graph.node), (value.name for value in graph.output))
    remove_where(graph.node, lambda node: used.isdisjoint(node.output))
    remove_where(graph.initializer, lambda tensor: tensor.name not in used)
    remove_where(graph.value_info, lambda value: value.name not in used)


def declare_tensor(repeated: Message, name: str, element: int, shape: Sequence[int | str]) -> None:
    """Adds a tensor's name, element type and shape to a graph's inputs or outputs."""
    tensor = repeated.add(name=name).type.tensor_type
    tensor.elem_type = element
    tensor.shape.SetInParent()  # a scalar's shape is empty, which is not the same as unknown
    for size in shape:
        tensor.shape.dim.add(**{"dim_param" if isinstance(size, str) else "dim_value": size})


class NodeAppender:
    """Appends nodes and int64 constants to a graph, in any order: ONNX Runtime sorts the nodes."""

    def __init__(self, graph: Message) -> None:
        self._graph = graph

    def op(self, op_type: str, *inputs: str, output: str | None = None, **attributes: int) -> str:
        output = output or f"edge_decode/{op_type}_{len(self._graph.node)}"
        node = self._graph.node.add(op_type=op_type, input=inputs, output=[output])
        for name, value in attributes.items():
            node.attribute.add(name=name, type=_INTEGER_ATTRIBUTE, i=value)
        return output

    def scalar(self, value: int) -> str:
        return self._add_tensor([], [value])

    def vector(self, *values: int) -> str:
        return self._add_tensor([len(values)], values)

    def _add_tensor(self, dims: list[int], values: Sequence[int]) -> str:
        name = f"edge_decode/constant_{len(self._graph.initializer)}"
        self._graph.initializer.add(name=name, dims=dims, data_type=INT64, int64_data=values)
        return name
