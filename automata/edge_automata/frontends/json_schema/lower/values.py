"""Lowers any value: makes one IR rule for each case, and one for each union of cases.

The rules of arrays and objects start empty and are filled from a queue, so that recursive and
deeply nested schemas need no recursion here.
"""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from edge_automata import ir, roles
from edge_automata.frontends.json_schema.formula.cases import Case
from edge_automata.frontends.json_schema.formula.containers import ArrayCase, ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import Conjunction
from edge_automata.frontends.json_schema.formula.scalars import LiteralCase, NumberCase, StringCase
from edge_automata.frontends.json_schema.lower.arrays import lower_array
from edge_automata.frontends.json_schema.lower.context import WHITESPACE_STYLES, LoweringContext
from edge_automata.frontends.json_schema.lower.key_order import find_cases_with_optional_keys
from edge_automata.frontends.json_schema.lower.keys import needs_undeclared_key
from edge_automata.frontends.json_schema.lower.numbers import lower_json_number
from edge_automata.frontends.json_schema.lower.objects import lower_object
from edge_automata.frontends.json_schema.lower.strings import lower_string
from edge_automata.frontends.json_schema.normal_form.approximate import Cases
from edge_automata.frontends.json_schema.normal_form.exact import SchemaNormalizer
from edge_automata.frontends.json_schema.schema_spec import SchemaSpec


class ValueLowerer:
    def __init__(self, normalizer: SchemaNormalizer, spec: SchemaSpec) -> None:
        whitespace = WHITESPACE_STYLES[spec.whitespace]
        self._context = LoweringContext(
            spec, normalizer, whitespace, self._lower_value, self._get_distinct_rule
        )
        self._values: dict[Conjunction, ir.Expr] = {}
        self._unions: dict[Cases, ir.Expr] = {}
        self._rules: dict[tuple[Case, bool], ir.Rule] = {}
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
        while self._unfilled:
            case, has_optional_keys = self._unfilled.popleft()
            self._place = case.place or "#"
            if isinstance(case, ArrayCase):
                made = lower_array(case, self._context)
            else:
                made = lower_object(case, self._context, has_optional_keys)
            waiting = self._rules[case, has_optional_keys]
            waiting.body, waiting.least, waiting.most = made.body, made.least, made.most
        return rule

    def _lower_value(self, value: Conjunction) -> ir.Expr:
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
        choices = [
            ir.Text(case.kind)
            if isinstance(case, LiteralCase)
            else ir.Call(self._get_rule(case, bool(with_optional) and case in with_optional))
            for case in cases
        ]
        if len(choices) < 2:
            return choices[0] if choices else ir.NOTHING
        return ir.Call(ir.Rule(ir.alt(*choices), self._place))

    def _get_rule(
        self, case: NumberCase | StringCase | ArrayCase | ObjectCase, has_optional_keys: bool
    ) -> ir.Rule:
        key = (case, has_optional_keys)
        if key not in self._rules:
            if isinstance(case, NumberCase):
                self._rules[key] = lower_json_number(case, self._place)
            elif isinstance(case, StringCase):
                self._rules[key] = lower_string(case)
            else:
                # An object's own text is only its fixed keys. An array's may include unique items.
                role = roles.JSON if isinstance(case, ArrayCase) else roles.FIXED
                self._rules[key] = ir.Rule(place=case.place or "#", role=role)
                self._unfilled.append((case, has_optional_keys))
        return self._rules[key]

    def _get_distinct_rule(self, body: ir.Expr, place: str, role: str) -> ir.Rule:
        rule = ir.Rule(body, place, distinct=True, role=role)
        return self._distinct_rules.setdefault((body, role), rule)


def _allow_any_keys(case: Case) -> Case:
    """Makes an object free-form if its `properties` is empty and nothing else limits its keys."""
    if isinstance(case, ObjectCase) and case.declared == () and not case.for_all:
        return replace(case, declared=None)
    return case


def _needs_more_keys(case: Case) -> bool:
    return isinstance(case, ObjectCase) and case.min_properties > len(case.required)
