"""Parses an XML Schema, checks it, and looks up its declarations.

Unsupported features are refused first, with their line. That includes everything that could make
libxml2 open a file. libxml2 then checks that the schema is valid, which later stages rely on.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from lxml import etree

from edge_automata.errors import GrammarError

XmlNode: TypeAlias = etree._Element

XSD = "http://www.w3.org/2001/XMLSchema"
MODEL_GROUPS = ("sequence", "choice", "all", "group")
PARTICLES = ("element", "any", *MODEL_GROUPS)
FACETS = (
    *("enumeration", "pattern", "whiteSpace", "length", "minLength", "maxLength"),
    *("minInclusive", "maxInclusive", "minExclusive", "maxExclusive"),
    *("totalDigits", "fractionDigits"),
)

_SUPPORTED = {
    *("element", "attribute", "attributeGroup", "complexType", "simpleType"),
    *("any", "anyAttribute", "union"),
    *("simpleContent", "complexContent", "extension", "restriction", *MODEL_GROUPS, *FACETS),
}
_REMEDIES = {
    "paste its declarations here, as no other file is ever read": ("include", "import", "redefine"),
    "remove it, and check the answer afterwards": ("key", "keyref", "unique", "assert"),
    "restrict xs:string with a pattern instead": ("list",),
}
_MAX_DEFINITION_SIZE = 1_000
"""The elements, attributes and references in one definition, with groups and bases expanded."""
_MAX_LARGE_TYPES = 3
"""All types together may take as long to check as this many types of the largest size."""

_TYPES = ("simpleType", "complexType")
_SIZED = (*_TYPES, "group", "attributeGroup")
_DERIVING = ("simpleContent", "complexContent", "extension", "restriction", "union")
_LATE_DECLARATION = re.compile(r"\A(\s+)(<\?xml\s[^>]*>)")


def get_kind(node: XmlNode) -> str:
    """Returns the tag without its namespace, such as "element" or "sequence"."""
    return etree.QName(node).localname


def iter_children(node: XmlNode, *kinds: str) -> Iterator[XmlNode]:
    return node.iterchildren(*(f"{{{XSD}}}{kind}" for kind in kinds))


def find_child(node: XmlNode, *kinds: str) -> XmlNode | None:
    return next(iter_children(node, *kinds), None)


def get_attribute(node: XmlNode, name: str, default: str = "") -> str:
    """Returns an attribute's value without surrounding whitespace, which XML Schema ignores."""
    return node.get(name, default).strip()


def is_set(node: XmlNode, name: str) -> bool:
    """Returns whether a boolean attribute is true."""
    return get_attribute(node, name) in ("true", "1")


def format_place(node: XmlNode) -> str:
    return f"line {node.sourceline}"


def make_error(node: XmlNode, reason: str) -> GrammarError:
    return GrammarError(reason, format_place(node))


def _check_supported(schema: XmlNode) -> None:
    if schema.tag != f"{{{XSD}}}schema":
        raise make_error(schema, f'not an XML Schema; start it with <xs:schema xmlns:xs="{XSD}">')
    for node in schema.iterdescendants():
        kind = get_kind(node)
        if kind not in _SUPPORTED:
            remedies = (remedy for remedy, kinds in _REMEDIES.items() if kind in kinds)
            remedy = next(remedies, "check its spelling, or remove it")
            raise make_error(node, f"<{kind}> is not supported; {remedy}")
        if kind == "element" and (is_set(node, "abstract") or "substitutionGroup" in node.attrib):
            raise make_error(node, "substitution groups are not supported; use a <choice>")


class XsdDocument:
    """A valid schema that uses only supported features."""

    def __init__(self, text: str) -> None:
        self.schema = parse_xml(text)
        etree.strip_elements(self.schema, f"{{{XSD}}}annotation", with_tail=False)
        _check_supported(self.schema)
        self.namespace = get_attribute(self.schema, "targetNamespace")
        self._globals = {
            (get_kind(node), get_attribute(node, "name")): node for node in self.schema
        }
        self._check_size()
        _check_valid(self.schema)

    def resolve_ref(self, node: XmlNode) -> XmlNode:
        """Returns the declaration that the node's `ref` names, or the node if it has no `ref`."""
        if "ref" not in node.attrib:
            return node
        return self._find(node, get_attribute(node, "ref"), get_kind(node))

    def resolve_type(self, node: XmlNode, attribute: str) -> XmlNode | str:
        """Returns the type that `attribute` names: its definition, or a built-in type's name."""
        return self._find_type(node, get_attribute(node, attribute))

    def resolve_members(self, union: XmlNode) -> list[XmlNode | str]:
        """Returns the types that the `memberTypes` of a union names."""
        return [self._find_type(union, name) for name in union.get("memberTypes", "").split()]

    def _find_type(self, node: XmlNode, reference: str) -> XmlNode | str:
        namespace, name = _resolve_name(node, reference)
        is_own = self.namespace == XSD and any((kind, name) in self._globals for kind in _TYPES)
        return name if namespace == XSD and not is_own else self._find(node, reference, *_TYPES)

    def get_namespace(self, declaration: XmlNode) -> str:
        """Returns the namespace of an element or attribute in the answer, or "" for none."""
        default = get_attribute(self.schema, f"{get_kind(declaration)}FormDefault")
        is_global = declaration.getparent() is self.schema
        is_qualified = is_global or get_attribute(declaration, "form", default) == "qualified"
        return self.namespace if is_qualified else ""

    def _find(self, node: XmlNode, reference: str, *kinds: str) -> XmlNode:
        namespace, name = _resolve_name(node, reference)
        for kind in kinds:
            if namespace == self.namespace and (kind, name) in self._globals:
                return self._globals[kind, name]
        raise make_error(
            node,
            f"this schema declares no {' or '.join(kinds)} {reference!r}; "
            "declare it, or check the name and its prefix",
        )

    def _check_size(self) -> None:
        """Refuses large definitions: libxml2 takes cubic time, and cannot be interrupted."""
        sizes: dict[XmlNode, int] = {}
        work = 0
        for node in self.schema.iter(*(f"{{{XSD}}}{kind}" for kind in _SIZED)):
            size = self._measure(node, sizes)
            work += size**3 if get_kind(node) == "complexType" else 0
            if size > _MAX_DEFINITION_SIZE or work > _MAX_LARGE_TYPES * _MAX_DEFINITION_SIZE**3:
                raise make_error(
                    node,
                    f"this has {size:,} elements, attributes and references, counting its groups "
                    "and base types, so the schema is too large; wrap some of them in an element",
                )

    def _measure(self, node: XmlNode, sizes: dict[XmlNode, int]) -> int:
        if node not in sizes:
            sizes[node] = 0  # stops at a circular definition, which libxml2 then reports
            named = [self.resolve_ref(node)] if "ref" in node.attrib else []
            if "base" in node.attrib and not isinstance(
                base := self.resolve_type(node, "base"), str
            ):
                named.append(base)
            named += [it for it in self.resolve_members(node) if not isinstance(it, str)]
            inner = [*iter_children(node, *_SIZED, *MODEL_GROUPS, *_DERIVING), *named]
            own = len([*iter_children(node, "element", "any", "attribute"), *named])
            sizes[node] = own + sum(self._measure(part, sizes) for part in inner)
        return sizes[node]


def _resolve_name(node: XmlNode, reference: str) -> tuple[str, str]:
    """Returns the namespace and the local name of a reference, such as `xs:int`."""
    prefix, _, name = reference.rpartition(":")
    return node.nsmap.get(prefix or None, ""), name


def parse_xml(text: str) -> XmlNode:
    """Parses XML without its comments and processing instructions. It expands no entities."""
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    text = _LATE_DECLARATION.sub(r"\2\1", text)  # moved first, which keeps the line numbers
    try:
        root = etree.fromstring(text.encode(errors="surrogatepass"), parser)
    except etree.XMLSyntaxError as error:
        reason = re.sub(r"\s*, line \d+, column \d+$", "", error.msg)
        place = "line {}, column {}".format(*error.position)
        raise GrammarError(f"this is not well-formed XML ({reason}); fix it", place) from None
    if root.getroottree().docinfo.doctype:
        line = text.count("\n", 0, text.find("<!DOCTYPE")) + 1
        raise GrammarError(
            "a DOCTYPE is not supported; remove it, and expand its entities", f"line {line}"
        )
    return root


def _check_valid(schema: XmlNode) -> None:
    try:
        etree.XMLSchema(schema)
    except etree.XMLSchemaParseError as error:
        first = error.error_log.filter_from_errors()[0]
        reason = first.message.replace(f"{{{XSD}}}", "xs:").strip().rstrip(".")
        raise GrammarError(
            f"this is not a valid XML Schema ({reason}); fix it",
            f"line {first.line}" if first.line else "",
        ) from None


def find_root_elements(document: XsdDocument) -> list[XmlNode]:
    """Returns the default roots: the global elements that no other element contains.

    Of elements that contain each other, the first one declared is a root.
    """
    starts = _drop_reachable(document, iter_children(document.schema, "element"))
    return _drop_reachable(document, reversed(starts))[::-1]


def _drop_reachable(document: XsdDocument, elements: Iterable[XmlNode]) -> list[XmlNode]:
    """Returns `elements` without those that an earlier one can contain."""
    seen: set[XmlNode] = set()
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
                    document.resolve_type(node, key) for key in ("type", "base") if node.get(key)
                )
                pending += [*node, document.resolve_ref(node)]
                pending += [each for each in named if not isinstance(each, str)]
    return starts
