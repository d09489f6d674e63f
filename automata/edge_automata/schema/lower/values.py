"""One rule for each case and each union of cases. A queue fills them, however deep they nest."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from edge_automata import ir
from edge_automata.schema.algebra import Algebra
from edge_automata.schema.cases import Case
from edge_automata.schema.containers import Arrays, Objects
from edge_automata.schema.expansion import Cases
from edge_automata.schema.lower.arrays import array_rule
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.keys import needs_undeclared_key
from edge_automata.schema.lower.layout import LAYOUTS
from edge_automata.schema.lower.numbers import json_number_rule
from edge_automata.schema.lower.objects import object_rule
from edge_automata.schema.lower.order import with_optional_keys
from edge_automata.schema.lower.strings import string_rule
from edge_automata.schema.nodes import Term
from edge_automata.schema.scalars import Constant, Numbers, Strings
from edge_automata.specs import JsonSchema
from edge_automata.terms import roles


class Values:
    def __init__(self, algebra: Algebra, spec: JsonSchema) -> None:
        layout = LAYOUTS[spec.whitespace]
        self._context = Context(spec, algebra, layout, self._value, self._distinct)
        self._terms: dict[Term, ir.Expr] = {}
        self._unions: dict[Cases, ir.Expr] = {}
        self._rules: dict[tuple[Case, bool], ir.Rule] = {}
        self._distinct_rules: dict[tuple[ir.Expr, str], ir.Rule] = {}
        self._unfilled: deque[tuple[Arrays | Objects, bool]] = deque()
        self._place = "#"

    @property
    def starved(self) -> list[Objects]:
        return self._context.starved

    def document(self, root: Term) -> ir.Rule:
        gap = self._context.layout.gap
        # At the root, empty `properties` is a tool without parameters or a model without fields.
        cases = self._context.algebra.cases(root)
        value = self._written(tuple(_opened(it) if _needs_keys(it) else it for it in cases))
        rule = ir.Rule(ir.seq(gap, value, gap), "#", role=roles.JSON)
        while self._unfilled:
            case, has_optional_keys = self._unfilled.popleft()
            self._place = case.place or "#"
            if isinstance(case, Arrays):
                made = array_rule(case, self._context)
            else:
                made = object_rule(case, self._context, has_optional_keys)
            waiting = self._rules[case, has_optional_keys]
            waiting.body, waiting.least, waiting.most = made.body, made.least, made.most
        return rule

    def _value(self, value: Term) -> ir.Expr:
        if value not in self._terms:
            cases = self._context.algebra.cases(value)
            self._terms[value] = self._written(tuple(map(_opened, cases)))
        return self._terms[value]

    def _written(self, cases: Cases) -> ir.Expr:
        cases = tuple(filter(self._is_written, cases))
        if cases not in self._unions:
            self._unions[cases] = self._union(cases)
        return self._unions[cases]

    def _is_written(self, case: Case) -> bool:
        if isinstance(case, Objects) and needs_undeclared_key(case, self._context):
            return False
        return not self._context.algebra.is_void(case)

    def _union(self, cases: Cases) -> ir.Expr:
        split = with_optional_keys([case for case in cases if isinstance(case, Objects)])
        choices = [
            ir.Text(case.kind)
            if isinstance(case, Constant)
            else ir.Call(self._rule(case, bool(split) and case in split))
            for case in cases
        ]
        if len(choices) < 2:
            return choices[0] if choices else ir.NOTHING
        return ir.Call(ir.Rule(ir.alt(*choices), self._place))

    def _rule(self, case: Numbers | Strings | Arrays | Objects, has_optional_keys: bool) -> ir.Rule:
        key = (case, has_optional_keys)
        if key not in self._rules:
            if isinstance(case, Numbers):
                self._rules[key] = json_number_rule(case, self._place)
            elif isinstance(case, Strings):
                self._rules[key] = string_rule(case)
            else:
                # An object spells only its keys itself, and an array may spell its unique items.
                role = roles.JSON if isinstance(case, Arrays) else roles.FIXED
                self._rules[key] = ir.Rule(place=case.place or "#", role=role)
                self._unfilled.append((case, has_optional_keys))
        return self._rules[key]

    def _distinct(self, body: ir.Expr, place: str, role: str) -> ir.Rule:
        rule = ir.Rule(body, place, distinct=True, role=role)
        return self._distinct_rules.setdefault((body, role), rule)


def _opened(case: Case) -> Case:
    """An object with empty `properties` and no other word on its keys is a free-form object."""
    if isinstance(case, Objects) and case.declared == () and not case.every:
        return replace(case, declared=None)
    return case


def _needs_keys(case: Case) -> bool:
    return isinstance(case, Objects) and case.least > len(case.required)
