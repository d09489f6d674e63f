"""The sequences in the paged KV cache: those of running requests, and idle ones kept for reuse.

A new sequence starts as a fork of the one with which it has the longest prefix in common, so that
prefix is stored once. Idle sequences hold at most one context, and the least recently used
goes first.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from edge_decode.model.cpu.kv_blocks import BlockPool, BlockTable, count_blocks
from edge_decode.model.prefix_cache import (
    SHORT_PASS_TOKENS,
    KVSpan,
    StoredPrefix,
    common_prefix_length,
    is_worth_keeping,
    read_best_stored,
)
from edge_decode.model.stats import StatsTracker


@dataclass(eq=False)
class CachedSequence:
    tokens: list[int]
    table: BlockTable
    """Holds the KV cache of `tokens`, and perhaps blocks that are reserved for more."""

    def trim(self, length: int) -> None:
        del self.tokens[length:]
        self.table.trim(length)


class PagedPrefixCache:
    def __init__(self, pool: BlockPool, context: int, stored: Iterable[StoredPrefix]) -> None:
        self._pool = pool
        self._limit = count_blocks(context)  # for idle sequences, so that memory stays low
        self._stored = list(stored)
        self._idle: list[CachedSequence] = []  # the least recently used first
        self._running: dict[StatsTracker, CachedSequence] = {}  # the oldest first

    @property
    def latest(self) -> CachedSequence:
        """The sequence of the latest `open`."""
        return self._idle[-1]

    def open(self, tokens: list[int]) -> CachedSequence:
        """Returns a new idle sequence, which has the longest cached prefix of `tokens`."""
        self._idle.append(sequence := self._fork_longest(tokens))
        self._add_stored(sequence, tokens)
        return sequence

    def resume(self, request: StatsTracker, tokens: list[int]) -> CachedSequence:
        """Returns a running request's sequence, with a prefix of `tokens`."""
        own = self._running[request]
        own.trim(common_prefix_length(own.tokens, tokens))
        if own.tokens and len(tokens) - len(own.tokens) <= SHORT_PASS_TOKENS:
            return own
        self._running[request] = sequence = self._fork_longest(tokens)
        own.trim(0)
        self._add_stored(sequence, tokens)
        return sequence

    def keep_running(self, requests: Sequence[StatsTracker]) -> None:
        """Names the running requests, the oldest first. The sequences of others become idle."""
        earlier, self._running = self._running, {}
        for request in requests:
            own = earlier.pop(request, None)
            self._running[request] = own or CachedSequence([], BlockTable(self._pool))
        self._idle += (sequence for sequence in earlier.values() if sequence.table.blocks)

    def reserve(self, sequence: CachedSequence, length: int) -> bool:
        """Gives a sequence blocks for `length` tokens, and returns whether there was room.

        It evicts idle sequences, and then running ones that are younger, the youngest first. So the
        oldest always has room, and none that is in a pass already loses its blocks.
        """
        sequence.table.trim(len(sequence.tokens))
        needed = count_blocks(length) - len(sequence.table.blocks) + 1  # one may be copied
        younger = takewhile(lambda it: it is not sequence, reversed(self._running.values()))
        for victim in (*self._idle, *younger):
            if self._pool.free_blocks >= needed:
                break
            if victim is not sequence:
                self._drop(victim)
        if has_room := self._pool.free_blocks >= needed:
            sequence.table.reserve(len(sequence.tokens), length)
        return has_room

    def write(self, sequence: CachedSequence, spans: Sequence[KVSpan]) -> None:
        """Extends a sequence with consecutive spans that follow on from it, if there is room."""
        for span in spans:
            past, length = len(sequence.tokens), len(span.tokens)
            if span.start <= past < length and self.reserve(sequence, length):
                sequence.table.write(past, span.rows[..., past - span.start :, :])
                sequence.tokens += span.tokens[past:]

    def clear(self) -> None:
        self.keep_running(())
        for sequence in self._idle.copy():
            self._drop(sequence)

    def _fork_longest(self, tokens: list[int]) -> CachedSequence:
        """Forks the longest cached prefix, and drops idle sequences, if replaced or too many."""
        matches = {
            each: common_prefix_length(each.tokens, tokens)
            for each in (*self._running.values(), *self._idle)
        }
        sequence = CachedSequence([], BlockTable(self._pool))
        if best := max(matches, key=matches.__getitem__, default=None):
            sequence = CachedSequence(best.tokens.copy(), best.table.fork())
            sequence.trim(matches[best])
        for each in self._idle.copy():
            if not is_worth_keeping(len(each.tokens), matches[each]):
                self._drop(each)
        in_use = {it for each in (sequence, *self._running.values()) for it in each.table.blocks}
        while len({it for each in self._idle for it in each.table.blocks} - in_use) > self._limit:
            self._drop(self._idle[0])
        return sequence

    def _add_stored(self, sequence: CachedSequence, tokens: list[int]) -> None:
        if not (self._stored and self.reserve(sequence, len(tokens))):
            return  # or the file would be read at each pass for which the request waits
        if stored := read_best_stored(self._stored, tokens, len(sequence.tokens)):
            shared = common_prefix_length(stored.tokens, tokens)
            self.write(sequence, [KVSpan(tokens[:shared], stored.rows[..., :shared, :])])

    def _drop(self, sequence: CachedSequence) -> None:
        """Frees a sequence's blocks. A running request then computes them again."""
        sequence.trim(0)
        if sequence in self._idle:
            self._idle.remove(sequence)
