"""Lowers the items of an array under `uniqueItems` to distinct rules.

The matcher compares texts, so each value must have exactly one spelling, and a distinct rule makes
no calls. So an item is written out as one regular expression: keys in one order, numbers without
exponents or spare zeros, and the usual whitespace.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, NoReturn

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.argument_types import Types
from edge_automata.frontends.json_schema.document.slots import get_string_role
from edge_automata.frontends.json_schema.formula.cases import ALL_VALUES, Case
from edge_automata.frontends.json_schema.formula.containers import ArrayCase, ObjectCase
from edge_automata.frontends.json_schema.formula.nodes import Conjunction
from edge_automata.frontends.json_schema.formula.scalars import NumberBound, NumberCase, StringCase
from edge_automata.frontends.json_schema.lower.arrays import list_texts, lower_array, spell_scalar
from edge_automata.frontends.json_schema.lower.context import LoweringContext
from edge_automata.frontends.json_schema.lower.digits import DIGIT
from edge_automata.frontends.json_schema.lower.keys import needs_undeclared_key, partition_keys
from edge_automata.frontends.json_schema.lower.numbers import lower_integers, lower_number
from edge_automata.frontends.json_schema.lower.objects import lower_ordered_object
from edge_automata.frontends.json_schema.lower.strings import (
    build_language,
    char_class,
    quote_language,
)
from edge_automata.limits import LIMITS

_MAX_LISTED_FRACTIONS = 10_000
_FLOAT_DIGITS = 15
"""Two decimals with up to this many significant digits never round to the same float."""
_MAX_LEADING_ZEROS = 15
_FLOAT_RANGE = NumberCase(
    low=NumberBound(Fraction(1 - 10**_FLOAT_DIGITS)),
    high=NumberBound(Fraction(10**_FLOAT_DIGITS - 1)),
)
_NONZERO = char_class("123456789")
_ZEROS = ir.Repeat(ir.Text("0"), 0, _FLOAT_DIGITS)


def _build_fraction_shape() -> ir.Expr:
    """Matches a decimal with a point and no zero at its end, of up to `_FLOAT_DIGITS` digits."""

    def build_end(digits: int) -> ir.Expr:
        return ir.seq(ir.Repeat(DIGIT, 0, digits - 1), _NONZERO)

    small = ir.seq(
        ir.Text("0."),
        ir.Repeat(ir.Text("0"), 0, _MAX_LEADING_ZEROS),
        _NONZERO,
        ir.optional(build_end(_FLOAT_DIGITS - 1)),
    )
    others = (
        ir.seq(_NONZERO, ir.Repeat(DIGIT, n - 1, n - 1), ir.Text("."), build_end(_FLOAT_DIGITS - n))
        for n in range(1, _FLOAT_DIGITS)
    )
    return ir.seq(ir.optional(ir.Text("-")), ir.alt(small, *others))


_FRACTION_SHAPE = _build_fraction_shape()

_KeyOrder = dict[str | None, int]
"""The rank of each key, shared by all the objects that might be equal."""


class _ClosedSpec(NamedTuple):
    schema: Any = None
    whitespace: str = "spaced"
    extra_keys: bool = False
    key_order: str = "schema"


def lower_unique_item(
    context: LoweringContext, item: Conjunction, tick: ir.Expr, place: str
) -> list[ir.Expr]:
    """Each result matches each value of `item` at most once in an array, with `tick` after each.

    There are two if an item holds a float: one writes a whole float as `2`, and one as `2.0`.
    """
    writer = _ItemWriter(context, place)
    spellings = [_lower_item(context, writer, item, tick, place)]
    if writer.has_floats:
        writer.after_whole_float = ".0"
        spellings.append(_lower_item(context, writer, item, tick, place))
    return spellings


def _lower_item(
    context: LoweringContext, writer: _ItemWriter, item: Conjunction, tick: ir.Expr, place: str
) -> ir.Expr:
    cases, role = writer.list_cases(item), context.style.quotes[0].quoting.role

    def call(body: ir.Expr) -> ir.Expr:
        return ir.seq(ir.Call(context.get_distinct_rule(body, place, role)), tick)

    for case in cases:
        if isinstance(case, StringCase) and case.slots:
            role = get_string_role(case.slots)
            if len(cases) > 1:
                reason = 'under uniqueItems this must bind every item; give them "type": "string"'
                raise GrammarError(f"{reason} and no alternatives", case.slots[0].place)
            rule = ir.Rule(writer.spell_strings(case), place, distinct=True, role=role)
            return ir.seq(ir.Call(rule), tick)
    numbers = [case for case in cases if isinstance(case, NumberCase)]
    if len(numbers) != 1 or not _has_many_fractions(numbers[0]):
        return call(writer.spell_cases(cases, None))
    # Zeros at the end follow the distinct text, so 2 and 2.0 can both be written, but only once.
    whole, fractions = _spell_floats(numbers[0], place)
    others = [case for case in cases if case is not numbers[0]]
    return ir.alt(
        ir.seq(call(whole), ir.optional(ir.seq(ir.Text(".0"), _ZEROS))),
        ir.seq(call(fractions), _ZEROS),
        *([call(writer.spell_cases(others, None))] if others else []),
    )


class _ItemWriter:
    def __init__(self, context: LoweringContext, place: str) -> None:
        option = "compact" if context.spec.whitespace == "compact" else "spaced"
        self._context = replace(
            context,
            spec=_ClosedSpec(),
            whitespace=context.style.get_whitespace(option),
            lower_unique_item=partial(self._refuse, "arrays that have uniqueItems themselves"),
            may_call=False,
        )
        self._allows_any_order = context.spec.key_order == "any"
        self._place = place
        self._open: list[Conjunction] = []  # the values that are being written, outermost first
        self.after_whole_float = ""
        self.has_floats = False
        """Whether `after_whole_float` has had any effect."""

    def list_cases(self, value: Conjunction) -> list[Case]:
        """A schema that describes an object, and does not say so with `type`, gets no array."""
        context = self._context
        cases = [it for it in context.normalizer.normalize(value) if self._can_generate(it)]
        if {case.kind for case in cases} != ALL_VALUES.keys():
            return cases
        if ALL_VALUES["object"] in cases:
            self._refuse("values of no stated type")
        return [case for case in cases if case != ALL_VALUES["array"]]

    def _can_generate(self, case: Case) -> bool:
        if isinstance(case, ObjectCase) and needs_undeclared_key(case, self._context):
            return False
        return not self._context.normalizer.is_empty_case(case)

    def spell_cases(self, cases: list[Case], order: _KeyOrder | None) -> ir.Expr:
        """If a value can be reached in several ways, all that is within it shares a key order."""
        kinds = [case.kind for case in cases if isinstance(case, ArrayCase | ObjectCase)]
        has_choices = any(
            (isinstance(it, ObjectCase) and it.exists)
            or (isinstance(it, ArrayCase) and it.contains)
            for it in cases
        )
        if order is None and (has_choices or len(kinds) > len(set(kinds))):
            order = {}
        numbers = [case for case in cases if isinstance(case, NumberCase)]
        choices = []
        for case in cases:
            if not (isinstance(case, NumberCase) and _has_many_fractions(case)):
                choices += self._spell_case(case, order)
                continue
            whole, fractions = _spell_floats(case, self._place)
            # Otherwise another case might write the same number as an integer.
            if order is None and len(numbers) == 1:
                whole, self.has_floats = ir.seq(whole, ir.Text(self.after_whole_float)), True
            choices += [whole, fractions]
        return ir.Alt(tuple(choices)) if choices else ir.NOTHING

    def spell_strings(self, case: StringCase) -> ir.Expr:
        quotes = self._context.style.quotes[0]
        language = build_language([quotes.restrict(case, self._place)], self._place)
        return quote_language(language, case.place or self._place, quotes)

    def _spell_value(self, order: _KeyOrder | None, value: Conjunction, _: Types) -> ir.Expr:
        if value in self._open:
            self._refuse("values that can nest without limit")
        self._open.append(value)
        spelled = self.spell_cases(self.list_cases(value), order)
        self._open.pop()
        return spelled

    def _spell_case(self, case: Case, order: _KeyOrder | None) -> list[ir.Expr]:
        context = replace(self._context, lower_value=partial(self._spell_value, order))
        if isinstance(case, ArrayCase):
            return [lower_array(case, context).body]
        if isinstance(case, ObjectCase):
            return [self._spell_object(case, context, {} if order is None else order)]
        if isinstance(case, StringCase) and case.slots:
            self._refuse("arrays or objects that have x-edge-list or x-edge-extract")
        is_whole = isinstance(case, NumberCase) and _is_whole(case)
        listed = list_texts(case, LIMITS.unordered if is_whole else _MAX_LISTED_FRACTIONS)
        if listed is not None:
            return [spell_scalar(text, context, self._place) for text in listed]
        if isinstance(case, NumberCase):
            return [lower_integers(case, self._place)]
        assert isinstance(case, StringCase)
        return [self.spell_strings(case)]

    def _spell_object(
        self, case: ObjectCase, context: LoweringContext, order: _KeyOrder
    ) -> ir.Expr:
        if self._allows_any_order:
            self._refuse('objects under key_order="any"')
        is_free_form = not case.for_all and (case.is_open or not case.declared)
        named, unnamed = ([], []) if is_free_form else partition_keys(case, context)
        if is_free_form or unnamed:
            self._refuse("objects that take undeclared keys")
        may_exceed = case.max_properties is not None and len(named) > case.max_properties
        if may_exceed or case.min_properties > max(1, len(case.required)):
            self._refuse("objects whose keys must be counted")
        for key in named:
            order.setdefault(key.name, len(order))
        return lower_ordered_object(case, context, sorted(named, key=lambda key: order[key.name]))

    def _refuse(self, what: str, *_: object) -> NoReturn:
        raise GrammarError(
            f"uniqueItems cannot be enforced for items with {what}; remove it, and check the "
            "answer afterwards",
            self._place,
        )


def _is_whole(case: NumberCase) -> bool:
    return case.divisor is not None and case.divisor.denominator == 1


def _has_many_fractions(case: NumberCase) -> bool:
    return not _is_whole(case) and list_texts(case, _MAX_LISTED_FRACTIONS) is None


def _spell_floats(case: NumberCase, place: str) -> tuple[ir.Expr, ir.Expr]:
    """Returns the spellings of the whole numbers of a case, and those of the others."""
    if (bounded := case.intersect(_FLOAT_RANGE)) is None:
        raise GrammarError(
            f"under uniqueItems a number that is not an integer has up to {_FLOAT_DIGITS} digits; "
            'lower its bound, or give it "type": "integer"',
            place,
        )
    fractions = ir.Intersect((_FRACTION_SHAPE, lower_number(bounded, place).body))
    return lower_integers(bounded, place), fractions
