"""What a reader does, and the readers of answers that are one text or one JSON value."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

import jiter

from edge_decode.readers.pointers import Span, leaf_spans, pointer_at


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


class TextReader:
    def value(self, text: str) -> str:
        return text

    def partial(self, text: str) -> str:
        return text

    def field_at(self, data: bytes, offset: int) -> str:
        return ""

    def fields(self, data: bytes) -> dict[str, Span]:
        return {"": (0, len(data))}


TEXT = TextReader()
"""Also the reader of an answer that has no grammar."""


@dataclass(frozen=True)
class JsonReader:
    model: Any = None
    """The Pydantic model to make an instance of."""

    def value(self, text: str) -> Any:
        if self.model:
            return self._instance(text)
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

    def _instance(self, text: str) -> Any:
        try:
            return self.model.model_validate_json(text)
        except ValueError as error:
            raise UnreadableError(
                f"the answer follows the schema of {self.model.__name__}, but fails a check that "
                f"the schema does not state: {error}"
            ) from error
