"""The pipeline from a spec to tables: IR, rule automata, plans, flat arrays, rows."""

from edge_automata import ir
from edge_automata.automaton.alphabet import Alphabet
from edge_automata.automaton.distinct import plan_with_guards
from edge_automata.automaton.plan import NEVER, Plan
from edge_automata.automaton.rules import RuleAutomaton, build_rules
from edge_automata.automaton.thrift import prefer_fewest_tokens
from edge_automata.automaton.work import metered
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.specs import Choice, Gbnf, JsonSchema, Regex, Spec, Template, Tools, Xml
from edge_automata.tables.automaton import lay_out
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.tables.rows import stored_rows
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary

REVISION = 2
"""Raised whenever the same spec compiles to a corrected language. Older tables compile again."""


class NoAnswerError(GrammarError):
    """The rules match nothing. Whoever narrowed them can say why."""


def build(spec: Spec, vocabulary: Vocabulary, alphabet: Alphabet) -> list[RuleAutomaton]:
    try:
        with metered():
            return build_rules(lower(spec, vocabulary), vocabulary, alphabet)
    except RecursionError:
        raise GrammarError("the grammar nests too deeply; flatten it") from None


def plan(
    rules: list[RuleAutomaton], vocabulary: Vocabulary
) -> tuple[list[RuleAutomaton], list[Plan]]:
    """The rules with their guards, and a plan for each."""
    root = rules[0]
    rules, plans = plan_with_guards(rules)
    if plans[0].cost == NEVER:
        raise NoAnswerError(
            "the grammar matches nothing that this vocabulary can spell; look for bounds that "
            "contradict each other, or for a part that must contain itself",
            root.place,
        )
    if plans[0].cost > LIMITS.shortest_answer_bytes:
        raise GrammarError(
            f"the shortest answer is over {LIMITS.shortest_answer_bytes:,} bytes; lower a minimum",
            root.place,
        )
    for rule, own in zip(rules, plans, strict=True):
        prefer_fewest_tokens(rule, own, lambda text: len(vocabulary.encode(text)))
    return rules, plans


def assemble(
    rules: list[RuleAutomaton], plans: list[Plan], vocabulary: Vocabulary, precompute: bool
) -> Tables:
    automaton, lexicon = lay_out(rules, plans), lexicon_of(vocabulary)
    return Tables(automaton, stored_rows(automaton, lexicon, precompute), lexicon)


def settled(spec: Spec, vocabulary: Vocabulary) -> Spec:
    """The spec with its tool format named, so that a stored grammar is read as it was compiled."""
    if not isinstance(spec, Tools | Template):
        return spec
    from edge_automata.tools.formats import with_format

    return with_format(spec, vocabulary)


def lower(spec: Spec, vocabulary: Vocabulary) -> ir.Rule:
    """The vocabulary says how the model writes tool calls, and which markers are tokens."""
    # Imported here, so that a device that only loads tables never pays for the front ends.
    match spec:
        case JsonSchema():
            from edge_automata.schema import lower_schema

            return lower_schema(spec)
        case Regex(pattern):
            from edge_automata.regex import lower_regex

            return lower_regex(pattern)
        case Gbnf(source):
            from edge_automata.gbnf import lower_gbnf

            return lower_gbnf(source)
        case Choice(options):
            return _lower_choice(options)
        case Xml():
            from edge_automata.xml import lower_xml

            return lower_xml(spec)
        case Tools():
            from edge_automata.tools.lowering import lower_tools

            return lower_tools(spec, vocabulary)
        case Template():
            from edge_automata.template.lowering import lower_template

            return lower_template(spec, vocabulary)


def _lower_choice(options: tuple[str, ...]) -> ir.Rule:
    if not options:
        raise GrammarError("a choice has no options; give at least one")
    for number, option in enumerate(options, 1):
        try:
            option.encode()
        except UnicodeEncodeError:
            raise GrammarError(
                "it holds a lone surrogate, which is no character; remove it", f"option {number}"
            ) from None
    return ir.Rule(ir.Alt(tuple(map(ir.Text, options))))
