"""Lowers any value: makes one IR rule for each case, and one for each union of cases.

The rules of arrays and objects start empty and are filled from a queue, so that recursive and
deeply nested schemas need no recursion here.
"""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from edge_automata import ir, roles
from edge_automata.frontends.argument_types import Types
from edge_automata.frontends.json_schema.formula.cases import Case
from edge_automata.frontends.json_schema.formula.containers import ArrayCase, ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import Conjunction
from edge_automata.frontends.json_schema.formula.scalars import LiteralCase, NumberCase, StringCase
from edge_automata.frontends.json_schema.lower.arrays import lower_array
from edge_automata.frontends.json_schema.lower.context import (
    JSON_STYLE,
    LoweringContext,
    ValueStyle,
)
from edge_automata.frontends.json_schema.lower.key_order import find_cases_with_optional_keys
from edge_automata.frontends.json_schema.lower.keys import needs_undeclared_key
from edge_automata.frontends.json_schema.lower.numbers import lower_json_number
from edge_automata.frontends.json_schema.lower.objects import lower_object
from edge_automata.frontends.json_schema.lower.strings import Quotes, char_class, lower_string
from edge_automata.frontends.json_schema.lower.unique_items import lower_unique_item
from edge_automata.frontends.json_schema.normal_form.approximate import Cases
from edge_automata.frontends.json_schema.normal_form.exact import SchemaNormalizer
from edge_automata.frontends.json_schema.schema_spec import SchemaSpec
from edge_automata.frontends.value_syntax import JSON

_DIGITS = ir.Repeat(char_class("0123456789"), 1)
_LOOKALIKES = {
    "null": ir.alt(ir.Text("None"), ir.Text("null")),
    "boolean": ir.alt(*map(ir.Text, ("True", "true", "False", "false"))),
    "number": ir.seq(
        ir.optional(ir.Text("-")),
        ir.alt(ir.Text("0"), ir.seq(char_class("123456789"), ir.optional(_DIGITS))),
        ir.optional(ir.seq(ir.Text("."), _DIGITS)),
        ir.optional(ir.seq(char_class("eE"), ir.optional(char_class("-+")), _DIGITS)),
    ),
    "array": ir.seq(ir.Text("["), ir.ANY_TEXT),
    "object": ir.seq(ir.Text("{"), ir.ANY_TEXT),
}
"""The texts that `value_syntax.read_type` takes for each type, where the schema allows it."""


def make_lowerer(normalizer: SchemaNormalizer, spec: SchemaSpec, style: ValueStyle) -> ValueLowerer:
    return (ValueLowerer if style.syntax.nests else _ArgumentLowerer)(normalizer, spec, style)


class ValueLowerer:
    def __init__(self, normalizer: SchemaNormalizer, spec: SchemaSpec, style: ValueStyle) -> None:
        whitespace = style.get_whitespace(spec.whitespace)
        self._context = LoweringContext(
            spec,
            normalizer,
            style,
            whitespace,
            self._lower_value,
            self._get_distinct_rule,
            lower_unique_item,
        )
        self._values: dict[Conjunction, ir.Expr] = {}
        self._unions: dict[Cases, ir.Expr] = {}
        self._rules: dict[tuple[Case, bool], ir.Rule] = {}
        self._strings: dict[tuple[StringCase, Quotes], ir.Rule] = {}
        self._distinct_rules: dict[tuple[ir.Expr, str], ir.Rule] = {}
        self._unfilled: deque[tuple[ArrayCase | ObjectCase, bool]] = deque()
        self._place = "#"

    @property
    def short_of_keys(self) -> list[ObjectCase]:
        return self._context.short_of_keys

    def lower_root(self, root: Conjunction) -> ir.Rule:
        gap = self._context.whitespace.gap
        # At the root, empty `properties` means a tool or a model without fields, so it stays `{}`.
        cases = self._context.normalizer.normalize(root)
        value = self._lower_cases(
            tuple(_allow_any_keys(it) if _needs_more_keys(it) else it for it in cases)
        )
        rule = ir.Rule(ir.seq(gap, value, gap), "#", role=roles.JSON)
        self._fill_rules()
        return rule

    def _fill_rules(self) -> None:
        while self._unfilled:
            case, has_optional_keys = self._unfilled.popleft()
            self._place = case.place or "#"
            if isinstance(case, ArrayCase):
                made = lower_array(case, self._context)
            else:
                made = lower_object(case, self._context, has_optional_keys)
            waiting = self._rules[case, has_optional_keys]
            waiting.body, waiting.least, waiting.most = made.body, made.least, made.most

    def _lower_value(self, value: Conjunction, types: Types) -> ir.Expr:
        if value not in self._values:
            cases = self._context.normalizer.normalize(value)
            self._values[value] = self._lower_cases(tuple(map(_allow_any_keys, cases)))
        return self._values[value]

    def _lower_cases(self, cases: Cases) -> ir.Expr:
        cases = tuple(filter(self._can_generate, cases))
        if cases not in self._unions:
            self._unions[cases] = self._lower_union(cases)
        return self._unions[cases]

    def _can_generate(self, case: Case) -> bool:
        if isinstance(case, ObjectCase) and needs_undeclared_key(case, self._context):
            return False
        return not self._context.normalizer.is_empty_case(case)

    def _lower_union(self, cases: Cases) -> ir.Expr:
        objects = [case for case in cases if isinstance(case, ObjectCase)]
        with_optional = find_cases_with_optional_keys(objects)
        style, choices = self._context.style, list[ir.Expr]()
        for case in cases:
            if isinstance(case, LiteralCase):
                choices += map(ir.Text, style.syntax.literals[case.kind])
            elif isinstance(case, StringCase):
                choices += (self._lower_string(case, quotes) for quotes in style.quotes)
            else:
                has_optional_keys = bool(with_optional) and case in with_optional
                choices.append(ir.Call(self._get_rule(case, has_optional_keys)))
        if len(choices) < 2:
            return choices[0] if choices else ir.NOTHING
        return ir.Call(ir.Rule(ir.alt(*choices), self._place))

    def _lower_string(self, case: StringCase, quotes: Quotes) -> ir.Expr:
        if (case, quotes) not in self._strings:
            self._strings[case, quotes] = lower_string(case, quotes, self._place)
        return ir.Call(self._strings[case, quotes])

    def _get_rule(
        self, case: NumberCase | ArrayCase | ObjectCase, has_optional_keys: bool
    ) -> ir.Rule:
        key = (case, has_optional_keys)
        if key not in self._rules:
            if isinstance(case, NumberCase):
                self._rules[key] = lower_json_number(case, self._place)
            else:
                # An object's own text is only its fixed keys. An array's may include unique items.
                has_strings = isinstance(case, ArrayCase) and self._context.style.syntax is JSON
                role = roles.JSON if has_strings else roles.FIXED
                self._rules[key] = ir.Rule(place=case.place or "#", role=role)
                self._unfilled.append((case, has_optional_keys))
        return self._rules[key]

    def _get_distinct_rule(self, body: ir.Expr, place: str, role: str) -> ir.Rule:
        rule = ir.Rule(body, place, distinct=True, role=role)
        return self._distinct_rules.setdefault((body, role), rule)


class _ArgumentLowerer(ValueLowerer):
    """Lowers an object whose own scalars have a syntax, and whose arrays and objects are JSON."""

    def __init__(self, normalizer: SchemaNormalizer, spec: SchemaSpec, style: ValueStyle) -> None:
        super().__init__(normalizer, spec, style)
        self._json = ValueLowerer(normalizer, spec, JSON_STYLE)
        self._json._context.short_of_keys = self.short_of_keys

    def _fill_rules(self) -> None:
        super()._fill_rules()
        self._json._fill_rules()

    def _lower_value(self, value: Conjunction, types: Types) -> ir.Expr:
        style = self._context.style
        cases = map(_allow_any_keys, self._context.normalizer.normalize(value))
        readable = [case for case in cases if _get_type(case) in types]
        scalars = tuple(it for it in readable if isinstance(it, LiteralCase | NumberCase))
        containers = tuple(it for it in readable if isinstance(it, ArrayCase | ObjectCase))
        bare = (self._lower_cases(scalars), self._json._lower_cases(containers))
        padding = ir.Text(style.syntax.padding)
        choices = [ir.seq(padding, each, padding) for each in bare if each is not ir.NOTHING]
        misread = tuple(it for name, it in _LOOKALIKES.items() if style.types and name in types)
        choices += (
            self._lower_string(case, replace(quotes, misread=misread))
            for case in readable
            if isinstance(case, StringCase) and self._can_generate(case)
            for quotes in style.quotes
        )
        return ir.alt(*choices) if choices else ir.NOTHING


def _get_type(case: Case) -> str:
    return "boolean" if case.kind in ("true", "false") else case.kind


def _allow_any_keys(case: Case) -> Case:
    """Makes an object free-form if its `properties` is empty and nothing else limits its keys."""
    if isinstance(case, ObjectCase) and case.declared == () and not case.for_all:
        return replace(case, declared=None)
    return case


def _needs_more_keys(case: Case) -> bool:
    return isinstance(case, ObjectCase) and case.min_properties > len(case.required)
