"""A prompt as a store of what its answer is likely to say."""

import re
from collections.abc import Iterable
from functools import cached_property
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


class Used(NamedTuple):
    """What an answer has copied of the question."""

    places: int = 0  # a bit for each byte
    end: int = 0  # of the latest copy

    def plus(self, start: int, end: int) -> "Used":
        return Used(self.places | (1 << end) - (1 << start), end)

    def best(self, spans: Iterable[tuple[int, int]]) -> tuple[int, int] | None:
        """Values are mostly copied once each, and from near the last one."""

        def rank(span: tuple[int, int]) -> tuple[bool, int]:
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

    @cached_property
    def numbers(self) -> list[tuple[int, int]]:
        return [match.span() for match in _NUMBER.finditer(self.question)]

    @cached_property
    def names(self) -> list[tuple[int, int]]:
        return [match.span() for match in _NAME.finditer(self.question)]

    def places(self, text: bytes) -> list[tuple[int, int]]:
        """Where the question has `text` at the start of a word, in any letter case."""
        spans: list[tuple[int, int]] = []
        folded, text, start = self._folded, text.lower(), -1
        while len(spans) < _MOST_PLACES and (start := folded.find(text, start + 1)) >= 0:
            if not _INSIDE.match(folded, start):
                spans.append((start, start + len(text)))
        return spans

    def before(self, place: int) -> bytes:
        """The word or mark that leads up to a place."""
        start = self.question.rfind(b" ", max(place - 24, 0), max(place - 1, 0))
        return self.question[start + 1 : place]

    def after(self, lead: bytes) -> list[tuple[int, int]]:
        """The words and numbers that `lead` leads up to."""
        found = (_VALUE.match(self.question, end) for _, end in self.places(lead))
        return [match.span() for match in found if match]

    def copied(self, text: bytes, used: Used) -> tuple[int, int] | None:
        """Where the question has the last words of `text`: as many of them as it can."""
        for word in WORD.finditer(text):
            if spans := self.places(text[word.start() :].replace(b"_", b" ")):
                return used.best(spans)
        return None
