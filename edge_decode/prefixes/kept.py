"""The KV cache of sequences that the model has left, in case a later prompt starts the same way."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from edge_decode.errors import BundleError
from edge_decode.sequences import common_length
from edge_decode.session import Session

_log = logging.getLogger("edge_decode")

_LEAST = 16
"""Fewer positions are quicker to compute again than to keep track of."""


@dataclass(frozen=True, eq=False)
class Span:
    """The last positions of `tokens`. The earlier ones are another span's, or are lost."""

    tokens: list[int]
    rows: NDArray[Any]  # as `Session.save` gives them

    @property
    def size(self) -> int:
        return int(self.rows.shape[-2])

    @property
    def start(self) -> int:
        return len(self.tokens) - self.size


@dataclass(frozen=True, eq=False)
class StoredPrefix:
    """A span from position 0 that lies in the bundle, and takes no memory until it is needed."""

    tokens: list[int]
    read: Callable[[], NDArray[Any]]
    """Gives its rows. Raises BundleError if they have changed since the bundle was opened."""


class Prefixes:
    """Keeps as many positions as the context has, beside the `stored` ones of the bundle."""

    def __init__(self, session: Session, stored: Iterable[StoredPrefix]) -> None:
        self._session = session
        self._unread = list(stored)
        self._stored: list[Span] = []
        self._kept: list[Span] = []  # the least recently used first

    def keep(self, tokens: list[int]) -> None:
        """Saves what no span has of the session's cache, which holds `tokens`."""
        if len(tokens) - self._covered(tokens) < _LEAST:
            return
        self._touch(tokens)
        # Room first, for memory's sake. What goes may be the span that covered their start.
        while self._size + len(tokens) - (start := self._covered(tokens)) > self._session.context:
            del self._kept[0]
        self._kept.append(Span(tokens.copy(), self._session.save(start, len(tokens))))
        self._touch(tokens)

    def restore(self, tokens: list[int]) -> None:
        """Extends the session's cache, which holds a prefix of `tokens`, as far as spans go."""
        session = self._session
        self._read_best(tokens)
        for span, end in self._chain(tokens, session.length):
            rows = span.rows[..., session.length - span.start : end - span.start, :]
            session.restore(session.length, rows)
        self._touch(tokens)

    def _read_best(self, tokens: list[int]) -> None:
        """Reads the stored prefix that covers most of `tokens`, if it adds to what is at hand."""
        ends = {prefix: common_length(prefix.tokens, tokens) for prefix in self._unread}
        best = max(ends, key=ends.__getitem__, default=None)
        if best and ends[best] > max(self._session.length, self._covered(tokens)):
            self._unread.remove(best)
            try:
                self._stored.append(Span(best.tokens, best.read()))
            except BundleError as error:
                _log.warning("A stored prefix is computed again. %s", error)

    @property
    def _size(self) -> int:
        return sum(span.size for span in self._kept)

    def _covered(self, tokens: list[int]) -> int:
        return max((end for _, end in self._chain(tokens, 0)), default=0)

    def _chain(self, tokens: list[int], start: int) -> Iterator[tuple[Span, int]]:
        """The spans that cover `tokens` from `start` on, and where each stops doing so."""
        ends = {span: common_length(span.tokens, tokens) for span in self._stored + self._kept}
        while leading := [span for span, end in ends.items() if span.start <= start < end]:
            span = max(leading, key=ends.__getitem__)
            start = ends[span]
            yield span, start

    def _touch(self, tokens: list[int]) -> None:
        """Marks their spans as used. Backwards, so that each outlives those that continue it."""
        for span, _ in reversed(list(self._chain(tokens, 0))):
            if span in self._kept:
                self._kept.remove(span)
                self._kept.append(span)
