"""What a request adds to its grammar, as users state it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.quoting import shown


class TermsError(GrammarError):
    """Terms that are malformed, that the grammar has no use for, or that leave no answer."""


@dataclass(frozen=True)
class Terms:
    """Any iterable will do for a collection: it is kept as a tuple or a frozenset."""

    lists: Mapping[str, Iterable[str]] = field(default_factory=dict)
    """The values of each `x-edge-list` slot, by its name."""
    ban: Iterable[str] = ()
    """Texts that the answer does not contain, not even within a longer word."""
    require: Iterable[str] = ()
    """Texts that the answer contains, in any order."""
    match_case: bool = False
    """Whether `ban` and `require` tell capitals from small letters."""
    ban_tokens: Iterable[int] = ()
    allow_tokens: Iterable[int] | None = None
    """If given, the only tokens that may be written, beside the end tokens."""
    source: Iterable[str] = ()
    """The texts that an `x-edge-extract` string is a span of."""

    def __post_init__(self) -> None:
        if not isinstance(self.lists, Mapping) or not all(isinstance(n, str) for n in self.lists):
            raise TermsError('must map names to values, as {"rooms": ["hall"]} does', "lists")
        if not isinstance(self.match_case, bool):
            raise TermsError(f"must be True or False, not {shown(self.match_case)}", "match_case")
        allowed = self.allow_tokens
        checked = {
            "lists": {name: _texts(it, f"lists[{name!r}]") for name, it in self.lists.items()},
            "ban": _phrases(self.ban, "ban"),
            "require": _phrases(self.require, "require"),
            "ban_tokens": _ids(self.ban_tokens, "ban_tokens"),
            "allow_tokens": None if allowed is None else _ids(allowed, "allow_tokens"),
            "source": _items(self.source, str, "strings", "source"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def _items(given: object, kind: type, plural: str, place: str) -> tuple[Any, ...]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TermsError(f"must be a list of {plural}, not {type(given).__name__}", place)
    items = tuple(given)
    for item in items:
        if not isinstance(item, kind) or isinstance(item, bool):
            raise TermsError(f"must be a list of {plural}, and {shown(item)} is not one", place)
    return items


def _texts(given: object, place: str) -> tuple[str, ...]:
    texts = _items(given, str, "strings", place)
    for text in texts:
        try:
            text.encode()
        except UnicodeEncodeError:
            reason = f"{text!r:.40} holds a lone surrogate, which is no character; remove it"
            raise TermsError(reason, place) from None
    return texts


def _phrases(given: object, place: str) -> tuple[str, ...]:
    phrases = _texts(given, place)
    if "" in phrases:
        raise TermsError("holds an empty string, which every answer contains; remove it", place)
    return tuple(sorted(set(phrases)))


def _ids(given: object, place: str) -> frozenset[int]:
    return frozenset(map(int, _items(given, Integral, "token ids", place)))
