"""The part of XML Schema that is enforced. Whatever lies outside it is refused here, by line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

from edge_automata.errors import GrammarError

Node: TypeAlias = etree._Element

XSD = "http://www.w3.org/2001/XMLSchema"
MODELS = ("sequence", "choice", "all", "group")
PARTICLES = ("element", *MODELS)
FACETS = (
    *("enumeration", "pattern", "whiteSpace", "length", "minLength", "maxLength"),
    *("minInclusive", "maxInclusive", "minExclusive", "maxExclusive"),
    *("totalDigits", "fractionDigits"),
)

_ENFORCED = {
    *("element", "attribute", "attributeGroup", "complexType", "simpleType"),
    *("simpleContent", "complexContent", "extension", "restriction", *MODELS, *FACETS),
}
_REMEDIES = {
    "copy its declarations in, since no other file is ever read": ("include", "import", "redefine"),
    "declare what may stand there": ("any", "anyAttribute"),
    "remove it, and check the answer afterwards": ("key", "keyref", "unique", "assert"),
    "restrict xs:string with a pattern instead": ("list", "union"),
}


def kind_of(node: Node) -> str:
    return etree.QName(node).localname


def children(node: Node, *kinds: str) -> Iterator[Node]:
    return node.iterchildren(*(f"{{{XSD}}}{kind}" for kind in kinds))


def child(node: Node, *kinds: str) -> Node | None:
    return next(children(node, *kinds), None)


def setting(node: Node, name: str, default: str = "") -> str:
    """The value of an attribute in which XML Schema ignores blanks at the ends."""
    return node.get(name, default).strip()


def is_set(node: Node, name: str) -> bool:
    return setting(node, name) in ("true", "1")


def place_of(node: Node) -> str:
    return f"line {node.sourceline}"


def error_at(node: Node, reason: str) -> GrammarError:
    return GrammarError(reason, place_of(node))


def check_subset(schema: Node) -> None:
    if schema.tag != f"{{{XSD}}}schema":
        raise error_at(schema, f'this is no XML Schema; start it with <xs:schema xmlns:xs="{XSD}">')
    for node in schema.iterdescendants():
        kind = kind_of(node)
        if kind not in _ENFORCED:
            remedies = (remedy for remedy, kinds in _REMEDIES.items() if kind in kinds)
            remedy = next(remedies, "check its spelling, or remove it")
            raise error_at(node, f"<{kind}> is not supported; {remedy}")
        if kind == "element" and (is_set(node, "abstract") or "substitutionGroup" in node.attrib):
            raise error_at(node, "substitution groups are not supported; use a <choice>")
