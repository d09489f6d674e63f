"""Warnings for grammars that compile, but probably have a mistake or will be slow on a device."""

import sys
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from edge_automata import ir
from edge_automata.compiler import build_automata
from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema.document import formats
from edge_automata.frontends.json_schema.document.drafts import SchemaDraft, get_draft
from edge_automata.frontends.json_schema.document.keywords import (
    CONSTRAINING_KEYWORDS,
    KNOWN_KEYWORDS,
)
from edge_automata.frontends.json_schema.document.references import SchemaDocument
from edge_automata.frontends.json_schema.formula.cases import ALL_VALUES, Case
from edge_automata.frontends.json_schema.formula.nodes import conjoin
from edge_automata.frontends.json_schema.formula.reader import SchemaReader
from edge_automata.frontends.json_schema.formula.scalars import StringCase
from edge_automata.frontends.json_schema.normal_form.exact import SchemaNormalizer
from edge_automata.frontends.mistakes import prefix_places
from edge_automata.frontends.specs import (
    Choice,
    JsonSchema,
    Regex,
    Spec,
    Template,
    Tools,
)
from edge_automata.frontends.template.syntax import TextSlot, ThinkingSlot, parse_template
from edge_automata.fsm.conversion import build_minimal_dfa
from edge_automata.fsm.dfa import TOKEN, Dfa
from edge_automata.fsm.rules import UNBOUNDED
from edge_automata.grammar import Grammar
from edge_automata.lint.summary import TableSizes
from edge_automata.places import join_pointer, walk_pointer
from edge_automata.tables.token_index import get_token_index
from edge_automata.vocabulary import Vocabulary

LARGE_TABLE_BYTES = 8_000_000

_UNBOUNDED_TEXT = "this text has no upper length, so a model can keep writing until max_tokens"
_UNBOUNDED_WARNING = f"{_UNBOUNDED_TEXT}. Bound its length"


_FORMATS = sorted({*formats.STRING_FORMATS, *formats.INTEGER_BITS, "float", "double"})

_MAP_KEYWORDS = ("properties", "patternProperties", "$defs", "definitions")
_VALUE_KEYWORDS = (
    "",
    "properties",
    "patternProperties",
    "additionalProperties",
    "items",
    "prefixItems",
)
"""The keywords whose subschema fully describes a value. "" stands for the root."""
_CONDITION_KEYWORDS = {"not", "if", "then", "else", "contains", "dependencies", "dependentSchemas"}

_BESIDE_REF = (
    "the draft that $schema names ignores this beside $ref, so it constrains nothing. "
    "Move the $ref into an allOf"
)


def find_warnings(grammar: Grammar, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    """Yields warnings about unbounded text, ignored keywords and large tables."""
    yield from _lint_spec(grammar.spec, vocabulary)
    size = TableSizes.measure(grammar.adapt_to(vocabulary).tables).bytes
    if size > LARGE_TABLE_BYTES:
        yield GrammarError(
            f"its tables take {size / 1e6:.1f} MB, which a device reads and checks at each start. "
            "Look for long patterns and lists, or split the grammar"
        )


def _lint_spec(spec: Spec, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    if isinstance(spec, JsonSchema):
        yield from _lint_schema(spec.schema)
    elif isinstance(spec, Tools):
        for tool in spec.tools:
            yield from prefix_places(f"tool {tool['name']}", _lint_schema(tool["parameters"]))
    elif isinstance(spec, Template):
        yield from _lint_template(spec, vocabulary)
    elif not isinstance(spec, Choice):
        yield from _lint_rules(spec, vocabulary)


def _lint_template(spec: Template, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    for slot in parse_template(spec).slots:
        match slot.kind:
            case TextSlot(max_length=None) | ThinkingSlot(max_length=None):
                yield GrammarError(_UNBOUNDED_WARNING, slot.owner)
            case JsonSchema() | Tools() | Regex():
                yield from prefix_places(slot.owner, _lint_spec(slot.kind, vocabulary))


def _lint_rules(spec: Spec, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    rules = build_automata(spec, vocabulary, get_token_index(vocabulary).alphabet)
    endless = (rule for rule in rules if rule.most == UNBOUNDED)
    for place in dict.fromkeys(rule.place for rule in endless if _has_text_loop(rule.dfa)):
        yield GrammarError(_UNBOUNDED_WARNING, place)


def _has_text_loop(dfa: Dfa) -> bool:
    """Returns whether a DFA has a cycle over text, so that an answer could go on forever.

    Cycles over digits do not count, as every number has one. Nor do cycles through calls: those
    repeat items, whose own rules are checked.
    """
    successors = {
        state: {
            target
            for low, high, target, _ in edges
            if low < TOKEN and not ord("0") <= low <= high <= ord("9")
        }
        for state, edges in enumerate(dfa.edges)
    }
    try:
        TopologicalSorter(successors).prepare()
    except CycleError:
        return True
    return False


def _can_be_endless(language: ir.Expr) -> bool:
    """Applies `_has_text_loop` to a regular expression without unrolling its counted repeats."""
    match language:
        case ir.Seq(items) | ir.Alt(items):
            return any(map(_can_be_endless, items))
        case ir.Repeat(item, _, most):
            return _can_be_endless(item) if most is not None else _compiles_to_loop(ir.Repeat(item))
    return not isinstance(language, ir.Text | ir.Chars) and _compiles_to_loop(language)


def _compiles_to_loop(language: ir.Expr) -> bool:
    return _has_text_loop(build_minimal_dfa(language))


class _LintedSubschema(NamedTuple):
    schema: Any
    place: str
    draft: SchemaDraft
    keywords: list[str]
    """The keywords on the path from the root, without property names and indexes."""


def _lint_schema(schema: Any) -> Iterator[GrammarError]:
    """Yields warnings for the subschemas that the root reaches. The schema must compile."""
    document, normalizer = SchemaDocument(schema), SchemaNormalizer()
    reader = SchemaReader(document)
    reader.read()
    for place, node in reader.by_place.items():
        part = _locate_subschema(document, place)
        if not isinstance(part.schema, dict):
            continue
        yield from _find_ignored_keywords(part)
        if part.keywords[-1] in _VALUE_KEYWORDS and _CONDITION_KEYWORDS.isdisjoint(part.keywords):
            cases = normalizer.normalize(conjoin(node))
            is_typed = {case.kind for case in cases} != ALL_VALUES.keys()
            if is_typed and any(map(_is_unbounded, cases)):
                yield GrammarError(f"{_UNBOUNDED_TEXT}. Give it a maxLength", place)


def _locate_subschema(document: SchemaDocument, place: str) -> _LintedSubschema:
    schema, draft = document.root.schema, document.root.draft
    keywords, is_name = [""], False
    for step, value in walk_pointer(document.root.schema, place):
        schema, draft = value, get_draft(value, draft, place)
        if isinstance(step, str):
            if not is_name:
                keywords.append(step)
            is_name = not is_name and step in _MAP_KEYWORDS
    return _LintedSubschema(schema, place, draft, keywords)


def _find_ignored_keywords(part: _LintedSubschema) -> Iterator[GrammarError]:
    is_ignored = "$ref" in part.schema and part.draft.ignores_ref_siblings
    for keyword, value in part.schema.items():
        place = join_pointer(part.place, keyword)
        if keyword not in KNOWN_KEYWORDS:
            yield GrammarError(_describe_unknown("keyword", keyword, sorted(KNOWN_KEYWORDS)), place)
        elif is_ignored and keyword in CONSTRAINING_KEYWORDS - {"$ref"}:
            yield GrammarError(_BESIDE_REF, place)
        elif keyword == "format" and value not in _FORMATS:
            yield GrammarError(_describe_unknown("format", value, _FORMATS), place)


def _describe_unknown(kind: str, name: str, known: Iterable[str]) -> str:
    by_lower_case = {each.lower(): each for each in known}
    near = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    remedy = (
        f"Did you mean {by_lower_case[near[0]]!r}?" if near else "Remove it, if it is a mistake"
    )
    return f"the {kind} {name!r} is unknown, so it constrains nothing. {remedy}"


def _is_unbounded(case: Case) -> bool:
    if not isinstance(case, StringCase) or case.values is not None or case.max_length is not None:
        return False
    return not case.slots and all(map(_can_be_endless, case.expressions))


def find_lost_validators(spec: Spec) -> Iterator[GrammarError]:
    """Yields a warning if the spec's Pydantic model, or a nested one, has custom validators.

    Validators are Python code, so a stored grammar cannot run them.
    """
    model = spec.pydantic_model if isinstance(spec, JsonSchema) else None
    if model and (names := sorted(set(_find_validator_names(model.__pydantic_core_schema__)))):
        yield GrammarError(
            f"a stored grammar cannot run this model's validators ({', '.join(names)}). To run "
            "them, give the class itself as the grammar, or check each answer with "
            f"{model.__name__}.model_validate_json"
        )


def _find_validator_names(part: Any) -> Iterator[str]:
    """Yields the names of the user's validator functions in a Pydantic core schema.

    There, a validator is {"type": "no-info" or "with-info", "function": ...}.
    """
    if isinstance(part, dict):
        if part.get("type") in ("no-info", "with-info") and callable(part.get("function")):
            function = getattr(part["function"], "func", part["function"])  # of a partial
            package = (getattr(function, "__module__", None) or "").partition(".")[0]
            if not package.startswith("pydantic") and package not in sys.stdlib_module_names:
                yield getattr(function, "__name__", type(function).__name__)
        part = list(part.values())
    if isinstance(part, list | tuple):
        for each in part:
            yield from _find_validator_names(each)
