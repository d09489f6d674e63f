"""Taking rules out of flat tables and putting others in their place, without compiling again."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from edge_automata.automaton.algebra import Dfa, Packed
from edge_automata.automaton.plan import STOP
from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import CALL
from edge_automata.tables.layout import ROOT_RULE, Automaton, Records, Rows, read_only


class Filler(NamedTuple):
    """The tables of one rule, as `layout` has them, with its states and edges counted from 0."""

    rule: Records
    states: Records
    edges: Records
    moves: Records

    @staticmethod
    def of(automaton: Automaton, number: int) -> Filler:
        rule = automaton.rules[number]
        states = automaton.states[rule["start"] :][: rule["size"]]
        first, end = int(states["edges"][0]), int(states["end"][-1])
        moves = automaton.moves[rule["moves"] :][: rule["size"] * rule["layers"]]
        whole = Filler(
            automaton.rules[number : number + 1], states, automaton.edges[first:end], moves
        )
        return whole.moved(0, -int(rule["start"]), -first, -int(rule["moves"]))

    @property
    def traits(self) -> tuple[int, int, bool]:
        """The bounds on the rule's ticks, and whether it is distinct."""
        rule = self.rule[0]
        return int(rule["least"]), int(rule["most"]), bool(rule["distinct"])

    def moved(self, number: int, by_states: int, by_edges: int, by_moves: int) -> Filler:
        rule, states, edges, moves = (_joined([table]) for table in self)
        rule["start"] += by_states
        rule["moves"] += by_moves
        states["rule"] = number
        for name in ("edges", "calls", "end"):
            states[name] += by_edges
        edges["target"] += by_states
        moves["edge"][moves["edge"] != STOP] += by_edges
        return Filler(rule, states, edges, moves)

    def unpacked(self) -> RuleAutomaton:
        """With calls numbered as they are before `lay_out`."""
        edges = _joined([self.edges])
        for bound in ("low", "high"):
            edges[bound][edges[bound] >= CALL] -= ROOT_RULE
        starts = np.append(self.states["edges"], np.int32(len(edges)))
        dfa = Dfa(Packed(starts, edges, self.states["final"].copy()))
        return RuleAutomaton(dfa, *self.traits, "", is_list=False)


def spliced(automaton: Automaton, fillers: dict[int, Filler]) -> Automaton:
    """The new rules lie after all others, so every other state keeps its number.

    The plans of their callers still hold, though they may no longer be the cheapest.
    """
    rules = automaton.rules.copy()
    tables = [[table] for table in automaton[1:]]
    for number, filler in fillers.items():
        placed = filler.moved(number, *(sum(map(len, parts)) for parts in tables))
        rules[number] = placed.rule[0]
        for parts, table in zip(tables, placed[1:], strict=True):
            parts.append(table)
    return Automaton._make(map(read_only, [rules, *map(_joined, tables)]))


def rows_kept(stored: Rows, automaton: Automaton, replaced: Collection[int]) -> Rows:
    """The stored rows of the rules that never call a replaced one, for the spliced `automaton`."""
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


def _joined(tables: list[Records]) -> Records:
    """A writable copy. numpy copies records field by field, which is many times slower."""
    return np.concatenate([table.view(np.int32) for table in tables]).view(tables[0].dtype)
