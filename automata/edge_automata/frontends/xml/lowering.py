"""Lowers the elements of an XML Schema to IR, with one rule for each element.

Elements are written without a prefix. One whose namespace differs from its parent's declares that
namespace as the default.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import cache

from edge_automata import ir, ranges, roles
from edge_automata.errors import GrammarError
from edge_automata.frontends.xml.content_models import (
    AnyOrderLowerer,
    Fragment,
    NamedItem,
    alternate,
    apply_occurs,
    concatenate,
    read_occurs,
)
from edge_automata.frontends.xml.definitions import TypeDefinition, TypeResolver
from edge_automata.frontends.xml.document import (
    PARTICLES,
    XmlNode,
    XsdDocument,
    find_root_elements,
    format_place,
    get_attribute,
    get_kind,
    iter_children,
    make_error,
)
from edge_automata.frontends.xml.simple_types import SimpleType, get_built_in
from edge_automata.frontends.xml.wildcards import Wildcard, WildcardLowerer
from edge_automata.fsm.conversion import build_minimal_dfa, dfa_to_graph
from edge_automata.ranges import Ranges
from edge_automata.vocabulary import Vocabulary

_PREFIX = "t"
"""The prefix for attributes in the target namespace, since a default namespace skips attributes."""
_XML_CHARS: Ranges = ((9, 10), (13, 13), (0x20, 0xD7FF), (0xE000, 0xFFFD), (0x10000, 0x10FFFF))
_ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "'": "&apos;",
    "\t": "&#9;",
    "\n": "&#10;",
    "\r": "&#13;",
}


@dataclass(frozen=True)
class _ParentContext:
    namespace: str
    mixed: bool


class ElementLowerer:
    """Builds the rules of a schema. It works from a queue, so deep nesting needs no recursion."""

    def __init__(self, document: XsdDocument, vocabulary: Vocabulary) -> None:
        self._document = document
        self._types = TypeResolver(document)
        self._rules: dict[XmlNode, ir.Rule] = {}
        self._unfilled: deque[XmlNode] = deque()
        self._values: dict[tuple[SimpleType, _Escaping], Fragment] = {}
        self._contents: dict[tuple[TypeDefinition, str], Fragment] = {}
        self._attributes: dict[TypeDefinition, ir.Expr] = {}
        self._needs_prefix = False
        self._lower_xmlns = cache(_lower_xmlns)
        self._any_order = AnyOrderLowerer()
        self._wildcards = WildcardLowerer(document, vocabulary, self._lower_string)

    def lower_root(self, name: str | None) -> ir.Rule:
        """Returns the rule for a document whose root is `name`, or any default root if None."""
        roots = self._select_roots(name)
        rests = [self._call_element_rule(root) for root in roots]
        while self._unfilled:
            self._fill_element_rule(self._unfilled.popleft())
        namespace = self._document.namespace
        prefix = self._lower_xmlns(f":{_PREFIX}", namespace) if self._needs_prefix else ir.EMPTY
        starts = (ir.seq(self._lower_tag_start(root, ""), prefix) for root in roots)
        return ir.Rule(ir.alt(*map(ir.seq, starts, rests)), format_place(roots[0]))

    def _select_roots(self, name: str | None) -> list[XmlNode]:
        schema = self._document.schema
        named = {get_attribute(node, "name"): node for node in iter_children(schema, "element")}
        if not named:
            raise make_error(schema, "the schema has no global <element>; declare the root")
        if name is None:
            return find_root_elements(self._document)
        if name not in named:
            raise GrammarError(f"root is {name!r}; use one of {', '.join(map(repr, named))}")
        return [named[name]]

    def _lower_tag_start(self, element: XmlNode, default: str) -> ir.Expr:
        """Returns `<name`, with an `xmlns` if the element's namespace is not `default`."""
        namespace = self._document.get_namespace(element)
        name = ir.Text(f"<{get_attribute(element, 'name')}")
        return name if namespace == default else ir.seq(name, self._lower_xmlns("", namespace))

    def _call_element_rule(self, element: XmlNode) -> ir.Expr:
        """Returns a call to the rule for all that follows the element's name, and queues it."""
        if element not in self._rules:
            self._rules[element] = ir.Rule(place=format_place(element))
            self._unfilled.append(element)
        return ir.Call(self._rules[element])

    def _fill_element_rule(self, element: XmlNode) -> None:
        kind = self._types.get_type(element)
        if kind.simple:
            content = self._lower_value(kind.simple, _IN_TEXT, element)
        elif "fixed" in element.attrib:
            raise make_error(element, "fixed is not supported on mixed content; use xs:string")
        else:
            content = self._lower_content(kind, element)
        ends = [ir.seq(ir.Text(">"), content.expr, ir.Text(f"</{get_attribute(element, 'name')}>"))]
        if content.may_be_empty:
            ends.append(ir.Text("/>"))
        self._rules[element].body = ir.seq(self._lower_attributes(kind, element), ir.alt(*ends))

    def _lower_attributes(self, kind: TypeDefinition, element: XmlNode) -> ir.Expr:
        if kind not in self._attributes:
            place = format_place(element)
            items = [
                self._lower_attribute(*key, use)
                for key, use in kind.attributes.items()
                if get_attribute(use, "use") != "prohibited"
            ]
            if any_order := self._any_order.lower(items, place):
                self._attributes[kind] = ir.Call(ir.Rule(any_order, place))
            else:
                self._attributes[kind] = ir.seq(*(_lower_in_place(item) for item in items))
            if kind.attribute_wildcards:
                declared = [name for _, name in kind.attributes]
                others = self._wildcards.lower_attributes(kind.attribute_wildcards, declared)
                self._attributes[kind] = ir.seq(self._attributes[kind], others)
        return self._attributes[kind]

    def _lower_attribute(self, namespace: str, name: str, use: XmlNode) -> NamedItem:
        if namespace:
            self._needs_prefix, name = True, f"{_PREFIX}:{name}"
        declaration = self._document.resolve_ref(use)
        simple = self._types.get_type(declaration).simple
        assert simple is not None
        value = self._lower_value(simple, _IN_QUOTES, use if "fixed" in use.attrib else declaration)
        rest = ir.seq(ir.Text('="'), value.expr, ir.Text('"'))
        return NamedItem(" ", name, rest, required=get_attribute(use, "use") == "required")

    def _lower_value(self, simple: SimpleType, escaping: _Escaping, holder: XmlNode) -> Fragment:
        """Returns the `fixed` value of `holder` if it has one, or else any value of the type."""
        if (fixed := holder.get("fixed")) is not None:
            text = escaping.escape(fixed)
            return Fragment(ir.Text(text), not text)
        if (simple, escaping) not in self._values:
            self._values[simple, escaping] = escaping.lower_value(simple, format_place(holder))
        return self._values[simple, escaping]

    def _lower_content(self, kind: TypeDefinition, element: XmlNode) -> Fragment:
        parent = _ParentContext(self._document.get_namespace(element), kind.mixed)
        if (kind, parent.namespace) not in self._contents:
            children = concatenate([self._lower_particle(node, parent) for node in kind.particles])
            rule = ir.Rule(
                ir.seq(self._lower_mixed_text(parent), children.expr), format_place(element)
            )
            self._contents[kind, parent.namespace] = Fragment(ir.Call(rule), children.may_be_empty)
        return self._contents[kind, parent.namespace]

    def _lower_mixed_text(self, parent: _ParentContext) -> ir.Expr:
        """Returns the text that may come between child elements, which only mixed content has."""
        return self._lower_string(False) if parent.mixed else ir.EMPTY

    def _lower_string(self, in_quotes: bool) -> ir.Expr:
        schema, escaping = self._document.schema, _IN_QUOTES if in_quotes else _IN_TEXT
        return self._lower_value(get_built_in("string", schema), escaping, schema).expr

    def _lower_particle(self, node: XmlNode, parent: _ParentContext) -> Fragment:
        declaration = self._document.resolve_ref(node)
        if get_kind(node) == "element":
            start = self._lower_tag_start(declaration, parent.namespace)
            rest = self._call_element_rule(declaration)
            once = Fragment(ir.seq(start, rest, self._lower_mixed_text(parent)), may_be_empty=False)
        elif get_kind(node) == "any":
            element = self._lower_wildcard(node, parent.namespace)
            once = Fragment(ir.seq(element, self._lower_mixed_text(parent)), may_be_empty=False)
        else:
            present = [
                it for it in iter_children(declaration, *PARTICLES) if read_occurs(it)[1] != 0
            ]
            parts = [self._lower_particle(part, parent) for part in present]
            once = alternate(parts) if get_kind(node) == "choice" else concatenate(parts)
            if get_kind(node) == "all":
                items = [self._lower_all_child(part, parent) for part in present]
                if any_order := self._any_order.lower(items, format_place(node)):
                    once = Fragment(any_order, once.may_be_empty)
        return apply_occurs(once, node)

    def _lower_wildcard(self, node: XmlNode, default: str) -> ir.Expr:
        """Returns one element that an `xs:any` allows, within the default namespace `default`."""
        wildcard, choices = Wildcard.read(node, self._document), []
        if wildcard.contents != "skip" and wildcard.allows(self._document.namespace):
            choices += [
                ir.seq(self._lower_tag_start(element, default), self._call_element_rule(element))
                for element in iter_children(self._document.schema, "element")
            ]
        if wildcard.contents != "strict":
            named = dict.fromkeys([default, "", self._document.namespace, *wildcard.listed])
            declarations = [
                ir.EMPTY if namespace == default else self._lower_xmlns("", namespace)
                for namespace in filter(wildcard.allows, named)
            ]
            choices.append(self._wildcards.lower_element(wildcard, declarations))
        if not choices and read_occurs(node)[0]:
            reason = "this requires a declared element, and none fits; add processContents='lax'"
            raise make_error(node, reason)
        return ir.alt(*choices)

    def _lower_all_child(self, node: XmlNode, parent: _ParentContext) -> NamedItem:
        element = self._document.resolve_ref(node)
        name, namespace = get_attribute(element, "name"), self._document.get_namespace(element)
        xmlns = ir.EMPTY if namespace == parent.namespace else self._lower_xmlns("", namespace)
        rest = ir.seq(xmlns, self._call_element_rule(element), self._lower_mixed_text(parent))
        return NamedItem("<", name, rest, required=read_occurs(node)[0] > 0)


def _lower_in_place(item: NamedItem) -> ir.Expr:
    written = ir.seq(ir.Text(item.opening + item.name), item.rest)
    return written if item.required else ir.optional(written)


def _lower_xmlns(suffix: str, namespace: str) -> ir.Expr:
    """Returns a namespace declaration. Banned and required phrases do not apply to it."""
    text = ir.Text(f' xmlns{suffix}="{_IN_QUOTES.escape(namespace)}"')
    return ir.Call(ir.Rule(text, role=roles.FIXED))


@dataclass(frozen=True)
class _Escaping:
    """Escapes values so that an XML parser reads them back unchanged.

    `>` is always escaped, so `]]>` cannot occur.
    """

    escaped: str
    """The characters that must be written as references in this position."""

    def escape(self, text: str) -> str:
        return text.translate({ord(char): _ESCAPES[char] for char in self.escaped})

    def lower_value(self, simple: SimpleType, place: str) -> Fragment:
        """Returns the escaped values of a type. A reference counts as one character of length."""
        if simple.enumeration:
            values = simple.list_values(place)
            texts = ir.Alt(tuple(ir.Text(self.escape(text)) for text in values))
            return Fragment(ir.Call(ir.Rule(texts, place)), "" in values)
        if simple.members:
            return alternate([self.lower_value(member, place) for member in simple.list_members()])
        dfa = build_minimal_dfa(simple.lower_texts(), place)
        graph = dfa_to_graph(
            dfa, self._lower_chars, ticks=simple.least > 0 or simple.most is not None
        )
        rule = ir.Rule(graph, place, simple.least, simple.most)
        return Fragment(ir.Call(rule), dfa.finals[0] and not simple.least)

    def _lower_chars(self, members: Ranges) -> ir.Expr:
        unsafe = ranges.from_chars(self.escaped)
        plain = ranges.intersect(ranges.intersect(members, _XML_CHARS), ranges.complement(unsafe))
        escapes = (
            ir.Text(reference)
            for char, reference in _ESCAPES.items()
            if ranges.intersect(members, ranges.from_chars(char))
        )
        return ir.alt(ir.Chars(plain), *escapes)


_IN_TEXT = _Escaping("&<>\r")
_IN_QUOTES = _Escaping('&<>"\t\n\r')
