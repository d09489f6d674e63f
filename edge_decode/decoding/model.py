"""The model as a function from a sequence of tokens to logits. What is cached is not run again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from time import perf_counter

from edge_automata.forks import allowing_forks, delaying_forks, repair_after_forks
from edge_automata.tables.layout import Ints
from edge_decode.decoding.meter import Meter
from edge_decode.drafting.costs import PassCosts
from edge_decode.errors import DeviceError
from edge_decode.graphs import Logits
from edge_decode.interrupt import Interrupt, Interrupted
from edge_decode.kernels.pick import BadLogits
from edge_decode.prefixes.kept import Prefixes, Span, StoredPrefix
from edge_decode.sequences import common_length
from edge_decode.session import Halted, Read, Session

_TAIL = 96
"""Up to so many positions at the end of a sequence, if they are under half of it, are taken for a
question and its answer. No other request shares those, so they are not kept."""
_SHORT = 16
"""A pass of up to so many tokens is not worth a search of the kept prefixes, nor a halt midway."""
_UNWATCHED = 64
"""Nor is a pass of up to so many halted for a cancellation, which is in less of a hurry than a
deadline: the thread that watches for one takes time from the model's."""


class Model:
    def __init__(self, session: Session, stored: Iterable[StoredPrefix] = ()) -> None:
        self.session = session
        self.costs = PassCosts()
        self._turn = RLock()
        self._prefixes = Prefixes(session, stored) if session.can_save else None
        self._tokens: list[int] = []  # the session's cache starts with these
        repair_after_forks(self)

    def after_fork(self) -> None:
        """The thread whose turn it was may be gone, and the session's cache with it."""
        self._turn = RLock()
        self.forget()

    @contextmanager
    def turn(self, meter: Meter) -> Iterator[None]:
        """To be held from a `read` until its logits have been used. Raises Interrupted."""
        with meter.interrupt.holding(self._turn), delaying_forks():
            start = perf_counter()
            try:
                yield
            except BadLogits:
                raise DeviceError(
                    f"the model gave NaN or infinite logits on device {self.session.device}. "
                    "Export it again, at a higher precision"
                ) from None
            finally:
                meter.turn_seconds += perf_counter() - start

    def read(self, tokens: list[int], reads: Sequence[Read], meter: Meter) -> Logits:
        """The logits after each of these positions of `tokens`. Raises Interrupted."""
        with allowing_forks():
            meter.interrupt.check()
        start = perf_counter()
        cached = self._resume(tokens[: reads[0].position] if reads else tokens[:-1])
        reads = [Read(position - cached, self._scored(allowed)) for position, allowed in reads]
        try:
            logits = self._run(tokens[cached:], reads, meter.interrupt)
        finally:
            self._tokens = tokens[: self.session.length]
        seconds = perf_counter() - start
        if not meter.passes:
            meter.cached_tokens = cached
        meter.passes.append(seconds)
        self.costs.record(len(tokens) - cached, seconds)
        return logits

    def save(self, start: int) -> tuple[Span, ...]:
        """The cache from position `start` on, or nothing on a device where it cannot be copied."""
        session = self.session
        if not session.can_save:
            return ()
        return (Span(self._tokens.copy(), session.save(start, session.length)),)

    def restore(self, spans: Sequence[Span]) -> None:
        """Puts back spans that continue one another. The cache holds what precedes the first."""
        if spans:
            shared = common_length(self._tokens, spans[-1].tokens)
            for span in spans:
                if len(span.tokens) > shared:
                    del self._tokens[span.start :]  # first, in case of a KeyboardInterrupt
                    self.session.restore(span.start, span.rows)
                    self._tokens = span.tokens.copy()

    def forget(self) -> None:
        """Empties the cache, without keeping it."""
        self._tokens = []

    def _scored(self, allowed: Ints | None) -> Ints | None:
        """A tokenizer may have control tokens that the model has no logits for."""
        return None if allowed is None else allowed[allowed < self.session.width]

    def _resume(self, tokens: list[int]) -> int:
        """Leaves in the cache the longest prefix of `tokens` to be had, and returns its length."""
        shared = common_length(self._tokens, tokens)
        if self._prefixes and len(self._tokens) - shared > min(_TAIL, shared):
            self._prefixes.keep(self._tokens)
        del self._tokens[shared:]
        self.session.trim(shared)
        if self._prefixes and len(tokens) - shared > _SHORT:
            self._prefixes.restore(tokens)
        return self.session.length

    def _run(self, tokens: list[int], reads: list[Read], interrupt: Interrupt) -> Logits:
        session = self.session
        is_long = len(tokens) > (_SHORT if interrupt.has_deadline else _UNWATCHED)
        if not (interrupt.is_armed and is_long):
            return session.read(tokens, reads)
        try:
            with interrupt.watching(lambda: setattr(session, "halted", True)):
                return session.read(tokens, reads)
        except Halted:
            raise Interrupted(interrupt.reason or "cancelled") from None
        finally:
            session.halted = False
