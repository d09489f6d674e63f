"""Lowers the undeclared elements and attributes that `xs:any` and `xs:anyAttribute` allow.

No context-free grammar can make an end tag repeat an arbitrary name. So only an empty element, such
as `<name/>`, can have any name. One with an end tag takes its name from a list: the names in the
schema, and the words that the tokenizer knows best, which are those that the model tends to write.
"""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

from edge_automata import ir, roles
from edge_automata.frontends.json_schema.lower.key_order import get_max_subset_keys
from edge_automata.frontends.xml.document import (
    XSD,
    XmlNode,
    XsdDocument,
    format_place,
    get_attribute,
    iter_children,
)
from edge_automata.frontends.xml.pattern import parse_pattern
from edge_automata.vocabulary import Vocabulary

_MAX_WORDS = 5_000
_WORD = re.compile(rb" [a-z]{2,20}")
_NAME = parse_pattern(r"[A-Za-z_][A-Za-z0-9_.\-]{0,39}")
_RESERVED_NAME = parse_pattern("[Xx][Mm][Ll].*")
_NAMESPACE = parse_pattern(
    r"(urn:|https?://)[a-z0-9][a-z0-9.\-]*(/[A-Za-z0-9/._\-]*)?|urn:[a-z0-9:]+"
)
_RESERVED_NAMESPACE = parse_pattern(r"http://www\.w3\.org/(XML/1998/namespace|2000/xmlns/)")


@dataclass(frozen=True)
class Wildcard:
    """The settings of an `xs:any` or `xs:anyAttribute`. "" stands for no namespace."""

    contents: str
    """`skip` checks nothing, `lax` checks what is declared, and `strict` allows only that."""
    listed: tuple[str, ...]
    is_negated: bool
    """Whether the namespaces that are not `listed` are the allowed ones."""

    @classmethod
    def read(cls, node: XmlNode, document: XsdDocument) -> Wildcard:
        contents = get_attribute(node, "processContents", "strict")
        match names := get_attribute(node, "namespace", "##any").split():
            case ["##any"]:
                return cls(contents, (), True)
            case ["##other"]:
                return cls(contents, ("", document.namespace), True)
        special = {"##local": "", "##targetNamespace": document.namespace}
        return cls(contents, tuple(special.get(name, name) for name in names), False)

    def allows(self, namespace: str) -> bool:
        return (namespace in self.listed) != self.is_negated


class WildcardLowerer:
    """`lower_string` returns any escaped text. Its argument says whether that is within quotes."""

    def __init__(
        self, document: XsdDocument, vocabulary: Vocabulary, lower_string: Callable[[bool], ir.Expr]
    ) -> None:
        self._document = document
        self._vocabulary = vocabulary
        self._lower_string = lower_string
        self._place = format_place(document.schema)
        self._elements: dict[tuple[bool, tuple[ir.Expr, ...]], ir.Rule] = {}
        self._lower_other_attributes = cache(self._build_other_attributes)
        self._call_fixed = cache(self._build_fixed_call)

    def lower_attributes(self, nodes: Sequence[XmlNode], declared: Iterable[str]) -> ir.Expr:
        """Returns the further attributes that all of `nodes` allow. They have no namespace."""
        wildcards = [Wildcard.read(node, self._document) for node in nodes]
        if all(each.contents != "strict" and each.allows("") for each in wildcards):
            return self._lower_other_attributes(tuple(declared))
        return ir.EMPTY

    def lower_element(self, wildcard: Wildcard, declarations: list[ir.Expr]) -> ir.Expr:
        """Returns an undeclared element with one of `declarations`, which set its namespace."""
        if wildcard.is_negated:
            uri = _exclude(_NAMESPACE, _RESERVED_NAMESPACE, wildcard.listed)
            declarations = [
                *declarations,
                self._call_fixed(ir.seq(ir.Text(' xmlns="'), uri, ir.Text('"'))),
            ]
        # Under `lax`, the names of global elements would be checked against their declarations.
        return self._call_element(wildcard.contents == "lax", tuple(declarations))

    def _call_element(self, avoids_globals: bool, declarations: tuple[ir.Expr, ...]) -> ir.Expr:
        key = (avoids_globals, declarations)
        if key not in self._elements:
            rule = self._elements[key] = ir.Rule(place=self._place)
            avoided = self._list_globals("element") if avoids_globals else []
            head = ir.seq(ir.alt(*declarations), self._lower_other_attributes(()))
            # The rule is large, so children share it if it lets them keep their parent's namespace.
            inner = declarations if ir.EMPTY in declarations else (ir.EMPTY,)
            text, child = self._lower_string(False), self._call_element(avoids_globals, inner)
            content = ir.seq(
                head, ir.Text(">"), text, ir.Repeat(ir.seq(child, text)), ir.Text("</")
            )
            between = ir.Call(ir.Rule(content, self._place))
            paired = ir.alt(
                *(
                    ir.seq(ir.Text(name), between, ir.Text(f"{name}>"))
                    for name in sorted(self._names.difference(avoided))
                )
            )
            name = self._call_fixed(_exclude(_NAME, _RESERVED_NAME, avoided))
            rule.body = ir.seq(ir.Text("<"), ir.alt(paired, ir.seq(name, head, ir.Text("/>"))))
        return ir.Call(self._elements[key])

    @cached_property
    def _names(self) -> set[str]:
        """The names that can have an end tag. A tokenizer numbers its common words first."""
        words = islice(filter(_WORD.fullmatch, self._vocabulary.token_bytes), _MAX_WORDS)
        elements = self._document.schema.iter(f"{{{XSD}}}element")
        declared = filter(None, (get_attribute(element, "name") for element in elements))
        return {*declared, *string.ascii_lowercase, *(word[1:].decode() for word in words)}

    def _build_other_attributes(self, declared: tuple[str, ...]) -> ir.Expr:
        """Required phrases rule out distinct rules, so there is then at most one attribute."""
        names = _exclude(_NAME, _RESERVED_NAME, [*declared, *self._list_globals("attribute")])
        is_distinct = get_max_subset_keys() is None
        name = ir.Rule(
            ir.seq(names, ir.Text("=")), self._place, distinct=is_distinct, role=roles.FIXED
        )
        quote = ir.Text('"')
        attribute = ir.seq(ir.Text(" "), ir.Call(name), quote, self._lower_string(True), quote)
        return ir.Call(ir.Rule(ir.Repeat(attribute, 0, None if is_distinct else 1), self._place))

    def _list_globals(self, kind: str) -> list[str]:
        return [get_attribute(node, "name") for node in iter_children(self._document.schema, kind)]

    def _build_fixed_call(self, body: ir.Expr) -> ir.Expr:
        return ir.Call(ir.Rule(body, self._place, role=roles.FIXED))


def _exclude(texts: ir.Expr, reserved: ir.Expr, taken: Iterable[str]) -> ir.Expr:
    return ir.Intersect((texts, ir.Complement(ir.alt(reserved, *map(ir.Text, taken)))))
