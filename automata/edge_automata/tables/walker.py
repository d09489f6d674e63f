"""The content of a row: a walk of the trie, sorted into parts."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from edge_automata.automaton.symbols import CALL
from edge_automata.kernels.jit import ChartFull
from edge_automata.kernels.trie import ROOT
from edge_automata.kernels.walk import walk
from edge_automata.tables import layout
from edge_automata.tables.chart import grown, new_chart
from edge_automata.tables.layout import Automaton, Ints, Records, read_only
from edge_automata.tables.lexicon import Lexicon

_KEY_WEIGHTS = np.array([1 << 60, 1 << 59, 1 << 31, 1], np.int64)
"""Packs a find's kind, doubt, ticks and state into one number to sort by."""

_SHARED_RULE_STATES = 64
_SHARED_ROWS = 128


class Part(NamedTuple):
    kind: int
    doubtful: int
    ticks: int
    state: int | None  # counted from the start of its rule; None in a rule without ticks
    numbers: Ints


class Row(NamedTuple):
    parts: list[Part]
    visited_tokens: int


_SHARED: WeakKeyDictionary[Lexicon, dict[tuple[bytes, int], Row]] = WeakKeyDictionary()
"""The costly rows of small rules that call nothing, such as JSON's string, by the rule's shape."""


class Walker:
    def __init__(self, automaton: Automaton, lexicon: Lexicon) -> None:
        self._automaton, self._lexicon = automaton, lexicon
        self._chart = new_chart(0)
        self._finds = np.empty(2 * lexicon.size, layout.FIND)
        self._shapes: dict[int, bytes] = {}
        self._shared = _SHARED.setdefault(lexicon, {})

    def row(self, state: int, nodes: Ints) -> Row:
        """What `state` allows below the trie's `nodes`."""
        rule = int(self._automaton.states["rule"][state])
        first = int(self._automaton.rules["start"][rule])
        shape = self._shape(rule) if nodes[0] == ROOT else b""
        if row := self._shared.get((shape, state - first)):
            return row
        finds = self._walk(state, read_only(nodes))
        row = Row(list(self._parts(finds, first)), len(finds))
        if shape and len(finds) > self._lexicon.mask_words:
            if len(self._shared) >= _SHARED_ROWS:
                self._shared.clear()
            self._shared[shape, state - first] = row
        return row

    def _shape(self, rule: int) -> bytes:
        """All that a walk reads of a rule, wherever it lies. Empty for one that is not shared."""
        if rule not in self._shapes:
            own = self._automaton.rules[rule]
            self._shapes[rule] = b""
            if own["size"] <= _SHARED_RULE_STATES:
                states = self._automaton.states[own["start"] :][: own["size"]]
                edges = self._automaton.edges[states["edges"][0] : states["end"][-1]].copy()
                edges["target"] -= own["start"]
                if not np.any(edges["low"] >= CALL):
                    head = np.array([own["size"], own["counted"], own["distinct"]])
                    degrees = states["end"] - states["edges"]
                    columns = (head, degrees, states["final"], states["quota"], edges)
                    self._shapes[rule] = b"".join(column.tobytes() for column in columns)
        return self._shapes[rule]

    def _walk(self, state: int, nodes: Ints) -> Records:
        trie = self._lexicon.trie
        while True:
            try:
                size = walk(self._automaton, self._chart, trie, state, nodes, self._finds)
            except ChartFull as full:
                self._chart = grown(self._chart, *full.args)
                continue
            if size <= len(self._finds):
                return self._finds[:size]
            self._finds = np.empty(size, layout.FIND)

    def _parts(self, finds: Records, first_state: int) -> Iterator[Part]:
        if not len(finds):
            return
        fields = finds.view(np.int32).reshape(len(finds), -1)
        keys = fields[:, :-1] @ _KEY_WEIGHTS
        order = keys.argsort(kind="stable")
        keys, sorted_numbers = keys[order], fields[:, -1][order]
        cuts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(keys)]):
            kind, doubtful, ticks, state, _ = finds[order[start]].item()
            numbers = sorted_numbers[start:stop]
            if kind == layout.SPARSE and 2 * len(numbers) > self._lexicon.mask_words:
                bits = np.zeros(32 * self._lexicon.mask_words, np.bool_)
                bits[numbers] = True
                kind, numbers = layout.DENSE, np.packbits(bits, bitorder="little").view(np.int32)
            else:
                numbers = np.array(sorted(set(numbers.tolist())), np.int32)
            local = None if state == layout.DONE else state - first_state
            yield Part(kind, doubtful, ticks, local, numbers)
