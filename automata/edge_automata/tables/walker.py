"""The content of a row: a walk of the trie, sorted into parts."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from edge_automata.automaton.plan import MANY
from edge_automata.automaton.scratch import call
from edge_automata.automaton.symbols import CALL
from edge_automata.kernels.jit import ChartFull
from edge_automata.kernels.trie import ROOT
from edge_automata.kernels.variant import vary
from edge_automata.kernels.walk import walk
from edge_automata.tables import layout
from edge_automata.tables.chart import grown, new_chart
from edge_automata.tables.layout import Automaton, Ints, Records, read_only
from edge_automata.tables.lexicon import Lexicon
from edge_automata.tables.parts import Part, sorted_parts, whole_of

_SHARED_RULE_STATES = 64
_SHARED_BYTES = 16 << 20
_PART_BYTES = 200
_WIDE = 24
"""A range of this many bytes is a sign of a dense row."""
_ROOT_NODES = read_only(np.array([ROOT], np.int32))


class Row(NamedTuple):
    parts: list[Part]
    whole: bytes  # for `layout.WHOLE`, or empty
    visited_tokens: int


class _SharedRows(dict[tuple[bytes, int], Row]):
    """The rows of small rules that call nothing, such as JSON's string, by the rule's shape."""

    byte_size = 0

    def keep(self, shape: bytes, state: int, row: Row) -> None:
        size = len(shape) + sum(_PART_BYTES + len(part.numbers) for part in row.parts)
        if self.byte_size + size > _SHARED_BYTES:
            self.clear()
            self.byte_size = 0
        self[shape, state] = row
        self.byte_size += size


_SHARED: WeakKeyDictionary[Lexicon, _SharedRows] = WeakKeyDictionary()


class Walker:
    def __init__(self, automaton: Automaton, lexicon: Lexicon) -> None:
        self._automaton, self._lexicon = automaton, lexicon
        self._chart = new_chart(0)
        self._finds = np.empty(lexicon.size + lexicon.size // 8, layout.FIND)
        self._shapes: dict[int, bytes] = {}
        self._shared = _SHARED.setdefault(lexicon, _SharedRows())
        self._models: dict[int, tuple[Records, Ints]] = {}

    def row(self, state: int, nodes: Ints) -> Row:
        """What `state` allows below the trie's `nodes`."""
        rule = self._automaton.states.item(state)[0]
        first, words = self._automaton.rules.item(rule)[0], self._lexicon.mask_words
        if nodes[0] != ROOT:
            finds = self._run(walk, state, read_only(nodes))
            return Row(sorted_parts(finds, words, first), b"", len(finds))
        shape = self._shape(rule)
        if row := self._shared.get((shape, state - first)):
            return row
        if (model := self._model_for(state)) != state:
            return self._variant(state, model, first)
        finds = self._run(walk, state, _ROOT_NODES)
        parts = sorted_parts(finds, words, first)
        if any(part.doubtful for part in parts) and self._is_unguarded(rule):
            parts = [it._replace(doubtful=it.doubtful * layout.AFTER_WORDS) for it in parts]
        row = Row(parts, whole_of(parts, words) if len(finds) > words else b"", len(finds))
        if shape:
            self._shared.keep(shape, state - first, row)
        return row

    def _is_unguarded(self, rule: int) -> bool:
        """A walk applies every guard on words but those of the rule that it starts in."""
        own = self._automaton.rules[rule]
        quotas = self._automaton.states["quota"][own["start"] :][: own["size"]]
        return not own["distinct"] and quotas.min() == MANY

    def _model_for(self, state: int) -> int:
        """The state in which its widest range of bytes loops, if `vary` can use it; else itself."""
        rules, states, edges, _ = self._automaton
        rule, start, calls, end, final, quota = states.item(state)
        if end - start < 2 or calls < end or quota < MANY:
            return state
        low, high, model, _ = max(edges[start:end].tolist(), key=lambda edge: edge[1] - edge[0])
        if high - low < _WIDE or rules["counted"][rule]:
            return state
        _, start, calls, end, *guards = states.item(model)
        loops = any(it[0] <= low <= it[1] and it[2] == model for it in edges[start:end].tolist())
        return int(model) if loops and calls == end and guards == [final, quota] else state

    def _variant(self, state: int, model: int, first: int) -> Row:
        words, visited = self._lexicon.mask_words, 0
        if model not in self._models:
            finds = self._run(walk, model, _ROOT_NODES)
            is_plain = (finds["kind"] == layout.SPARSE) & (finds["doubtful"] == 0)
            bits = np.zeros(32 * words, np.bool_)
            bits[finds["number"][is_plain]] = True
            mask = np.packbits(bits, bitorder="little").view(np.int32)
            self._models[model], visited = (finds[~is_plain], mask), len(finds)
        inherited, mask = self._models[model]
        mask = mask.copy()
        finds = self._run(vary, (state, model), inherited, mask)
        plain = Part(layout.DENSE, 0, 0, None, mask.tobytes())
        return Row([plain, *sorted_parts(finds, words, first)], b"", visited + words)

    def _shape(self, rule: int) -> bytes:
        """All that a walk reads of a rule, wherever it lies. Empty for one that is not shared."""
        if rule not in self._shapes:
            own = self._automaton.rules[rule]
            self._shapes[rule] = b""
            if own["size"] <= _SHARED_RULE_STATES and not own["distinct"]:
                states = self._automaton.states[own["start"] :][: own["size"]]
                edges = self._automaton.edges[states["edges"][0] : states["end"][-1]].copy()
                edges["target"] -= own["start"]
                if not np.any(edges["low"] >= CALL):
                    head = np.array([own["size"], own["counted"]])
                    degrees = states["end"] - states["edges"]
                    columns = (head, degrees, states["final"], states["quota"], edges)
                    self._shapes[rule] = b"".join(column.tobytes() for column in columns)
        return self._shapes[rule]

    def _run(self, kernel: Callable[..., int], *args: Any) -> Records:
        """Its finds, which last until the next run."""
        trie = self._lexicon.trie
        while True:
            try:
                size = call(kernel, self._automaton, self._chart, trie, *args, self._finds)
            except ChartFull as full:
                self._chart = grown(self._chart, *full.args)
                continue
            if size <= len(self._finds):
                return self._finds[:size]
            self._finds = np.empty(size, layout.FIND)
