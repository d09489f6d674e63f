"""A schema's text, parsed and checked, and its global declarations by name.

libxml2 judges whether the text is a correct schema, so later stages take that for granted. It sees
the text only once everything that could make it open a file has been refused.
"""

import re

from lxml import etree

from edge_automata.errors import GrammarError
from edge_automata.xml.subset import (
    MODELS,
    XSD,
    Node,
    check_subset,
    children,
    error_at,
    kind_of,
    setting,
)

MOST_PARTS = 1_000
"""The elements, attributes and references of one definition, with groups and bases written out."""
_LARGEST_TYPES = 3
"""All types together may cost what so many of that size do."""

_TYPES = ("simpleType", "complexType")
_SIZED = (*_TYPES, "group", "attributeGroup")
_DERIVING = ("simpleContent", "complexContent", "extension", "restriction")
_LATE_DECLARATION = re.compile(r"\A(\s+)(<\?xml\s[^>]*>)")


class Document:
    def __init__(self, text: str) -> None:
        self.schema = parse_xml(text)
        etree.strip_elements(self.schema, f"{{{XSD}}}annotation", with_tail=False)
        check_subset(self.schema)
        self.namespace = setting(self.schema, "targetNamespace")
        self._globals = {(kind_of(node), setting(node, "name")): node for node in self.schema}
        self._check_size()
        _check_correct(self.schema)

    def declaration(self, node: Node) -> Node:
        """What an element, an attribute or a group refers to, or else itself."""
        if "ref" not in node.attrib:
            return node
        return self._find(node, "ref", kind_of(node))

    def type_named(self, node: Node, attribute: str) -> Node | str:
        """The definition of the type that an attribute names, or the name of a built-in one."""
        namespace, name = _qualified_name(node, attribute)
        is_own = self.namespace == XSD and any((kind, name) in self._globals for kind in _TYPES)
        return name if namespace == XSD and not is_own else self._find(node, attribute, *_TYPES)

    def namespace_of(self, declaration: Node) -> str:
        default = setting(self.schema, f"{kind_of(declaration)}FormDefault")
        is_global = declaration.getparent() is self.schema
        is_qualified = is_global or setting(declaration, "form", default) == "qualified"
        return self.namespace if is_qualified else ""

    def _find(self, node: Node, attribute: str, *kinds: str) -> Node:
        namespace, name = _qualified_name(node, attribute)
        for kind in kinds:
            if namespace == self.namespace and (kind, name) in self._globals:
                return self._globals[kind, name]
        raise error_at(
            node,
            f"this schema declares no {' or '.join(kinds)} {setting(node, attribute)!r}; "
            "declare it, or check the name and its prefix",
        )

    def _check_size(self) -> None:
        """libxml2 cannot be stopped, and its time grows with the cube of a content model."""
        sizes: dict[Node, int] = {}
        work = 0
        for node in self.schema.iter(*(f"{{{XSD}}}{kind}" for kind in _SIZED)):
            size = self._size(node, sizes)
            work += size**3 if kind_of(node) == "complexType" else 0
            if size > MOST_PARTS or work > _LARGEST_TYPES * MOST_PARTS**3:
                raise error_at(
                    node,
                    f"this has {size:,} parts, with its groups and bases written out, which makes "
                    "the schema too large; wrap some of them in an element",
                )

    def _size(self, node: Node, sizes: dict[Node, int]) -> int:
        if node not in sizes:
            sizes[node] = 0  # ends a circular definition, which libxml2 then reports
            named = [self.declaration(node)] if "ref" in node.attrib else []
            if "base" in node.attrib and not isinstance(base := self.type_named(node, "base"), str):
                named.append(base)
            inner = [*children(node, *_SIZED, *MODELS, *_DERIVING), *named]
            own = len([*children(node, "element", "attribute"), *named])
            sizes[node] = own + sum(self._size(part, sizes) for part in inner)
        return sizes[node]


def _qualified_name(node: Node, attribute: str) -> tuple[str, str]:
    prefix, _, name = setting(node, attribute).rpartition(":")
    return node.nsmap.get(prefix or None, ""), name


def parse_xml(text: str) -> Node:
    """Without comments and processing instructions. No entity is expanded or fetched."""
    parser = etree.XMLParser(
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    text = _LATE_DECLARATION.sub(r"\2\1", text)  # moved, so that the lines keep their numbers
    try:
        root = etree.fromstring(text.encode(errors="surrogatepass"), parser)
    except etree.XMLSyntaxError as error:
        reason = re.sub(r"\s*, line \d+, column \d+$", "", error.msg)
        place = "line {}, column {}".format(*error.position)
        raise GrammarError(f"this is not well-formed XML ({reason}); mend it", place) from None
    if root.getroottree().docinfo.doctype:
        line = text.count("\n", 0, text.find("<!DOCTYPE")) + 1
        raise GrammarError(
            "a DOCTYPE is not supported; remove it, and write its entities out", f"line {line}"
        )
    return root


def _check_correct(schema: Node) -> None:
    try:
        etree.XMLSchema(schema)
    except etree.XMLSchemaParseError as error:
        first = error.error_log.filter_from_errors()[0]
        reason = first.message.replace(f"{{{XSD}}}", "xs:").strip().rstrip(".")
        raise GrammarError(
            f"this is not a correct XML Schema ({reason}); mend it",
            f"line {first.line}" if first.line else "",
        ) from None
