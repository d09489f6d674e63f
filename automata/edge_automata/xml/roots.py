"""Which global elements are meant as the root, where the user names none."""

from collections.abc import Iterable

from edge_automata.xml.document import Document
from edge_automata.xml.subset import Node, children


def outermost(document: Document) -> list[Node]:
    """Those that no other contains. Of elements that contain each other, the first declared."""
    starts = _unreached(document, children(document.schema, "element"))
    return _unreached(document, reversed(starts))[::-1]


def _unreached(document: Document, elements: Iterable[Node]) -> list[Node]:
    """The elements that no earlier one leads to."""
    seen: set[Node] = set()
    starts = []
    for element in elements:
        if element not in seen:
            starts.append(element)
        pending = [element]
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                named = (
                    document.type_named(node, key) for key in ("type", "base") if node.get(key)
                )
                pending += [*node, document.declaration(node)]
                pending += [each for each in named if not isinstance(each, str)]
    return starts
