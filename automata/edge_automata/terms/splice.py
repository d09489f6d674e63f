"""Extracts rules from flat tables and puts others in their place, without a full compile."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_automata.compiler import plan_automata
from edge_automata.fsm.dfa import CALL, Dfa, PackedDfa
from edge_automata.fsm.distinct import count_suffixes
from edge_automata.fsm.plan import MANY, STOP
from edge_automata.fsm.rules import RuleAutomaton
from edge_automata.jit.arrays import Records, read_only
from edge_automata.kernels.layout import ROOT_RULE, Automaton, Rows
from edge_automata.tables.automaton import pack_automaton
from edge_automata.tables.tables import Tables, build_stored_rows
from edge_automata.tables.token_index import TokenIndex
from edge_automata.vocabulary import Vocabulary


class RuleTables(NamedTuple):
    """One rule's part of the tables in `kernels.layout`, with states and edges counted from 0."""

    rule: Records
    states: Records
    edges: Records
    moves: Records

    @staticmethod
    def extract(automaton: Automaton, number: int) -> RuleTables:
        rule = automaton.rules[number]
        states = automaton.states[rule["start"] :][: rule["size"]]
        first, end = int(states["edges"][0]), int(states["end"][-1])
        moves = automaton.moves[rule["moves"] :][: rule["size"] * rule["layers"]]
        whole = RuleTables(
            automaton.rules[number : number + 1], states, automaton.edges[first:end], moves
        )
        return whole.relocate(0, -int(rule["start"]), -first, -int(rule["moves"]))

    @property
    def bounds_and_distinct(self) -> tuple[int, int, bool]:
        """The rule's minimum and maximum ticks, and whether it is distinct."""
        rule = self.rule[0]
        return int(rule["least"]), int(rule["most"]), bool(rule["distinct"])

    def relocate(self, number: int, by_states: int, by_edges: int, by_moves: int) -> RuleTables:
        """Returns a copy for rule `number`, with its indexes shifted by the given offsets."""
        rule, states, edges, moves = (_concatenate([table]) for table in self)
        rule["start"] += by_states
        rule["moves"] += by_moves
        states["rule"] = number
        for name in ("edges", "calls", "end"):
            states[name] += by_edges
        edges["target"] += by_states
        moves["edge"][moves["edge"] != STOP] += by_edges
        return RuleTables(rule, states, edges, moves)

    def unpack(self) -> RuleAutomaton:
        """Converts the rule back to a DFA, with calls numbered as they were before packing."""
        edges = _concatenate([self.edges])
        for bound in ("low", "high"):
            edges[bound][edges[bound] >= CALL] -= ROOT_RULE
        starts = np.append(self.states["edges"], np.int32(len(edges)))
        dfa = Dfa(PackedDfa(starts, edges, self.states["final"].copy()))
        return RuleAutomaton(dfa, *self.bounds_and_distinct, "", is_list=False)


def splice_rules(automaton: Automaton, replacements: dict[int, RuleTables]) -> Automaton:
    """Replaces rules by number. New rules are appended, so other states keep their numbers.

    The callers' plans stay valid, though they may no longer be the cheapest.
    """
    rules = automaton.rules.copy()
    tables = [[table] for table in automaton[1:]]
    for number, replacement in replacements.items():
        placed = replacement.relocate(number, *(sum(map(len, parts)) for parts in tables))
        rules[number] = placed.rule[0]
        for parts, table in zip(tables, placed[1:], strict=True):
            parts.append(table)
    return Automaton._make(map(read_only, [rules, *map(_concatenate, tables)]))


def keep_valid_rows(stored: Rows, automaton: Automaton, replaced: Collection[int]) -> Rows:
    """Returns the precomputed masks without those of rules that can reach a replaced rule."""
    states = automaton.states
    owners = np.repeat(states["rule"], states["end"] - states["edges"])
    is_call = automaton.edges["low"] >= CALL
    callers, callees = owners[is_call], automaton.edges["low"][is_call] - CALL
    is_stale = np.zeros(len(automaton.rules), np.bool_)
    is_stale[list(replaced)] = True
    while len(fresh := callers[is_stale[callees] & ~is_stale[callers]]):
        is_stale[fresh] = True
    heads = np.zeros(len(states), np.int32)
    heads[: len(stored.heads)] = stored.heads
    heads[is_stale[states["rule"]]] = 0
    return stored._replace(heads=read_only(heads))


def _concatenate(tables: list[Records]) -> Records:
    """Returns a writable copy. It copies as int32, since numpy copies records far slower."""
    return np.concatenate([table.view(np.int32) for table in tables]).view(tables[0].dtype)


def unpack_rules(automaton: Automaton) -> list[RuleAutomaton]:
    numbers = range(ROOT_RULE, len(automaton.rules))
    return [RuleTables.extract(automaton, number).unpack() for number in numbers]


def replan_tables(
    rules: list[RuleAutomaton], vocabulary: Vocabulary, token_index: TokenIndex
) -> Tables:
    """Plans changed rules again and packs them. Raises NoAnswerError if they match nothing."""
    rules = [replace(rule, is_list=_is_string_list(rule)) for rule in rules]
    return make_lazy_tables(pack_automaton(*plan_automata(rules, vocabulary)), token_index)


def make_lazy_tables(automaton: Automaton, token_index: TokenIndex) -> Tables:
    """Returns tables without precomputed masks."""
    rows = build_stored_rows(automaton, token_index, precompute=False)
    return Tables(automaton, rows, token_index)


def _is_string_list(rule: RuleAutomaton) -> bool:
    """Returns whether a rule is a finite list of JSON strings, which the tables do not record.

    The plan for such a rule is worth optimizing for the fewest tokens.
    """
    if [edge[0] for edge in rule.dfa.get_edges(0)] != [ord('"')]:
        return False
    is_plain = not rule.has_ticks and bool((rule.dfa.packed.edges["high"] <= 0xFF).all())
    return is_plain and count_suffixes(rule.dfa)[0] < MANY
