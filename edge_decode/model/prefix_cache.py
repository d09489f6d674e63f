"""The prefix cache: copies of the KV cache of earlier sequences, for prompts that start alike."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import ne

from edge_decode.errors import BundleError
from edge_decode.model.backends import KVCache
from edge_decode.model.session import Session

_log = logging.getLogger("edge_decode")

SHORT_PASS_TOKENS = 16
"""So few tokens are quicker to compute again than to keep track of, to search a cache for, or to
halt at a deadline."""
_MAX_DISCARDED_TOKENS = 96


@dataclass(frozen=True, eq=False)
class KVSpan:
    """The KV cache of the last `size` of `tokens`. Other spans may hold the earlier positions."""

    tokens: list[int]
    rows: KVCache  # as `Session.save` returns them

    @property
    def size(self) -> int:
        return int(self.rows.shape[-2])

    @property
    def start(self) -> int:
        return len(self.tokens) - self.size


@dataclass(frozen=True, eq=False)
class StoredPrefix:
    """A prefix whose KV cache is a file in the bundle. It takes no memory until it is needed."""

    tokens: list[int]
    read: Callable[[], KVCache]
    """Reads the file. Raises BundleError if it has changed since the bundle was opened."""


class PrefixCache:
    """An LRU cache of spans, with room for as many positions as the context has.

    The bundle's `stored` prefixes come on top of that, and are never evicted.
    """

    def __init__(self, session: Session, stored: Iterable[StoredPrefix]) -> None:
        self._session = session
        self._files = list(stored)  # each is read once: it cannot beat its copy in `_stored`
        self._stored: list[KVSpan] = []
        self._kept: list[KVSpan] = []  # the least recently used first

    @property
    def size(self) -> int:
        """The number of positions kept, without the stored prefixes."""
        return sum(span.size for span in self._kept)

    def keep(self, tokens: list[int]) -> None:
        """Copies the positions that no span has yet from the session, which holds `tokens`."""
        if len(tokens) - self._match_length(tokens) < SHORT_PASS_TOKENS:
            return
        self._mark_used(tokens)
        # Evict before copying, to bound the peak memory. An evicted span may have held the start
        # of these tokens, so the match is measured again each time.
        capacity = self._session.context
        while self.size + len(tokens) - (start := self._match_length(tokens)) > capacity:
            del self._kept[0]
        self._kept.append(KVSpan(tokens.copy(), self._session.save(start, len(tokens))))
        self._mark_used(tokens)

    def restore(self, tokens: list[int]) -> None:
        """Extends the session's KV cache, which holds a prefix of `tokens`, as far as spans go."""
        session = self._session
        cached = max(session.length, self._match_length(tokens))
        if stored := read_best_stored(self._files, tokens, cached):
            self._stored.append(stored)
        for span, end in self._find_spans(tokens, session.length):
            rows = span.rows[..., session.length - span.start : end - span.start, :]
            session.restore(session.length, rows)
        self._mark_used(tokens)

    def _match_length(self, tokens: list[int]) -> int:
        """Returns how many of the first `tokens` the spans in memory cover."""
        return max((end for _, end in self._find_spans(tokens, 0)), default=0)

    def _find_spans(self, tokens: list[int], start: int) -> Iterator[tuple[KVSpan, int]]:
        """Yields consecutive spans that cover `tokens` from `start`, each with its match's end."""
        ends = {
            span: common_prefix_length(span.tokens, tokens) for span in self._stored + self._kept
        }
        while covering := [span for span, end in ends.items() if span.start <= start < end]:
            span = max(covering, key=ends.__getitem__)
            start = ends[span]
            yield span, start

    def _mark_used(self, tokens: list[int]) -> None:
        """Marks the spans of `tokens` as used, last first, so that a span outlives its sequels."""
        for span, _ in reversed(list(self._find_spans(tokens, 0))):
            if span in self._kept:
                self._kept.remove(span)
                self._kept.append(span)


def read_best_stored(stored: list[StoredPrefix], tokens: list[int], cached: int) -> KVSpan | None:
    """Reads the prefix that matches most of `tokens`, if that is well over the `cached` ones.

    One that cannot be read is removed from `stored`.
    """
    ends = {prefix: common_prefix_length(prefix.tokens, tokens) for prefix in stored}
    best = max(ends, key=ends.__getitem__, default=None)
    if best and ends[best] > cached + SHORT_PASS_TOKENS:
        try:
            return KVSpan(best.tokens, best.read())
        except BundleError as error:
            stored.remove(best)
            _log.warning("A stored prefix is computed again. %s", error)
    return None


def is_worth_keeping(length: int, shared: int) -> bool:
    """Whether to keep a cached sequence of which a new one shares only the first `shared` tokens.

    A short rest is probably one question and its answer, which no other request will share.
    """
    return length - shared > min(_MAX_DISCARDED_TOKENS, shared)


def common_prefix_length(first: Sequence[int], second: Sequence[int]) -> int:
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))
