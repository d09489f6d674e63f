"""Resolves the type of an element or attribute, including what it inherits from its base type."""

from __future__ import annotations

from dataclasses import dataclass, field

from edge_automata.frontends.xml.document import (
    MODEL_GROUPS,
    XmlNode,
    XsdDocument,
    find_child,
    get_attribute,
    get_kind,
    is_set,
    iter_children,
    make_error,
)
from edge_automata.frontends.xml.simple_types import SimpleType, get_built_in

_Attributes = dict[tuple[str, str], XmlNode]


@dataclass(frozen=True, eq=False)
class TypeDefinition:
    """A resolved type. Its content is `simple` if that is set, and else `particles` in sequence."""

    simple: SimpleType | None = None
    particles: tuple[XmlNode, ...] = ()
    mixed: bool = False
    attributes: _Attributes = field(default_factory=dict)
    """The `xs:attribute` nodes by namespace and name, in declared order."""
    attribute_wildcards: tuple[XmlNode, ...] = ()
    """The `xs:anyAttribute` nodes. An undeclared attribute must satisfy all of them."""


class TypeResolver:
    """Resolves each type and attribute group of a schema once."""

    def __init__(self, document: XsdDocument) -> None:
        self._document = document
        self._types: dict[XmlNode | str, TypeDefinition] = {}
        self._groups: dict[XmlNode, _Attributes] = {}

    def get_type(self, declaration: XmlNode) -> TypeDefinition:
        """Returns the type of an element or attribute. Without a declared type, it is any text."""
        definition = self._find_definition(declaration, "type")
        if not isinstance(definition, str) and is_set(definition, "abstract"):
            raise make_error(declaration, "its type is abstract; name a type derived from it")
        return self._resolve(definition, declaration)

    def _find_definition(self, node: XmlNode, attribute: str) -> XmlNode | str:
        if attribute in node.attrib:
            return self._document.resolve_type(node, attribute)
        inline = find_child(node, "simpleType", "complexType")
        return "anyType" if inline is None else inline

    def _resolve(self, definition: XmlNode | str, used_at: XmlNode) -> TypeDefinition:
        if definition not in self._types:
            if isinstance(definition, str):
                self._types[definition] = TypeDefinition(get_built_in(definition, used_at))
            else:
                self._types[definition] = self._read_definition(definition)
        return self._types[definition]

    def _read_definition(self, definition: XmlNode) -> TypeDefinition:
        if (union := find_child(definition, "union")) is not None:
            given = [*self._document.resolve_members(union), *iter_children(union, "simpleType")]
            members = filter(None, (self._resolve(each, union).simple for each in given))
            return TypeDefinition(SimpleType("preserve", members=tuple(members)))
        content = next(iter_children(definition, "simpleContent", "complexContent"), definition)
        derivation = next(iter_children(content, "restriction", "extension"), definition)
        named = "anyType" if derivation is definition else self._find_definition(derivation, "base")
        base = self._resolve(named, derivation)
        attributes = _override_attributes(base.attributes, self._collect_attributes(derivation))
        extends = get_kind(derivation) == "extension"
        wildcards = self._collect_wildcards(derivation)
        if extends and not wildcards:
            wildcards = base.attribute_wildcards
        if extends and named == "anyType":
            raise make_error(
                derivation, "xs:anyType cannot be extended here; declare the content in full"
            )
        if get_kind(content) in ("simpleType", "simpleContent"):
            inline = find_child(derivation, "simpleType")
            simple = (base if inline is None else self._resolve(inline, derivation)).simple
            if simple is None:
                raise make_error(derivation, "its base has no simple content; use <complexContent>")
            return TypeDefinition(simple.restrict(derivation), (), False, attributes, wildcards)
        particles = tuple(iter_children(derivation, *MODEL_GROUPS))
        mixed = is_set(content if "mixed" in content.attrib else definition, "mixed")
        if extends:
            particles = base.particles + particles
            return TypeDefinition(base.simple, particles, base.mixed, attributes, wildcards)
        return TypeDefinition(None, particles, mixed, attributes, wildcards)

    def _collect_wildcards(self, parent: XmlNode) -> tuple[XmlNode, ...]:
        groups = map(self._document.resolve_ref, iter_children(parent, "attributeGroup"))
        nested = (node for group in groups for node in self._collect_wildcards(group))
        return (*iter_children(parent, "anyAttribute"), *nested)

    def _collect_attributes(self, parent: XmlNode) -> _Attributes:
        if parent not in self._groups:
            found: _Attributes = {}
            for node in iter_children(parent, "attribute", "attributeGroup"):
                declaration = self._document.resolve_ref(node)
                if get_kind(node) == "attributeGroup":
                    found |= self._collect_attributes(declaration)
                else:
                    namespace = self._document.get_namespace(declaration)
                    found[namespace, get_attribute(declaration, "name")] = node
            self._groups[parent] = found
        return self._groups[parent]


def _override_attributes(inherited: _Attributes, own: _Attributes) -> _Attributes:
    """Merges a type's attributes into its base's. Prohibiting a required one has no effect."""
    kept = {
        key: use
        for key, use in inherited.items()
        if get_attribute(use, "use") == "required"
        and get_attribute(own.get(key, use), "use") == "prohibited"
    }
    return inherited | own | kept
