"""Items that have one spelling for each value, so that distinct texts are distinct values."""

from __future__ import annotations

from fractions import Fraction

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.cases import Case
from edge_automata.schema.lower.context import Context
from edge_automata.schema.lower.numbers import integer_texts, listed_values, plain_text
from edge_automata.schema.lower.strings import canonical, language_of, quoted
from edge_automata.schema.nodes import Term
from edge_automata.schema.scalars import Constant, Numbers, Strings
from edge_automata.schema.slots import role_of
from edge_automata.terms import roles

_LISTED_FRACTIONS = 10_000


def listed_items(item: Term, context: Context) -> list[str] | None:
    """The text of each value, if they are scalars that can be listed."""
    texts = []
    for case in context.algebra.cases(item):
        listed = _listed(case, LIMITS.unordered)
        if listed is None:
            return None
        texts += listed
    return list(dict.fromkeys(texts))


def distinct_items(item: Term, context: Context, place: str) -> ir.Expr | None:
    """A call that matches each value at most once in an array, if the values allow one."""
    cases = context.algebra.cases(item)
    choices: list[ir.Expr] = []
    for case in cases:
        if isinstance(case, Strings) and case.supplies:
            role = role_of(case.supplies)
            if len(cases) > 1:
                reason = 'under uniqueItems this must bind every item; give them "type": "string"'
                raise GrammarError(f"{reason} and no alternatives", case.supplies[0].place)
            body = canonical(language_of([case], place), case.place or place)
            return ir.Call(ir.Rule(body, place, distinct=True, role=role))
        if (listed := _listed(case, LIMITS.unordered)) is not None:
            choices += map(ir.Text, listed)
        elif isinstance(case, Strings):
            choices.append(canonical(language_of([case], place), case.place or place))
        elif isinstance(case, Numbers) and case.grid and case.grid % Fraction(1) == 0:
            choices.append(integer_texts(case, place))
        elif (listed := _listed(case, _LISTED_FRACTIONS)) is not None:
            choices += map(ir.Text, listed)
        else:
            return None
    return ir.Call(context.distinct(ir.Alt(tuple(choices)), place, roles.JSON))


def _listed(case: Case, most: int) -> list[str] | None:
    if isinstance(case, Constant):
        return [case.kind]
    if isinstance(case, Strings) and case.values is not None:
        return [quoted(text).text for text in sorted(case.values)]
    numbers = listed_values(case, most) if isinstance(case, Numbers) else None
    return None if numbers is None else [plain_text(value) for value in sorted(numbers)]
