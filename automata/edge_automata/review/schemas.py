"""What is allowed in a JSON Schema, but is likely a slip or hurts on a device."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.places import along, pointer
from edge_automata.review.loops import UNBOUNDED_TEXT, may_run_on
from edge_automata.schema import formats
from edge_automata.schema.algebra import Algebra
from edge_automata.schema.cases import EVERYTHING, Case
from edge_automata.schema.keywords import SHAPES
from edge_automata.schema.nodes import term
from edge_automata.schema.reader import Reader
from edge_automata.schema.references import Document
from edge_automata.schema.scalars import Strings

_FREE_IN_SHAPE = (
    "const nullable $id id $anchor $dynamicAnchor $recursiveAnchor $defs definitions $vocabulary "
    "$comment title description default examples deprecated readOnly writeOnly "
    "contentEncoding contentMediaType contentSchema"
)
_KEYWORDS = sorted({*SHAPES, *_FREE_IN_SHAPE.split()})
_FORMATS = sorted({*formats.STRING_FORMATS, *formats.INTEGER_BITS, "float", "double"})

_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_VALUES = ("", "properties", "patternProperties", "additionalProperties", "items", "prefixItems")
"""The keywords whose schemas say all that is asked of a value. The root has none."""
_CONDITIONS = {"not", "if", "then", "else", "contains", "dependencies", "dependentSchemas"}


def schema_warnings(schema: Any) -> Iterator[GrammarError]:
    """Of the parts that the root reaches, in a schema that compiles."""
    document, algebra = Document(schema), Algebra()
    reader = Reader(document)
    reader.read()
    for place, node in reader.by_place.items():
        part, keywords = _follow(document.root.schema, place)
        if not isinstance(part, dict):
            continue
        for keyword in part:
            if keyword not in _KEYWORDS:
                yield GrammarError(_unknown("keyword", keyword, _KEYWORDS), pointer(place, keyword))
        if isinstance(name := part.get("format"), str) and name not in _FORMATS:
            yield GrammarError(_unknown("format", name, _FORMATS), pointer(place, "format"))
        if keywords[-1] in _VALUES and _CONDITIONS.isdisjoint(keywords):
            cases = algebra.cases(term(node))
            is_typed = {case.kind for case in cases} != EVERYTHING.keys()
            if is_typed and any(map(_is_unbounded, cases)):
                yield GrammarError(f"{UNBOUNDED_TEXT}. Give it a maxLength", place)


def _follow(schema: Any, place: str) -> tuple[Any, list[str]]:
    """What stands at a place, and the keywords on the way there, without names and indexes."""
    part, keywords, is_name = schema, [""], False
    for step, value in along(schema, place):
        part = value
        if isinstance(step, str):
            if not is_name:
                keywords.append(step)
            is_name = not is_name and step in _MAPS
    return part, keywords


def _unknown(kind: str, name: str, known: Iterable[str]) -> str:
    by_lower_case = {each.lower(): each for each in known}
    near = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    remedy = f"Did you mean {by_lower_case[near[0]]!r}?" if near else "Remove it, if it is a slip"
    return f"the {kind} {name!r} is unknown, so it constrains nothing. {remedy}"


def _is_unbounded(case: Case) -> bool:
    if not isinstance(case, Strings) or case.values is not None or case.most is not None:
        return False
    return not case.supplies and all(map(may_run_on, case.expressions))
