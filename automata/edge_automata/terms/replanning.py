"""From flat tables back to rules, and from changed rules to tables again."""

from dataclasses import replace

from edge_automata.automaton.distinct import count_endings
from edge_automata.automaton.plan import MANY
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.compiler import plan
from edge_automata.tables.automaton import lay_out
from edge_automata.tables.layout import ROOT_RULE, Automaton
from edge_automata.tables.lexicon import Lexicon
from edge_automata.tables.rows import stored_rows
from edge_automata.tables.tables import Tables
from edge_automata.terms.splice import Filler
from edge_automata.vocabulary import Vocabulary


def unpacked(automaton: Automaton) -> list[RuleAutomaton]:
    numbers = range(ROOT_RULE, len(automaton.rules))
    return [Filler.of(automaton, number).unpacked() for number in numbers]


def replanned(rules: list[RuleAutomaton], vocabulary: Vocabulary, lexicon: Lexicon) -> Tables:
    """Raises NoAnswerError."""
    marked = [replace(rule, is_list=_lists_strings(rule)) for rule in rules]
    return without_rows(lay_out(*plan(marked, vocabulary)), lexicon)


def without_rows(automaton: Automaton, lexicon: Lexicon) -> Tables:
    return Tables(automaton, stored_rows(automaton, lexicon, precompute=False), lexicon)


def _lists_strings(rule: RuleAutomaton) -> bool:
    """Tables do not say which rules were lists, whose plans are worth making cheap in tokens."""
    if [edge[0] for edge in rule.dfa.edges_of(0)] != [ord('"')]:
        return False
    is_plain = not rule.has_ticks and bool((rule.dfa.packed.edges["high"] <= 0xFF).all())
    return is_plain and count_endings(rule.dfa)[0] < MANY
