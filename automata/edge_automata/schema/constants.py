"""`enum` and `const` as formulas. An array or an object becomes the schema that only it matches."""

from collections.abc import Sequence
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.schema.cases import EVERYTHING, Case, only
from edge_automata.schema.containers import Arrays, Members, Objects
from edge_automata.schema.keywords import check_names, check_text, describe, is_number
from edge_automata.schema.leaves import exact
from edge_automata.schema.nodes import FALSE, AnyOf, Node, negate
from edge_automata.schema.scalars import Numbers, Strings

_KINDS = {None: "null", True: "true", False: "false"}


def one_of_values(values: Sequence[Any], place: str, depth: int = 0) -> Node:
    if depth > LIMITS.nesting:
        raise GrammarError(f"the value nests deeper than {LIMITS.nesting} levels", place)
    texts, numbers = set(), set()
    scalars: list[Case] = []
    choices: list[Node] = []
    for value in values:
        if isinstance(value, str):
            check_text(value, place)
            texts.add(value)
        elif is_number(value):
            numbers.add(exact(value))
        elif value is None or isinstance(value, bool):
            scalars.append(EVERYTHING[_KINDS[value]])
        elif isinstance(value, list):
            items = tuple((one_of_values([item], place, depth + 1),) for item in value)
            choices.append(only(Arrays(items, (), len(items), len(items), place=place)))
        elif isinstance(value, dict):
            choices.append(only(_object(value, place, depth)))
        else:
            raise GrammarError(f"{describe(value)} is no JSON value; write it as a string", place)
    if texts:
        scalars.append(Strings(frozenset(texts)))
    if numbers:
        as_float = any(isinstance(value, float) for value in values)
        scalars.append(Numbers(frozenset(numbers), as_float=as_float))
    if scalars:
        choices.append(only(*scalars))
    return choices[0] if len(choices) == 1 else AnyOf(tuple(choices), place)


def _object(value: dict[str, Any], place: str, depth: int) -> Objects:
    check_names(list(value), place)
    named = tuple((key, (one_of_values([part], place, depth + 1),)) for key, part in value.items())
    others = Members(negate(only(Strings(frozenset(value))) if value else FALSE), FALSE)
    return Objects(named, frozenset(value), (others,), declared=tuple(value), place=place)
