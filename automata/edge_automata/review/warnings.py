"""What compiles, but is likely a slip or hurts on a device."""

from collections.abc import Iterator

from edge_automata.automaton.rules import UNBOUNDED
from edge_automata.compiler import build
from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, compiled_for
from edge_automata.review.loops import UNBOUNDED_TEXT, has_text_loop
from edge_automata.review.mistakes import within
from edge_automata.review.schemas import schema_warnings
from edge_automata.review.survey import Sizes
from edge_automata.specs import Choice, JsonSchema, Regex, Spec, Template, Tools
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.template.syntax import FreeText, Thinking, outline_of
from edge_automata.vocabulary import Vocabulary

LARGE_TABLE_BYTES = 8_000_000

_BOUND_IT = f"{UNBOUNDED_TEXT}. Bound its length"


def warnings_of(grammar: Grammar, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    yield from _of_spec(grammar.spec, vocabulary)
    size = Sizes.of(compiled_for(grammar, vocabulary).tables).bytes
    if size > LARGE_TABLE_BYTES:
        yield GrammarError(
            f"its tables take {size / 1e6:.1f} MB, which a device reads and checks at each start. "
            "Look for long patterns and lists, or split the grammar"
        )


def _of_spec(spec: Spec, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    if isinstance(spec, JsonSchema):
        yield from schema_warnings(spec.schema)
    elif isinstance(spec, Tools):
        for tool in spec.tools:
            yield from within(f"tool {tool['name']}", schema_warnings(tool["parameters"]))
    elif isinstance(spec, Template):
        yield from _of_template(spec, vocabulary)
    elif not isinstance(spec, Choice):
        yield from _of_rules(spec, vocabulary)


def _of_template(spec: Template, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    for slot in outline_of(spec).slots:
        match slot.kind:
            case FreeText(most=None) | Thinking(most=None):
                yield GrammarError(_BOUND_IT, slot.owner)
            case JsonSchema() | Tools() | Regex():
                yield from within(slot.owner, _of_spec(slot.kind, vocabulary))


def _of_rules(spec: Spec, vocabulary: Vocabulary) -> Iterator[GrammarError]:
    rules = build(spec, vocabulary, lexicon_of(vocabulary).alphabet)
    endless = (rule for rule in rules if rule.most == UNBOUNDED)
    for place in dict.fromkeys(rule.place for rule in endless if has_text_loop(rule.dfa)):
        yield GrammarError(_BOUND_IT, place)
