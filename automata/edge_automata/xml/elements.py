"""One rule for each element. A queue fills them, however deep they nest.

No element has a prefix: one whose namespace differs from its parent's declares it as the default.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import cache

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.terms import roles
from edge_automata.xml.built_in import built_in
from edge_automata.xml.content import Piece, in_a_row, occurs, one_of, repeated
from edge_automata.xml.definitions import Definitions, Type
from edge_automata.xml.document import Document
from edge_automata.xml.roots import outermost
from edge_automata.xml.simple import Simple
from edge_automata.xml.spelling import IN_QUOTES, IN_TEXT, Spelling
from edge_automata.xml.subset import PARTICLES, Node, children, error_at, kind_of, place_of, setting

_PREFIX = "t"
"""For attributes in the target namespace, which no default reaches."""


@dataclass(frozen=True)
class _Parent:
    namespace: str
    mixed: bool


class Elements:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._definitions = Definitions(document)
        self._rules: dict[Node, ir.Rule] = {}
        self._unfilled: deque[Node] = deque()
        self._values: dict[tuple[Simple, Spelling], Piece] = {}
        self._contents: dict[tuple[Type, str], Piece] = {}
        self._needs_prefix = False
        self._xmlns = cache(_xmlns)

    def root(self, name: str | None) -> ir.Rule:
        roots = self._roots(name)
        rests = [self._after_name(root) for root in roots]
        while self._unfilled:
            self._fill(self._unfilled.popleft())
        namespace = self._document.namespace
        prefix = self._xmlns(f":{_PREFIX}", namespace) if self._needs_prefix else ir.EMPTY
        starts = (ir.seq(self._start(root, ""), prefix) for root in roots)
        return ir.Rule(ir.alt(*map(ir.seq, starts, rests)), place_of(roots[0]))

    def _roots(self, name: str | None) -> list[Node]:
        schema = self._document.schema
        named = {setting(node, "name"): node for node in children(schema, "element")}
        if not named:
            raise error_at(schema, "the schema has no global <element>; declare the root")
        if name is None:
            return outermost(self._document)
        if name not in named:
            raise GrammarError(f"root is {name!r}; use one of {', '.join(map(repr, named))}")
        return [named[name]]

    def _start(self, element: Node, default: str) -> ir.Expr:
        namespace = self._document.namespace_of(element)
        name = ir.Text(f"<{setting(element, 'name')}")
        return name if namespace == default else ir.seq(name, self._xmlns("", namespace))

    def _after_name(self, element: Node) -> ir.Expr:
        if element not in self._rules:
            self._rules[element] = ir.Rule(place=place_of(element))
            self._unfilled.append(element)
        return ir.Call(self._rules[element])

    def _fill(self, element: Node) -> None:
        kind = self._definitions.type_of(element)
        if kind.simple:
            content = self._value(kind.simple, IN_TEXT, element)
        elif "fixed" in element.attrib:
            raise error_at(element, "fixed is not supported on mixed content; use xs:string")
        else:
            content = self._content(kind, element)
        ends = [ir.seq(ir.Text(">"), content.expr, ir.Text(f"</{setting(element, 'name')}>"))]
        if content.may_be_empty:
            ends.append(ir.Text("/>"))
        attributes = (self._attribute(*key, use) for key, use in kind.attributes.items())
        self._rules[element].body = ir.seq(*attributes, ir.alt(*ends))

    def _attribute(self, namespace: str, name: str, use: Node) -> ir.Expr:
        if setting(use, "use") == "prohibited":
            return ir.EMPTY
        if namespace:
            self._needs_prefix, name = True, f"{_PREFIX}:{name}"
        declaration = self._document.declaration(use)
        simple = self._definitions.type_of(declaration).simple
        assert simple is not None
        value = self._value(simple, IN_QUOTES, use if "fixed" in use.attrib else declaration)
        written = ir.seq(ir.Text(f' {name}="'), value.expr, ir.Text('"'))
        return written if setting(use, "use") == "required" else ir.optional(written)

    def _value(self, simple: Simple, spelling: Spelling, holder: Node) -> Piece:
        if (fixed := holder.get("fixed")) is not None:
            text = spelling.literal(fixed)
            return Piece(ir.Text(text), not text)
        if (simple, spelling) not in self._values:
            self._values[simple, spelling] = spelling.value(simple, place_of(holder))
        return self._values[simple, spelling]

    def _content(self, kind: Type, element: Node) -> Piece:
        parent = _Parent(self._document.namespace_of(element), kind.mixed)
        if (kind, parent.namespace) not in self._contents:
            row = in_a_row([self._particle(node, parent) for node in kind.particles])
            rule = ir.Rule(ir.seq(self._between(parent), row.expr), place_of(element))
            self._contents[kind, parent.namespace] = Piece(ir.Call(rule), row.may_be_empty)
        return self._contents[kind, parent.namespace]

    def _between(self, parent: _Parent) -> ir.Expr:
        schema = self._document.schema
        if not parent.mixed:
            return ir.EMPTY
        return self._value(built_in("string", schema), IN_TEXT, schema).expr

    def _particle(self, node: Node, parent: _Parent) -> Piece:
        declaration = self._document.declaration(node)
        if kind_of(node) == "element":
            start = self._start(declaration, parent.namespace)
            once = Piece(ir.seq(start, self._after_name(declaration), self._between(parent)), False)
        else:
            present = (part for part in children(declaration, *PARTICLES) if occurs(part)[1] != 0)
            parts = [self._particle(part, parent) for part in present]
            once = one_of(parts) if kind_of(node) == "choice" else in_a_row(parts)
        return repeated(once, node)


def _xmlns(suffix: str, namespace: str) -> ir.Expr:
    """It looks like an attribute, but is no text for a request's terms."""
    text = ir.Text(f' xmlns{suffix}="{IN_QUOTES.literal(namespace)}"')
    return ir.Call(ir.Rule(text, role=roles.FIXED))
