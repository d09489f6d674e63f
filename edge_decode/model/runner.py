"""Runs the model on whole sequences, and computes only the tokens that no cache holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import NamedTuple, TypeVar

from edge_automata.runtime import delaying_forks, repair_after_forks
from edge_decode.cancellation import Interrupt, Interrupted, watch_interrupts
from edge_decode.errors import DeviceError, NonFiniteLogits
from edge_decode.model.backends import Logits
from edge_decode.model.prefix_cache import (
    SHORT_PASS_TOKENS,
    KVSpan,
    PrefixCache,
    StoredPrefix,
    common_prefix_length,
    is_worth_keeping,
)
from edge_decode.model.session import Halted, Session
from edge_decode.model.stats import StatsTracker
from edge_decode.model.turns import TurnLock

_Returned = TypeVar("_Returned")

_MAX_UNCANCELLABLE_TOKENS = 64
"""A forward pass of up to this many tokens is not halted for a cancellation, which is less urgent
than a deadline. The thread that would watch for one takes CPU time from the model."""
_CPU_TOKEN_COST, _GPU_TOKEN_COST = 0.1, 0.02


class ForwardInput(NamedTuple):
    """One sequence's part in a forward pass."""

    tokens: list[int]
    """The whole sequence, from the start of the prompt. Tokens in the KV cache are not run."""
    positions: list[int]
    """The ascending indices of the tokens after which logits are wanted."""
    tracker: StatsTracker


class ModelRunner(ABC):
    """Shares one model, and its caches, among threads that take turns at it."""

    max_batch = 1
    """The most requests that one forward pass can take."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.token_cost = _CPU_TOKEN_COST if session.device == "cpu" else _GPU_TOKEN_COST
        """What one more token adds to a pass, as a share of a pass. It sizes drafts, and is not
        measured, so that the same requests are always cut into the same passes."""
        self._lock = TurnLock()
        repair_after_forks(self)

    def after_fork(self) -> None:
        """Resets the lock. The thread that was holding it is not in the child."""
        self._lock = TurnLock()

    @contextmanager
    def lock(self, interrupt: Interrupt) -> Iterator[None]:
        """Locks the model. Hold it from `forward` until the logits have been used.

        Raises Interrupted if the request is stopped while it waits.
        """
        with self._lock.hold(interrupt), delaying_forks():
            yield

    @contextmanager
    def working_for(self, tracker: StatsTracker) -> Iterator[None]:
        """Counts the block's time towards a request, and explains logits that are not finite."""
        outer_start = tracker.turn_start  # a block within another is counted by that one
        tracker.turn_start = start = outer_start or perf_counter()
        try:
            yield
        except NonFiniteLogits:
            raise DeviceError(
                f"the model gave NaN or infinite logits on device {self.session.device}. "
                "Export it again, at a higher precision"
            ) from None
        finally:
            if not outer_start:
                tracker.turn_start = None
                tracker.turn_seconds += perf_counter() - start

    @contextmanager
    def turn(self, tracker: StatsTracker) -> Iterator[None]:
        """Locks the model, and works for one request."""
        with self.lock(tracker.interrupt), self.working_for(tracker):
            yield

    @abstractmethod
    def forward(self, given: ForwardInput) -> Logits:
        """Returns a row of logits for each position, in a reused buffer. Raises Interrupted."""

    @abstractmethod
    def forward_batch(
        self, batch: Sequence[ForwardInput], running: Sequence[StatsTracker]
    ) -> Sequence[Logits | None]:
        """Runs one pass for up to `max_batch` requests, oldest first, and returns their logits.

        An input that gets None must be given again: its prefill goes on, it waits for room, or the
        pass was halted. `running` lists, oldest first, those and others whose KV cache should stay.
        """

    @abstractmethod
    def save(self, start: int) -> tuple[KVSpan, ...]:
        """Copies the KV cache of the latest `forward`, from `start` on. Returns () if it cannot."""

    @abstractmethod
    def restore(self, spans: Sequence[KVSpan]) -> None:
        """Puts consecutive spans back in the KV cache, which must hold all before the first."""

    @abstractmethod
    def clear_cache(self) -> None:
        """Makes the next request compute its whole prompt, unless the bundle stores a prefix."""

    def _run_interruptibly(
        self, run: Callable[[], _Returned], tokens: int, interrupts: Sequence[Interrupt]
    ) -> _Returned:
        """Runs a forward pass. A long one is halted midway by a deadline or a cancellation."""
        session, has_deadline = self.session, any(it.has_deadline for it in interrupts)
        limit = SHORT_PASS_TOKENS if has_deadline else _MAX_UNCANCELLABLE_TOKENS
        if not (tokens > limit and any(it.is_armed for it in interrupts)):
            return run()
        try:
            with watch_interrupts(interrupts, lambda: setattr(session, "halted", True)):
                return run()
        except Halted:
            raise Interrupted(interrupts[0].reason or "cancelled") from None
        finally:
            session.halted = False


class SerialRunner(ModelRunner):
    """For a backend whose KV cache holds one sequence. The prefix cache keeps copies of others."""

    def __init__(self, session: Session, stored: Iterable[StoredPrefix] = ()) -> None:
        self._prefixes = PrefixCache(session, stored) if session.can_save else None
        self._tokens: list[int] = []  # the session's KV cache starts with these
        super().__init__(session)

    def after_fork(self) -> None:
        """Also forgets the KV cache, which the session may lose as it loads its model again."""
        super().after_fork()
        self.clear_cache()

    def forward(self, given: ForwardInput) -> Logits:
        tokens, tracker = given.tokens, given.tracker
        tracker.check_interrupt()
        start = perf_counter()
        cached = self._reuse_prefix(tokens[: given.positions[0]])
        new, positions = tokens[cached:], [position - cached for position in given.positions]
        try:
            logits = self._run_interruptibly(
                lambda: self.session.forward(new, positions), len(new), [tracker.interrupt]
            )
        finally:
            self._tokens = tokens[: self.session.length]
        tracker.add_pass(perf_counter() - start, cached)
        return logits

    def forward_batch(
        self, batch: Sequence[ForwardInput], running: Sequence[StatsTracker]
    ) -> Sequence[Logits | None]:
        outputs: list[Logits | None] = [None] * len(batch)
        for given in batch[:1]:
            with suppress(Interrupted), self.working_for(given.tracker):
                outputs[0] = self.forward(given)
        return outputs

    def save(self, start: int) -> tuple[KVSpan, ...]:
        session = self.session
        if not session.can_save:
            return ()
        return (KVSpan(self._tokens.copy(), session.save(start, session.length)),)

    def restore(self, spans: Sequence[KVSpan]) -> None:
        if spans:
            shared = common_prefix_length(self._tokens, spans[-1].tokens)
            for span in spans:
                if len(span.tokens) > shared:
                    del self._tokens[span.start :]  # first, in case of a KeyboardInterrupt
                    self.session.restore(span.start, span.rows)
                    self._tokens = span.tokens.copy()

    def clear_cache(self) -> None:
        self._tokens = []

    def _reuse_prefix(self, tokens: list[int]) -> int:
        """Puts the longest cached prefix of `tokens` in the KV cache, and returns its length."""
        shared = common_prefix_length(self._tokens, tokens)
        if self._prefixes and is_worth_keeping(len(self._tokens), shared):
            self._prefixes.keep(self._tokens)
        del self._tokens[shared:]
        self.session.trim(shared)
        if self._prefixes and len(tokens) - shared > SHORT_PASS_TOKENS:
            self._prefixes.restore(tokens)
        return self.session.length
