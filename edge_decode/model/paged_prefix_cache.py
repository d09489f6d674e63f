"""The sequences in the paged KV cache: those of running requests, and idle ones kept for reuse.

A new sequence starts as a fork of the one with which it has the longest prefix in common, so that
prefix is stored once. When blocks run out, the least recently used idle sequence goes first.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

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
    def __init__(self, pool: BlockPool, stored: Iterable[StoredPrefix]) -> None:
        self._pool = pool
        self._stored = list(stored)
        self._idle: list[CachedSequence] = []  # the least recently used first
        self._running: dict[StatsTracker, CachedSequence] = {}  # the oldest first

    @property
    def latest(self) -> CachedSequence:
        """The sequence of the latest `open`."""
        return self._idle[-1]

    def open(self, tokens: list[int]) -> CachedSequence:
        """Returns a new idle sequence, which has the longest cached prefix of `tokens`."""
        matches = {
            each: common_prefix_length(each.tokens, tokens)
            for each in (*self._running.values(), *self._idle)
        }
        best = max(matches, key=matches.__getitem__, default=None)
        table = best.table.fork() if best else BlockTable(self._pool)
        sequence = CachedSequence(tokens[: matches[best]] if best else [], table)
        table.trim(len(sequence.tokens))
        for each in self._idle.copy():
            if not is_worth_keeping(len(each.tokens), matches[each]):
                self._drop(each)
        self._idle.append(sequence)
        if stored := read_best_stored(self._stored, tokens, len(sequence.tokens)):
            sequence.trim(0)
            self.write(sequence, [stored])
            sequence.trim(common_prefix_length(stored.tokens, tokens))
        return sequence

    def resume(self, request: StatsTracker, tokens: list[int]) -> CachedSequence:
        """Returns a running request's sequence, trimmed to a prefix of `tokens`."""
        if own := self._running.get(request):
            own.trim(common_prefix_length(own.tokens, tokens))
            if len(tokens) - len(own.tokens) <= SHORT_PASS_TOKENS:
                return own
        self.open(tokens)
        self._running[request] = self._idle.pop()
        if own:
            own.trim(0)
        return self._running[request]

    def keep_running(self, requests: Collection[StatsTracker]) -> None:
        """Makes the sequences of all other requests idle."""
        ended = [request for request in self._running if request not in requests]
        self._idle += map(self._running.pop, ended)

    def reserve(
        self, sequence: CachedSequence, length: int, spare: Collection[StatsTracker] = ()
    ) -> bool:
        """Gives a sequence blocks for `length` tokens, and returns whether there was room.

        It evicts idle sequences, and then running ones, youngest first, other than `spare` ones.
        """
        sequence.table.trim(len(sequence.tokens))
        needed = count_blocks(length) - len(sequence.table.blocks) + 1  # one may be copied
        running = [each for request, each in self._running.items() if request not in spare]
        for victim in (*self._idle, *reversed(running)):
            if self._pool.free_blocks >= needed:
                break
            if victim is not sequence:
                self._drop(victim)
        if has_room := self._pool.free_blocks >= needed:
            sequence.table.reserve(len(sequence.tokens), length)
        return has_room

    def write(self, sequence: CachedSequence, spans: Sequence[KVSpan]) -> None:
        """Extends a sequence with consecutive spans, as far as they follow on from it."""
        self.reserve(sequence, len(spans[-1].tokens))
        for span in spans:
            if span.start <= (past := len(sequence.tokens)) < len(span.tokens):
                sequence.table.write(past, span.rows[..., past - span.start :, :])
                sequence.tokens += span.tokens[past:]

    def clear(self) -> None:
        self.keep_running(())
        for sequence in self._idle.copy():
            self._drop(sequence)

    def _drop(self, sequence: CachedSequence) -> None:
        """Frees a sequence's blocks. A running request then computes them again."""
        sequence.trim(0)
        if sequence in self._idle:
            self._idle.remove(sequence)
