"""What compiles, but is likely a slip or hurts on a device."""

from collections.abc import Iterator

from edge_automata.automaton.rules import UNBOUNDED
from edge_automata.compiler import build
from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, compiled_for
from edge_automata.review.loops import UNBOUNDED_TEXT, has_text_loop
from edge_automata.review.schemas import schema_warnings
from edge_automata.review.survey import Sizes
from edge_automata.specs import Choice, JsonSchema, Spec, Tools
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.vocabulary import Vocabulary

LARGE_TABLE_BYTES = 8_000_000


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
            for warning in schema_warnings(tool["parameters"]):
                yield GrammarError(warning.reason, f"tool {tool['name']}, {warning.place}")
    elif not isinstance(spec, Choice):
        rules = build(spec, vocabulary, lexicon_of(vocabulary).alphabet)
        endless = (rule for rule in rules if rule.most == UNBOUNDED)
        for place in dict.fromkeys(rule.place for rule in endless if has_text_loop(rule.dfa)):
            yield GrammarError(f"{UNBOUNDED_TEXT}. Bound its length", place)
