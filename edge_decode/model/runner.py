"""Runs the model on whole sequences, and computes only the tokens that no cache holds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from time import perf_counter
from typing import NamedTuple

from edge_automata.runtime import allowing_forks, delaying_forks, repair_after_forks
from edge_decode.cancellation import Interrupt, Interrupted
from edge_decode.errors import DeviceError, NonFiniteLogits
from edge_decode.model.backends import Logits
from edge_decode.model.costs import ForwardCosts
from edge_decode.model.prefix_cache import KVSpan, PrefixCache, StoredPrefix, common_prefix_length
from edge_decode.model.session import Halted, Session
from edge_decode.model.stats import StatsTracker

_MAX_DISCARDED_TOKENS = 96
"""A suffix of up to this many tokens, and at most half of its sequence, is probably one question
and its answer. No other request will share it, so it is left out of the prefix cache."""
_SHORT_PASS_TOKENS = 16
"""A forward pass of up to this many tokens is too quick to be worth a search of the prefix cache,
or a halt at the deadline."""
_MAX_UNCANCELLABLE_TOKENS = 64
"""A forward pass of up to this many tokens is not halted for a cancellation, which is less urgent
than a deadline. The thread that would watch for one takes CPU time from the model."""


class ForwardInput(NamedTuple):
    """One sequence's part in a forward pass."""

    tokens: list[int]
    """The whole sequence, from the start of the prompt. Tokens in the KV cache are not run."""
    positions: list[int]
    """The ascending indices of the tokens after which logits are wanted."""
    tracker: StatsTracker


class ModelRunner:
    """Shares one session, and its prefix cache, among requests that take turns at it."""

    def __init__(self, session: Session, stored: Iterable[StoredPrefix] = ()) -> None:
        self.session = session
        self.costs = ForwardCosts()
        self._lock = RLock()
        self._prefixes = PrefixCache(session, stored) if session.can_save else None
        self._tokens: list[int] = []  # the session's KV cache starts with these
        repair_after_forks(self)

    def after_fork(self) -> None:
        """Resets the lock and the KV cache. The thread that was using them is not in the child."""
        self._lock = RLock()
        self.clear_cache()

    @contextmanager
    def turn(self, tracker: StatsTracker) -> Iterator[None]:
        """Locks the model for one request. Hold it from `forward` until the logits have been used.

        Raises Interrupted if the request is stopped while it waits.
        """
        with tracker.interrupt.holding(self._lock), delaying_forks():
            start = perf_counter()
            try:
                yield
            except NonFiniteLogits:
                raise DeviceError(
                    f"the model gave NaN or infinite logits on device {self.session.device}. "
                    "Export it again, at a higher precision"
                ) from None
            finally:
                tracker.turn_seconds += perf_counter() - start

    def forward_batch(self, batch: Iterable[ForwardInput]) -> Iterator[Logits]:
        """Yields the logits of each input, which are valid until the next are asked for.

        The session holds one sequence, so the inputs run one after another.
        """
        return map(self.forward, batch)

    def forward(self, given: ForwardInput) -> Logits:
        """Returns a row of logits for each position, in a reused buffer. Raises Interrupted."""
        tokens, tracker = given.tokens, given.tracker
        with allowing_forks():
            tracker.interrupt.check()
        start = perf_counter()
        cached = self._reuse_prefix(tokens[: given.positions[0]])
        positions = [position - cached for position in given.positions]
        try:
            logits = self._run_interruptibly(tokens[cached:], positions, tracker.interrupt)
        finally:
            self._tokens = tokens[: self.session.length]
        seconds = perf_counter() - start
        if not tracker.passes:
            tracker.cached_tokens = cached
        tracker.passes.append(seconds)
        self.costs.record(len(tokens) - cached, seconds)
        return logits

    def save(self, start: int) -> tuple[KVSpan, ...]:
        """Copies the KV cache from `start` on. Returns () if the backend's cannot be copied."""
        session = self.session
        if not session.can_save:
            return ()
        return (KVSpan(self._tokens.copy(), session.save(start, session.length)),)

    def restore(self, spans: Sequence[KVSpan]) -> None:
        """Puts consecutive spans back in the KV cache, which must hold all before the first."""
        if spans:
            shared = common_prefix_length(self._tokens, spans[-1].tokens)
            for span in spans:
                if len(span.tokens) > shared:
                    del self._tokens[span.start :]  # first, in case of a KeyboardInterrupt
                    self.session.restore(span.start, span.rows)
                    self._tokens = span.tokens.copy()

    def clear_cache(self) -> None:
        """Empties the KV cache, without adding its sequence to the prefix cache."""
        self._tokens = []

    def _reuse_prefix(self, tokens: list[int]) -> int:
        """Puts the longest cached prefix of `tokens` in the KV cache, and returns its length."""
        shared = common_prefix_length(self._tokens, tokens)
        if self._prefixes and len(self._tokens) - shared > min(_MAX_DISCARDED_TOKENS, shared):
            self._prefixes.keep(self._tokens)
        del self._tokens[shared:]
        self.session.trim(shared)
        if self._prefixes and len(tokens) - shared > _SHORT_PASS_TOKENS:
            self._prefixes.restore(tokens)
        return self.session.length

    def _run_interruptibly(
        self, tokens: list[int], positions: list[int], interrupt: Interrupt
    ) -> Logits:
        """Runs a forward pass. A long one is halted midway by a deadline or a cancellation."""
        session = self.session
        limit = _SHORT_PASS_TOKENS if interrupt.has_deadline else _MAX_UNCANCELLABLE_TOKENS
        if not (interrupt.is_armed and len(tokens) > limit):
            return session.forward(tokens, positions)
        try:
            with interrupt.watching(lambda: setattr(session, "halted", True)):
                return session.forward(tokens, positions)
        except Halted:
            raise Interrupted(interrupt.reason or "cancelled") from None
        finally:
            session.halted = False
