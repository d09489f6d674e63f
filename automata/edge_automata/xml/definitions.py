"""Type definitions, with what each inherits from its base written out."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from edge_automata.xml.built_in import built_in
from edge_automata.xml.document import Document
from edge_automata.xml.simple import Simple
from edge_automata.xml.subset import (
    MODELS,
    Node,
    child,
    children,
    error_at,
    is_set,
    kind_of,
    setting,
)

_Attributes = dict[tuple[str, str], Node]


@dataclass(frozen=True, eq=False)
class Type:
    """Its content is `simple`, or else `particles` in a row."""

    simple: Simple | None = None
    particles: tuple[Node, ...] = ()
    mixed: bool = False
    attributes: _Attributes = field(default_factory=dict)
    """By namespace and name, in declared order."""


class Definitions:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._types: dict[Node | str, Type] = {}
        self._groups: dict[Node, _Attributes] = {}

    def type_of(self, declaration: Node) -> Type:
        """Of an element or an attribute. One that names no type holds text."""
        definition = self._definition(declaration, "type")
        if not isinstance(definition, str) and is_set(definition, "abstract"):
            raise error_at(declaration, "its type is abstract; name a type derived from it")
        return self._type(definition, declaration)

    def _definition(self, node: Node, attribute: str) -> Node | str:
        if attribute in node.attrib:
            return self._document.type_named(node, attribute)
        inline = child(node, "simpleType", "complexType")
        return "anyType" if inline is None else inline

    def _type(self, definition: Node | str, user: Node) -> Type:
        if definition not in self._types:
            if isinstance(definition, str):
                self._types[definition] = Type(built_in(definition, user))
            else:
                self._types[definition] = self._read(definition)
        return self._types[definition]

    def _read(self, definition: Node) -> Type:
        content = next(children(definition, "simpleContent", "complexContent"), definition)
        step = next(children(content, "restriction", "extension"), definition)
        named = "anyType" if step is definition else self._definition(step, "base")
        base = self._type(named, step)
        attributes = _overridden(base.attributes, self._attributes(step))
        extends = kind_of(step) == "extension"
        if extends and named == "anyType":
            raise error_at(step, "xs:anyType cannot be extended here; declare the content in full")
        if kind_of(content) in ("simpleType", "simpleContent"):
            inline = child(step, "simpleType")
            simple = (base if inline is None else self._type(inline, step)).simple
            if simple is None:
                raise error_at(step, "its base has no simple content; use <complexContent>")
            return Type(simple.restricted(step), attributes=attributes)
        particles = tuple(children(step, *MODELS))
        mixed = is_set(content if "mixed" in content.attrib else definition, "mixed")
        if extends:
            return replace(base, particles=base.particles + particles, attributes=attributes)
        return Type(None, particles, mixed, attributes)

    def _attributes(self, parent: Node) -> _Attributes:
        if parent not in self._groups:
            found: _Attributes = {}
            for node in children(parent, "attribute", "attributeGroup"):
                declaration = self._document.declaration(node)
                if kind_of(node) == "attributeGroup":
                    found |= self._attributes(declaration)
                else:
                    namespace = self._document.namespace_of(declaration)
                    found[namespace, setting(declaration, "name")] = node
            self._groups[parent] = found
        return self._groups[parent]


def _overridden(inherited: _Attributes, own: _Attributes) -> _Attributes:
    """A correct schema may prohibit a required attribute only where that has no effect."""
    kept = {
        key: use
        for key, use in inherited.items()
        if setting(use, "use") == "required" and setting(own.get(key, use), "use") == "prohibited"
    }
    return inherited | own | kept
