"""A prompt as a store of what its answer is likely to say."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

_LETTER = rb"[0-9A-Za-z\x80-\xff]"
WORD = re.compile(_LETTER + b"+")
PIECE = re.compile(rb"[ _./:-]?" + _LETTER + rb"{1,32}|.", re.DOTALL)
"""A word with what joins it to the last, or any other byte."""

_NUMBER = re.compile(rb"(?:(?<![0-9A-Za-z])-)?(?<![0-9])[0-9]+(?:\.[0-9]+)?")
_NAME = re.compile(rb"(?<=[^.!?][ (\[])[A-Z]" + _LETTER + rb"*|(?<=[ (\[]['\"])" + _LETTER + b"+")
"""A capital within a sentence, or the first word in quotes."""
_VALUE = re.compile(_NUMBER.pattern + b"|" + WORD.pattern)
_INSIDE = re.compile(rb"(?<=[0-9a-z])|(?<=[0-9]\.)[0-9]")
_MOST_PLACES = 16
_LONGEST_LEAD = 24

Place = tuple[int, int]
"""From one byte of the question up to another."""


class Used(NamedTuple):
    """What an answer has copied of the question."""

    places: int = 0  # a bit for each byte
    end: int = 0  # of the latest copy

    def plus(self, start: int, end: int) -> Used:
        return Used(self.places | (1 << end) - (1 << start), end)

    def best(self, spans: Iterable[Place]) -> Place | None:
        """Values are mostly copied once each, and from near the last one."""

        def rank(span: Place) -> tuple[bool, int]:
            return self.has(span[0]), max(span[0] - self.end, self.end - span[1])

        return min(spans, key=rank, default=None)

    def has(self, place: int) -> bool:
        return bool(self.places >> place & 1)


class Clues:
    """`question` is what the user said last, and `prompt` is the whole text."""

    def __init__(self, question: bytes, prompt: bytes) -> None:
        self.question = question
        self.prompt = prompt
        self._folded = question.lower()
        self._numbers = [match.span() for match in _NUMBER.finditer(question)]
        self._names = [match.span() for match in _NAME.finditer(question)]

    def numbers(self, near: int) -> list[Place]:
        return _around(self._numbers, near)

    def names(self, near: int) -> list[Place]:
        return _around(self._names, near)

    def places(self, text: bytes) -> list[Place]:
        """Where the question has `text` at the start of a word, in any letter case."""
        spans: list[Place] = []
        folded, text, start = self._folded, text.lower(), -1
        while len(spans) < _MOST_PLACES and (start := folded.find(text, start + 1)) >= 0:
            if not _INSIDE.match(folded, start):
                spans.append((start, start + len(text)))
        return spans

    def before(self, place: int) -> bytes:
        """The word or mark that leads up to a place, or the end of a long one."""
        text = self.question[max(place - _LONGEST_LEAD, 0) : max(place, 0)]
        return text[text.rfind(b" ", 0, -1) + 1 :]

    def after(self, lead: bytes) -> list[Place]:
        """The words and numbers that `lead` leads up to."""
        found = (_VALUE.match(self.question, end) for _, end in self.places(lead))
        return [match.span() for match in found if match]

    def copied(self, text: bytes, used: Used) -> Place | None:
        """Where the question has the last words of `text`: as many of them as it can."""
        for word in WORD.finditer(text):
            if spans := self.places(text[word.start() :].replace(b"_", b" ")):
                return used.best(spans)
        return None


def _around(spans: list[Place], place: int) -> list[Place]:
    """A few, so that a long question costs no more at each fork than a short one."""
    middle = bisect(spans, (place, place))
    return spans[max(middle - _MOST_PLACES // 2, 0) : middle + _MOST_PLACES // 2]
