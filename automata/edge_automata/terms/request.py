"""`Terms`: the constraints that one request adds to its grammar, and their validation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from edge_automata.errors import GrammarError, short_repr


class TermsError(GrammarError):
    """The terms are malformed, do not apply to the grammar, or leave no possible answer."""

    @property
    def involves_source(self) -> bool:
        """Whether the text to quote from is among its causes, so another prompt may avoid it."""
        return "source" in self.place.split(", ")


@dataclass(frozen=True)
class Terms:
    """Constraints for one request, on top of its grammar.

    Each collection may be any iterable. It is stored as a tuple or a frozenset.
    """

    lists: Mapping[str, Iterable[str]] = field(default_factory=dict)
    """The values of each `x-edge-list` slot, by its name."""
    ban: Iterable[str] = ()
    """Phrases that the answer must not contain, even inside a longer word."""
    require: Iterable[str] = ()
    """Phrases that the answer must contain, in any order."""
    match_case: bool = False
    """Whether `ban` and `require` are case-sensitive."""
    ban_tokens: Iterable[int] = ()
    allow_tokens: Iterable[int] | None = None
    """If given, the only tokens that may be generated, apart from the end tokens."""
    source: Iterable[str] = ()
    """The texts from which an `x-edge-extract` string is copied."""

    def __post_init__(self) -> None:
        if not isinstance(self.lists, Mapping) or not all(isinstance(n, str) for n in self.lists):
            raise TermsError('must map names to values, as {"rooms": ["hall"]} does', "lists")
        if not isinstance(self.match_case, bool):
            raise TermsError(
                f"must be True or False, not {short_repr(self.match_case)}", "match_case"
            )
        allowed = self.allow_tokens
        checked = {
            "lists": {
                name: _check_texts(values, f"lists[{name!r}]")
                for name, values in self.lists.items()
            },
            "ban": _check_phrases(self.ban, "ban"),
            "require": _check_phrases(self.require, "require"),
            "ban_tokens": _check_token_ids(self.ban_tokens, "ban_tokens"),
            "allow_tokens": None if allowed is None else _check_token_ids(allowed, "allow_tokens"),
            "source": _check_items(self.source, str, "strings", "source"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def _check_items(given: object, kind: type, plural: str, place: str) -> tuple[Any, ...]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TermsError(f"must be a list of {plural}, not {type(given).__name__}", place)
    items = tuple(given)
    for item in items:
        if not isinstance(item, kind) or isinstance(item, bool):
            raise TermsError(
                f"must be a list of {plural}, and {short_repr(item)} is not one", place
            )
    return items


def _check_texts(given: object, place: str) -> tuple[str, ...]:
    texts = _check_items(given, str, "strings", place)
    for text in texts:
        try:
            text.encode()
        except UnicodeEncodeError:
            reason = f"{text!r:.40} holds a lone surrogate, which is not valid Unicode; remove it"
            raise TermsError(reason, place) from None
    return texts


def _check_phrases(given: object, place: str) -> tuple[str, ...]:
    phrases = _check_texts(given, place)
    if "" in phrases:
        raise TermsError("holds an empty string, which every answer contains; remove it", place)
    return tuple(sorted(set(phrases)))


def _check_token_ids(given: object, place: str) -> frozenset[int]:
    return frozenset(map(int, _check_items(given, Integral, "token ids", place)))
