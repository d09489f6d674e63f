"""Finds the numbers, names and words in a user's message that an answer is likely to copy."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

_LETTER = rb"[0-9A-Za-z\x80-\xff]"
WORD = re.compile(_LETTER + b"+")
PIECE = re.compile(rb"[ _./:-]?" + _LETTER + rb"{1,32}|.", re.DOTALL)
"""The unit that is proposed at a time: a word with the separator before it, or any other byte."""

_NUMBER = re.compile(rb"(?:(?<![0-9A-Za-z])-)?(?<![0-9])[0-9]+(?:\.[0-9]+)?")
_NAME = re.compile(rb"(?<=[^.!?][ (\[])[A-Z]" + _LETTER + rb"*|(?<=[ (\[]['\"])" + _LETTER + b"+")
"""A capitalised word within a sentence, or the first word in quotes."""
_VALUE = re.compile(_NUMBER.pattern + b"|" + WORD.pattern)
_INSIDE_WORD = re.compile(rb"(?<=[0-9a-z])|(?<=[0-9]\.)[0-9]")
_MAX_MATCHES = 16
_MAX_PREVIOUS_WORD = 24

ByteRange = tuple[int, int]
"""A start and an end in the message."""


class CopiedBytes(NamedTuple):
    """The parts of the message that an answer has copied so far."""

    bits: int = 0  # one for each byte of the message
    end: int = 0  # of the latest copy

    def add(self, start: int, end: int) -> CopiedBytes:
        return CopiedBytes(self.bits | (1 << end) - (1 << start), end)

    def has(self, offset: int) -> bool:
        return bool(self.bits >> offset & 1)

    def pick_next(self, spans: Iterable[ByteRange]) -> ByteRange | None:
        """Returns the likeliest span: values are mostly copied once, and from near the last one."""

        def rank(span: ByteRange) -> tuple[bool, int]:
            return self.has(span[0]), max(span[0] - self.end, self.end - span[1])

        return min(spans, key=rank, default=None)


class PromptIndex:
    """`message` is the last message of the conversation, and `prompt` all the model's input."""

    def __init__(self, message: bytes, prompt: bytes) -> None:
        self.message = message
        self.prompt = prompt
        self._lower = message.lower()
        self._numbers = [match.span() for match in _NUMBER.finditer(message)]
        self._names = [match.span() for match in _NAME.finditer(message)]

    def find_numbers(self, near: int) -> list[ByteRange]:
        return _select_near(self._numbers, near)

    def find_names(self, near: int) -> list[ByteRange]:
        return _select_near(self._names, near)

    def find(self, text: bytes) -> list[ByteRange]:
        """Returns where the message has `text` at the start of a word, in any letter case."""
        spans: list[ByteRange] = []
        lower, text, start = self._lower, text.lower(), -1
        while len(spans) < _MAX_MATCHES and (start := lower.find(text, start + 1)) >= 0:
            if not _INSIDE_WORD.match(lower, start):
                spans.append((start, start + len(text)))
        return spans

    def get_previous_word(self, offset: int) -> bytes:
        """Returns the word or punctuation before an offset, or the end of a long one."""
        text = self.message[max(offset - _MAX_PREVIOUS_WORD, 0) : max(offset, 0)]
        return text[text.rfind(b" ", 0, -1) + 1 :]

    def find_values_after(self, word: bytes) -> list[ByteRange]:
        """Returns the words and numbers that directly follow `word`."""
        found = (_VALUE.match(self.message, end) for _, end in self.find(word))
        return [match.span() for match in found if match]

    def find_source(self, text: bytes, copied: CopiedBytes) -> ByteRange | None:
        """Returns where the message has the last words of `text`, as many of them as it can."""
        for word in WORD.finditer(text):
            if spans := self.find(text[word.start() :].replace(b"_", b" ")):
                return copied.pick_next(spans)
        return None


def _select_near(spans: list[ByteRange], offset: int) -> list[ByteRange]:
    """Keeps a few spans, so that a long message costs no more at each step than a short one."""
    middle = bisect(spans, (offset, offset))
    return spans[max(middle - _MAX_MATCHES // 2, 0) : middle + _MAX_MATCHES // 2]
