"""Runs several requests in one forward pass, on the backend that has a paged KV cache."""

import weakref
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from time import perf_counter
from typing import NamedTuple

import numpy as np

from edge_automata.runtime import allowing_forks
from edge_decode.cancellation import Interrupted
from edge_decode.model.backends import MAX_CHUNK_TOKENS, Logits
from edge_decode.model.cpu.backend import KernelBackend, Segment
from edge_decode.model.paged_prefix_cache import CachedSequence, PagedPrefixCache
from edge_decode.model.prefix_cache import (
    SHORT_PASS_TOKENS,
    KVSpan,
    StoredPrefix,
    common_prefix_length,
)
from edge_decode.model.runner import ForwardInput, ModelRunner, SerialRunner
from edge_decode.model.session import Session
from edge_decode.model.stats import StatsTracker


def make_runner(session: Session, stored: Iterable[StoredPrefix] = ()) -> ModelRunner:
    """Returns the runner for the session's backend. It takes the session's KV cache over."""
    if isinstance(session.backend, KernelBackend):
        session.trim(0)
        session.backend.kv_cache.trim(0)
        return BatchRunner(session, session.backend, stored)
    return SerialRunner(session, stored)


class _Part(NamedTuple):
    """What a pass does for one input: it extends the cached sequence up to `stop` tokens."""

    given: ForwardInput
    sequence: CachedSequence
    stop: int

    @property
    def is_whole(self) -> bool:
        return self.stop == len(self.given.tokens)


class BatchRunner(ModelRunner):
    max_batch = 8
    """With more, a pass is bound by arithmetic, and each request only waits longer."""

    def __init__(
        self, session: Session, backend: KernelBackend, stored: Iterable[StoredPrefix]
    ) -> None:
        self._backend = backend
        self._cache = PagedPrefixCache(backend.pool, session.context, stored)
        self._logits: Logits = np.zeros((1, session.width), np.float32)
        weakref.finalize(self, self._cache.clear).atexit = False  # the session may live on
        super().__init__(session)

    def forward(self, given: ForwardInput) -> Logits:
        self.session.check_tokens(given.tokens, 0)
        given.tracker.check_interrupt()
        sequence = self._cache.open(given.tokens[: given.positions[0]])
        self._cache.reserve(sequence, len(given.tokens))
        return self._run([_Part(given, sequence, len(given.tokens))], [given])[0]

    def forward_batch(
        self, batch: Sequence[ForwardInput], running: Sequence[StatsTracker]
    ) -> Sequence[Logits | None]:
        with allowing_forks():
            pass  # a fork that is waiting goes ahead here, where the caches are whole
        start = perf_counter()
        self._cache.keep_running(running)
        parts = self._plan(batch)
        counts = [part.stop - len(part.sequence.tokens) for part in parts]
        try:
            outputs = self._run(parts, batch)
        except Interrupted:
            return [None] * len(batch)
        seconds = perf_counter() - start
        for part, count in zip(parts, counts, strict=True):
            tracker = part.given.tracker
            tracker.others_seconds += seconds * (1 - count / sum(counts))
            tracker.turn_seconds += 0 if tracker.turn_start else seconds
        pairs = zip(parts, outputs, strict=True)
        logits = {part.given.tracker: rows for part, rows in pairs if part.is_whole}
        return [logits.get(given.tracker) for given in batch]

    def save(self, start: int) -> tuple[KVSpan, ...]:
        latest = self._cache.latest
        return (KVSpan(latest.tokens.copy(), latest.table.read(start, len(latest.tokens))),)

    def restore(self, spans: Sequence[KVSpan]) -> None:
        if spans:
            self._cache.write(self._cache.open(spans[-1].tokens), spans)

    def clear_cache(self) -> None:
        self._cache.clear()

    def _plan(self, batch: Sequence[ForwardInput]) -> list[_Part]:
        """Chooses each input's tokens. A long prefill is cut, so that it holds nobody up."""
        parts: list[_Part] = []
        budget = MAX_CHUNK_TOKENS
        for index, given in enumerate(batch):
            known = given.tokens[: given.positions[0]]
            sequence = self._cache.resume(given.tracker, known)
            past = len(sequence.tokens)
            if len(known) - past > SHORT_PASS_TOKENS and any(
                common_prefix_length(part.given.tokens, known) - past > SHORT_PASS_TOKENS
                for part in parts
            ):
                continue  # it will share the prefix that an earlier input is computing
            if self._cache.reserve(sequence, len(given.tokens)):
                share = max(budget // (len(batch) - index), SHORT_PASS_TOKENS)
                stop = len(given.tokens) if len(known) - past <= share else past + share
                parts.append(_Part(given, sequence, stop))
                budget -= stop - past
        return parts

    def _run(self, parts: Sequence[_Part], waiting: Sequence[ForwardInput]) -> list[Logits]:
        """Runs the pass, and returns each part's logits. Raises Interrupted for any `waiting`."""
        start, segments = perf_counter(), []
        for given, sequence, stop in parts:
            past = len(sequence.tokens)
            positions = [position - past for position in given.positions if position < stop]
            segments.append(Segment(sequence.table, given.tokens[past:stop], past, positions))
        ends = [0, *accumulate(len(segment.positions) for segment in segments)]
        if ends[-1] > len(self._logits):
            self._logits = np.zeros((ends[-1], self.session.width), np.float32)

        def run() -> None:
            with self.session.explaining_failures():
                self._backend.forward_batch(segments, self._logits)

        count = sum(len(segment.tokens) for segment in segments)
        self._run_interruptibly(run, count, [given.tracker.interrupt for given in waiting])
        for part, segment in zip(parts, segments, strict=True):
            part.sequence.tokens += segment.tokens
            part.given.tracker.add_pass(perf_counter() - start, segment.past, part.is_whole)
        return [self._logits[first:last] for first, last in pairwise(ends)]
