"""What is allowed in a JSON Schema, but is likely a slip or hurts on a device."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from edge_automata.errors import GrammarError
from edge_automata.places import along, pointer
from edge_automata.review.loops import UNBOUNDED_TEXT, may_run_on
from edge_automata.schema import formats
from edge_automata.schema.algebra import Algebra
from edge_automata.schema.cases import EVERYTHING, Case
from edge_automata.schema.drafts import Draft, draft_of
from edge_automata.schema.keywords import CONSTRAINTS, KNOWN
from edge_automata.schema.nodes import term
from edge_automata.schema.reader import Reader
from edge_automata.schema.references import Document
from edge_automata.schema.scalars import Strings

_FORMATS = sorted({*formats.STRING_FORMATS, *formats.INTEGER_BITS, "float", "double"})

_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_VALUES = ("", "properties", "patternProperties", "additionalProperties", "items", "prefixItems")
"""The keywords whose schemas say all that is asked of a value. The root has none."""
_CONDITIONS = {"not", "if", "then", "else", "contains", "dependencies", "dependentSchemas"}

_BESIDE_REF = (
    "the draft that $schema names ignores this beside $ref, so it constrains nothing. "
    "Move the $ref into an allOf"
)


class _Part(NamedTuple):
    schema: Any
    place: str
    draft: Draft
    keywords: list[str]
    """On the way from the root, without names and indexes."""


def schema_warnings(schema: Any) -> Iterator[GrammarError]:
    """Of the parts that the root reaches, in a schema that compiles."""
    document, algebra = Document(schema), Algebra()
    reader = Reader(document)
    reader.read()
    for place, node in reader.by_place.items():
        part = _part_at(document, place)
        if not isinstance(part.schema, dict):
            continue
        yield from _idle_keywords(part)
        if part.keywords[-1] in _VALUES and _CONDITIONS.isdisjoint(part.keywords):
            cases = algebra.cases(term(node))
            is_typed = {case.kind for case in cases} != EVERYTHING.keys()
            if is_typed and any(map(_is_unbounded, cases)):
                yield GrammarError(f"{UNBOUNDED_TEXT}. Give it a maxLength", place)


def _part_at(document: Document, place: str) -> _Part:
    schema, draft = document.root.schema, document.root.draft
    keywords, is_name = [""], False
    for step, value in along(document.root.schema, place):
        schema, draft = value, draft_of(value, draft, place)
        if isinstance(step, str):
            if not is_name:
                keywords.append(step)
            is_name = not is_name and step in _MAPS
    return _Part(schema, place, draft, keywords)


def _idle_keywords(part: _Part) -> Iterator[GrammarError]:
    is_ignored = "$ref" in part.schema and part.draft.ref_stands_alone
    for keyword, value in part.schema.items():
        place = pointer(part.place, keyword)
        if keyword not in KNOWN:
            yield GrammarError(_unknown("keyword", keyword, sorted(KNOWN)), place)
        elif is_ignored and keyword in CONSTRAINTS - {"$ref"}:
            yield GrammarError(_BESIDE_REF, place)
        elif keyword == "format" and value not in _FORMATS:
            yield GrammarError(_unknown("format", value, _FORMATS), place)


def _unknown(kind: str, name: str, known: Iterable[str]) -> str:
    by_lower_case = {each.lower(): each for each in known}
    near = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    remedy = f"Did you mean {by_lower_case[near[0]]!r}?" if near else "Remove it, if it is a slip"
    return f"the {kind} {name!r} is unknown, so it constrains nothing. {remedy}"


def _is_unbounded(case: Case) -> bool:
    if not isinstance(case, Strings) or case.values is not None or case.most is not None:
        return False
    return not case.supplies and all(map(may_run_on, case.expressions))
