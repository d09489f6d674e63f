"""The compiler pipeline: spec -> IR -> one DFA per rule -> plans -> flat tables.

A plan holds, for each DFA state, the cheapest way to finish the answer.
"""

from dataclasses import dataclass, field
from functools import cached_property

from edge_automata import ir, roles
from edge_automata.errors import GrammarError
from edge_automata.frontends.choice import lower_choice
from edge_automata.frontends.specs import (
    Choice,
    Gbnf,
    JsonSchema,
    Lark,
    Regex,
    Spec,
    Template,
    Tools,
    Xml,
)
from edge_automata.fsm.compile_budget import share_compile_budget
from edge_automata.fsm.distinct import plan_with_guards
from edge_automata.fsm.plan import NEVER, Plan, prefer_fewest_tokens
from edge_automata.fsm.rules import RuleAutomaton, build_rules
from edge_automata.fsm.utf8 import Alphabet
from edge_automata.kernels.layout import ROOT_RULE
from edge_automata.limits import LIMITS
from edge_automata.tables.automaton import pack_automaton
from edge_automata.tables.tables import Tables, build_stored_rows
from edge_automata.tables.token_index import get_token_index
from edge_automata.vocabulary import Vocabulary

REVISION = 2
"""Increase this when a fix changes what a spec matches. Older tables are recompiled on load."""


class NoAnswerError(GrammarError):
    """The rules match no text. A caller that restricted them can give a better reason."""


@dataclass(frozen=True, eq=False)
class CompiledRules:
    """The output of the compiler."""

    tables: Tables
    slots: dict[int, str] = field(default_factory=dict)
    """The role of each rule that a request must fill, by rule number."""
    revision: int = REVISION
    """The revision of the compiler that made the tables."""

    @cached_property
    def lists(self) -> frozenset[str]:
        """The names of the `x-edge-list` slots."""
        named = (role for role in self.slots.values() if role != roles.SPAN)
        return frozenset(role.removeprefix(roles.LIST) for role in named)


def build_automata(spec: Spec, vocabulary: Vocabulary, alphabet: Alphabet) -> list[RuleAutomaton]:
    """Lowers a spec to IR and returns one DFA per rule, with the root rule first."""
    try:
        with share_compile_budget():
            return build_rules(lower_spec(spec, vocabulary), vocabulary, alphabet)
    except RecursionError:
        raise GrammarError("the grammar nests too deeply; flatten it") from None


def plan_automata(
    rules: list[RuleAutomaton], vocabulary: Vocabulary
) -> tuple[list[RuleAutomaton], list[Plan]]:
    """Returns the rules, with guards added where texts must not repeat, and a plan for each."""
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
    for rule, plan in zip(rules, plans, strict=True):
        prefer_fewest_tokens(rule, plan, lambda text: len(vocabulary.encode(text)))
    return rules, plans


def assemble_tables(
    rules: list[RuleAutomaton], plans: list[Plan], vocabulary: Vocabulary, precompute: bool
) -> Tables:
    """Packs rules and plans into flat arrays. With `precompute`, also computes token masks."""
    automaton, token_index = pack_automaton(rules, plans), get_token_index(vocabulary)
    return Tables(automaton, build_stored_rows(automaton, token_index, precompute), token_index)


def lower_spec(spec: Spec, vocabulary: Vocabulary) -> ir.Rule:
    """Runs the spec's front end. The vocabulary gives the tool call format and control tokens."""
    # Imported lazily, so that a device that only loads tables skips lark, lxml and referencing.
    match spec:
        case JsonSchema():
            from edge_automata.frontends.json_schema import lower_schema

            return lower_schema(spec)
        case Regex(pattern):
            from edge_automata.frontends.regex import lower_regex

            return lower_regex(pattern)
        case Gbnf(source):
            from edge_automata.frontends.gbnf import lower_gbnf

            return lower_gbnf(source)
        case Lark(source):
            from edge_automata.frontends.lark import lower_lark

            return lower_lark(source)
        case Choice(options):
            return lower_choice(options)
        case Xml():
            from edge_automata.frontends.xml import lower_xml

            return lower_xml(spec, vocabulary)
        case Tools():
            from edge_automata.frontends.tools.lowering import lower_tools

            return lower_tools(spec, vocabulary)
        case Template():
            from edge_automata.frontends.template.lowering import lower_template

            return lower_template(spec, vocabulary)


def find_slots(rules: list[RuleAutomaton]) -> dict[int, str]:
    """Returns the role of each rule that a request must fill, by rule number."""
    return {at: rule.role for at, rule in enumerate(rules, ROOT_RULE) if roles.is_slot(rule.role)}
