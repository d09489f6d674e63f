"""Computes one entry of the token mask cache, which is a *row* (see `kernels.layout.Rows`).

It walks the token trie from one DFA state, and groups the tokens that it finds by their effect.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from edge_automata.fsm.dfa import CALL
from edge_automata.fsm.plan import MANY
from edge_automata.jit import interner
from edge_automata.jit.arrays import (
    Ints,
    Records,
    Workspace,
    WorkspaceFull,
    allocate_workspace,
    read_only,
)
from edge_automata.jit.dispatch import call_kernel, kernel
from edge_automata.kernels import layout
from edge_automata.kernels.bitmask import allow
from edge_automata.kernels.chart import ChartFull, allocate_chart, grow_chart
from edge_automata.kernels.layout import DENSE, DONE, EXITS, PART, SPARSE, Automaton
from edge_automata.kernels.trie import ROOT
from edge_automata.kernels.walk import derive_row, walk
from edge_automata.tables.token_index import TokenIndex

_MAX_SHARED_RULE_STATES = 64
_MAX_SHARED_BYTES = 16 << 20
_PART_BYTES = 200
_MIN_WIDE_RANGE = 24
"""An edge that spans this many bytes suggests that the state allows most tokens."""
_ROOT_NODES = read_only(np.array([ROOT], np.int32))

_INITIAL_CAPACITY = 1_024


class RowPart(NamedTuple):
    """A `layout.PART` with its contents, independent of where its rule lies in the tables."""

    kind: int
    uncertain: int
    ticks: int
    state: int | None  # counted from the start of its rule; None in a rule without ticks
    numbers: bytes  # int32 token ids, mask words or trie nodes, depending on `kind`


class ComputedRow(NamedTuple):
    parts: list[RowPart]
    union: bytes  # for `layout.UNION_ROW`, or empty
    visited_tokens: int


class _SharedRows(dict[tuple[bytes, int], ComputedRow]):
    """Caches rows of small rules without calls, such as JSON's string, across grammars."""

    byte_size = 0

    def add(self, rule_key: bytes, state: int, row: ComputedRow) -> None:
        size = len(rule_key) + sum(_PART_BYTES + len(part.numbers) for part in row.parts)
        if self.byte_size + size > _MAX_SHARED_BYTES:
            self.clear()
            self.byte_size = 0
        self[rule_key, state] = row
        self.byte_size += size


_SHARED: WeakKeyDictionary[TokenIndex, _SharedRows] = WeakKeyDictionary()


class RowWalker:
    """Computes rows for one automaton, reusing earlier walks where it can."""

    def __init__(self, automaton: Automaton, token_index: TokenIndex) -> None:
        self._automaton, self._token_index = automaton, token_index
        self._chart = allocate_chart(0)
        self._hits = np.empty(token_index.size + token_index.size // 8, layout.HIT)
        self._rule_keys: dict[int, bytes] = {}
        self._shared = _SHARED.setdefault(token_index, _SharedRows())
        self._base_rows: dict[int, tuple[Records, Ints]] = {}

    def compute_row(self, state: int, nodes: Ints) -> ComputedRow:
        """Returns what `state` allows below the trie's `nodes`."""
        rule = self._automaton.states.item(state)[0]
        first, words = self._automaton.rules.item(rule)[0], self._token_index.mask_words
        if nodes[0] != ROOT:
            hits = self._run(walk, state, read_only(nodes))
            return ComputedRow(_group_hits(hits, words, first), b"", len(hits))
        rule_key = self._get_rule_key(rule)
        if row := self._shared.get((rule_key, state - first)):
            return row
        if (base := self._find_base_state(state)) != state:
            return self._derive_row(state, base, first)
        hits = self._run(walk, state, _ROOT_NODES)
        parts = _group_hits(hits, words, first)
        if any(part.uncertain for part in parts) and self._is_unguarded(rule):
            parts = [
                item._replace(uncertain=item.uncertain * layout.RECHECK_IF_SEEN) for item in parts
            ]
        row = ComputedRow(
            parts, _unite_parts(parts, words) if len(hits) > words else b"", len(hits)
        )
        if rule_key:
            self._shared.add(rule_key, state - first, row)
        return row

    def _is_unguarded(self, rule: int) -> bool:
        """Whether the rule has no guard on distinct texts. Walks apply only callees' guards."""
        entry = self._automaton.rules[rule]
        quotas = self._automaton.states["quota"][entry["start"] :][: entry["size"]]
        return not entry["distinct"] and quotas.min() == MANY

    def _find_base_state(self, state: int) -> int:
        """Returns a base state for `derive_row`, or `state` itself if there is none.

        The base is the target of the state's widest byte range, if it loops on that range.
        """
        rules, states, edges, _ = self._automaton
        rule, start, calls, end, final, quota = states.item(state)
        if end - start < 2 or calls < end or quota < MANY:
            return state
        low, high, base, _ = max(edges[start:end].tolist(), key=lambda edge: edge[1] - edge[0])
        if high - low < _MIN_WIDE_RANGE or rules["counted"][rule]:
            return state
        _, start, calls, end, *guards = states.item(base)
        loops = any(
            item[0] <= low <= item[1] and item[2] == base for item in edges[start:end].tolist()
        )
        return int(base) if loops and calls == end and guards == [final, quota] else state

    def _derive_row(self, state: int, base: int, first: int) -> ComputedRow:
        words, visited = self._token_index.mask_words, 0
        if base not in self._base_rows:
            hits = self._run(walk, base, _ROOT_NODES)
            is_plain = (hits["kind"] == layout.SPARSE) & (hits["uncertain"] == 0)
            bits = np.zeros(32 * words, np.bool_)
            bits[hits["number"][is_plain]] = True
            mask = np.packbits(bits, bitorder="little").view(np.int32)
            self._base_rows[base], visited = (hits[~is_plain], mask), len(hits)
        inherited, mask = self._base_rows[base]
        mask = mask.copy()
        hits = self._run(derive_row, (state, base), inherited, mask)
        plain = RowPart(layout.DENSE, 0, 0, None, mask.tobytes())
        return ComputedRow([plain, *_group_hits(hits, words, first)], b"", visited + words)

    def _get_rule_key(self, rule: int) -> bytes:
        """Returns the rule's key in `_SharedRows`, or nothing if its rows are not shared.

        The key holds everything that a walk reads of the rule.
        """
        if rule not in self._rule_keys:
            entry = self._automaton.rules[rule]
            self._rule_keys[rule] = b""
            if entry["size"] <= _MAX_SHARED_RULE_STATES and not entry["distinct"]:
                states = self._automaton.states[entry["start"] :][: entry["size"]]
                edges = self._automaton.edges[states["edges"][0] : states["end"][-1]].copy()
                edges["target"] -= entry["start"]
                if not np.any(edges["low"] >= CALL):
                    head = np.array([entry["size"], entry["counted"]])
                    degrees = states["end"] - states["edges"]
                    columns = (head, degrees, states["final"], states["quota"], edges)
                    self._rule_keys[rule] = b"".join(column.tobytes() for column in columns)
        return self._rule_keys[rule]

    def _run(self, kernel: Callable[..., int], *args: Any) -> Records:
        """Runs a walk, growing its buffers as needed. The hits are valid until the next run."""
        trie = self._token_index.trie
        while True:
            try:
                size = call_kernel(kernel, self._automaton, self._chart, trie, *args, self._hits)
            except ChartFull as full:
                self._chart = grow_chart(self._chart, *full.args)
                continue
            if size <= len(self._hits):
                return self._hits[:size]
            self._hits = np.empty(size, layout.HIT)


def _group_hits(hits: Records, words: int, first_state: int) -> list[RowPart]:
    """Groups hits with the same effect into parts. `words` is the length of a mask."""
    capacity, pool = _INITIAL_CAPACITY, np.empty(3 * len(hits), np.int32)
    while True:
        records = np.empty(capacity, PART)
        try:
            count = call_kernel(
                _fill_parts,
                hits,
                words,
                records,
                pool,
                allocate_workspace(interner.BUFFER_COUNT, capacity),
            )
            break
        except WorkspaceFull:
            capacity *= 4
    parts = []
    for kind, uncertain, ticks, state, start, stop in records[:count].tolist():
        numbers = pool[start:stop]
        if kind == EXITS:  # sorted, so that equal sets of nodes share their rows
            numbers = np.array(sorted(set(numbers.tolist())), np.int32)
        local = None if state == DONE else state - first_state
        parts.append(RowPart(kind, uncertain, ticks, local, numbers.tobytes()))
    return parts


def _unite_parts(parts: list[RowPart], words: int) -> bytes:
    """Returns the mask for `layout.UNION_ROW`, or nothing if it would be wrong or save no time."""
    if sum(part.kind == DENSE for part in parts) < 2 or any(part.uncertain for part in parts):
        return b""
    counts = np.zeros(32 * words, np.int32)
    for part in parts:
        if part.kind == DENSE:
            counts += np.unpackbits(np.frombuffer(part.numbers, np.uint8), bitorder="little")
        elif part.kind == SPARSE:
            counts[np.frombuffer(part.numbers, np.int32)] += 1
    return np.packbits(counts, bitorder="little").tobytes() if counts.max() == 1 else b""


@kernel
def _fill_parts(hits: Records, words: int, parts: Records, pool: Ints, workspace: Workspace) -> int:
    """Fills `parts` and `pool` by a counting sort, and returns the number of parts.

    The last third of `pool` is scratch, for the part of each hit.
    """
    groups = pool[2 * len(hits) :]
    interner.clear(workspace)
    group, last = 0, -1
    for index in range(len(hits)):
        hit = hits[index]
        key = hit.kind << 60 | hit.uncertain << 59 | hit.ticks << 31 | hit.state
        if key != last:
            new, last = interner.count(workspace), key
            interner.append(workspace, key)
            group = interner.intern(workspace)
            if group == new:
                part = parts[group]
                part.kind, part.uncertain, part.ticks = hit.kind, hit.uncertain, hit.ticks
                part.state, part.stop = hit.state, 0
        parts[group].stop += 1
        groups[index] = group
    top = 0
    for part in parts[: interner.count(workspace)]:
        size = part.stop
        part.start = part.stop = top
        if part.kind == SPARSE and 2 * size > words:
            part.kind, part.stop, size = DENSE, top + words, words
            pool[top : top + words] = 0
        top += size
    for index in range(len(hits)):
        part = parts[groups[index]]
        if part.kind == DENSE:
            allow(pool, 32 * part.start + hits[index].number)
        else:
            pool[part.stop] = hits[index].number
            part.stop += 1
    return interner.count(workspace)
