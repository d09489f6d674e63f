"""What every parser offers, and the parsers of answers that are one piece of text."""

import re
from typing import Any, Protocol

from edge_decode.parsers.pointers import Span as Span
from edge_decode.parsers.transcript import Leaf

_SPACE = re.compile(rb"\s")
_WITHIN_NUMBER = re.compile(
    rb"(?<=\d)(?:[.,:]|[eE][-+]?)?\d|(?<=\d[.,:])\d|(?<=\d[eE])[-+]?\d|(?<=\d[eE][-+])\d"
)
_FIRST_UNSPACED = "\u2e80"
"""Chinese and Japanese start here. They put no space after a sentence's full stop."""


class ParseError(Exception):
    """The text matches its grammar but gives no value. The engine raises it as an AnswerError."""


class Parser(Protocol):
    """Reads the answers of one grammar. It is given only texts that match, or their prefixes."""

    def parse(self, text: str) -> Any:
        """Returns the value of a finished text. Raises ParseError."""

    def parse_partial(self, text: str) -> Any:
        """Returns the value so far as plain data, or None if nothing is known yet."""

    def find_field(self, data: bytes, offset: int) -> str:
        """Returns the JSON pointer of the innermost value that was open after `offset` bytes."""

    def locate_fields(self, data: bytes) -> dict[str, Span]:
        """Returns the span of each leaf of the value, by JSON pointer."""

    def find_leaf(self, data: bytes, start: int) -> Leaf | None:
        """Returns how the leaf at `start` is written, or None if as JSON or as bare text."""

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """Whether a stop string at `data[start:end]` lies in a value, where it must not act."""


def splits_number(data: bytes, offset: int) -> bool:
    """Whether `offset` lies within a number such as 12.5, 1,500, 7:30 or 3e-5."""
    return bool(_WITHIN_NUMBER.match(data, offset))


class TextParser:
    """Parses free text, whose value is the text itself."""

    def parse(self, text: str) -> str:
        return text

    def parse_partial(self, text: str) -> str:
        return text

    def find_field(self, data: bytes, offset: int) -> str:
        return ""

    def locate_fields(self, data: bytes) -> dict[str, Span]:
        return {"": (0, len(data))}

    def find_leaf(self, data: bytes, start: int) -> None:
        return None

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        return splits_number(data, start)


class PatternParser(TextParser):
    """Parses the text of a regex, grammar or template slot. It may be a name like `example.com`."""

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        before = data[max(start - 4, 0) : start].decode(errors="ignore")[-1:]
        after = data[end : end + 4].decode(errors="ignore")[:1]
        is_joined = all(side.isalnum() and side < _FIRST_UNSPACED for side in (before, after))
        return (is_joined and not _SPACE.search(data, start, end)) or splits_number(data, start)


class OptionParser(TextParser):
    """Parses an option of a `Choice`. A stop string never ends it, since that may give another."""

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        return True


TEXT, PATTERN, OPTION = TextParser(), PatternParser(), OptionParser()
