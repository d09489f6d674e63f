"""What a reader does, and the readers of answers that are one text or one JSON value."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

import jiter

from edge_decode.readers.pointers import Span, leaf_spans, pointer_at

_LONG_NUMBER = re.compile(r"[\d.]{16}")
_SPACE = re.compile(rb"\s")
_NUMBER_GOES_ON = re.compile(rb"(?<=\d)(?:[.,:]|[eE][-+]?)?\d|(?<=\d[.,:])\d")


class UnreadableError(Exception):
    """A text that matches its grammar, yet gives no value. The engine makes it an AnswerError."""


class Reader(Protocol):
    """Is given only texts that its grammar matches, or the starts of such texts."""

    def value(self, text: str) -> Any:
        """The value of a finished text. Raises UnreadableError."""

    def partial(self, text: str) -> Any:
        """The value so far, as plain data. None where nothing can be told yet."""

    def field_at(self, data: bytes, offset: int) -> str:
        """The JSON pointer of the innermost value that was still open after `offset` bytes."""

    def fields(self, data: bytes) -> dict[str, Span]:
        """Where each leaf of the value lies, by JSON pointer."""

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """Whether a stop string at `data[start:end]` lies in a value, where it must not act."""


def splits_number(data: bytes, offset: int) -> bool:
    """Whether `offset` lies within a number such as 12.5, 1,500, 7:30 or 3e-5."""
    return bool(_NUMBER_GOES_ON.match(data, offset))


class TextReader:
    def value(self, text: str) -> str:
        return text

    def partial(self, text: str) -> str:
        return text

    def field_at(self, data: bytes, offset: int) -> str:
        return ""

    def fields(self, data: bytes) -> dict[str, Span]:
        return {"": (0, len(data))}

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        return splits_number(data, start)


class PatternReader(TextReader):
    """For a regex or a grammar, whose text may be a name such as `eth0.1` or `example.com`."""

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        is_joined = data[start - 1 : start].isalnum() and data[end : end + 1].isalnum()
        return (is_joined and not _SPACE.search(data, start, end)) or splits_number(data, start)


class OptionReader(TextReader):
    """The start of one option may be another option, which the model did not choose."""

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        return True


TEXT, PATTERN, OPTION = TextReader(), PatternReader(), OptionReader()
"""`TEXT` is also the reader of an answer that has no grammar."""


@dataclass(frozen=True)
class JsonReader:
    model: Any = None
    """The Pydantic model that the text must pass."""
    gives_instance: bool = True
    """Whether the value is then an instance of that model, or still plain data."""

    def value(self, text: str) -> Any:
        if self.model:
            instance = self._instance(text)
            if self.gives_instance:
                return instance
        try:
            return json.loads(text)
        except RecursionError:
            raise UnreadableError(
                "the answer is valid, but nests too deeply for Python to parse. Bound the schema's "
                "recursion, or lower max_tokens"
            ) from None
        except ValueError:
            raise UnreadableError(
                "the answer is valid, but has an integer too long for Python to parse. Give it a "
                "maximum, or lower max_tokens"
            ) from None

    def partial(self, text: str) -> Any:
        try:
            return jiter.from_json(text.encode(), partial_mode="trailing-strings")
        except ValueError:
            return None

    def field_at(self, data: bytes, offset: int) -> str:
        return pointer_at(data, offset)

    def fields(self, data: bytes) -> dict[str, Span]:
        return leaf_spans(data)

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """Of JSON values, only a number has a start that is a whole value too."""
        return splits_number(data, start)

    def _instance(self, text: str) -> Any:
        try:
            instance = self.model.model_validate_json(text)
            exact = _with_long_decimals_quoted(text, instance)
            return instance if exact == text else self.model.model_validate_json(exact)
        except ValueError as error:
            raise UnreadableError(
                f"the answer follows the schema of {self.model.__name__}, but fails a check that "
                f"the schema does not state: {error}"
            ) from error


def _with_long_decimals_quoted(text: str, instance: Any) -> str:
    """Pydantic reads a bare number through a float, which would round a Decimal of many digits."""
    if not _LONG_NUMBER.search(text):
        return text
    parts, decimals = [instance.model_dump()], set()
    for part in parts:
        if isinstance(part, dict | list | tuple | set | frozenset):
            parts += part.values() if isinstance(part, dict) else part
        elif isinstance(part, Decimal):
            decimals.add(part)
    data = text.encode()
    for start, end in sorted(leaf_spans(data).values(), reverse=True):
        if (number := data[start:end].decode())[-1].isdigit():
            rounded = Decimal(repr(float(number)))
            if rounded != Decimal(number) and rounded in decimals:
                data = b'%b"%b"%b' % (data[:start], data[start:end], data[end:])
    return data.decode()
