"""An answer that is read while it is decoded."""

from collections.abc import Iterator
from typing import Any

from edge_decode.errors import RequestError
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.result import Delta, Result
from edge_decode.validation import parse_value


class Stream(Iterator[str]):
    """Made by `Engine.stream`. Yields the answer's text in pieces, never half a character.

    It is decoded only as it is read, or a little ahead if other requests run, so a stream can
    simply be dropped.
    """

    def __init__(self, prepared: PreparedRequest | None, deltas: Iterator[Delta]) -> None:
        """`prepared` is None for a request that was interrupted before it could start."""
        self.text = ""
        """All the pieces so far."""
        self._prepared = prepared
        self._deltas = deltas
        self._unparsed: Result | None = None
        self._result: Result | None = None

    def __next__(self) -> str:
        """Where `generate` would raise AnswerError, this raises it after the last piece."""
        for delta in self._deltas:
            self._unparsed = delta.result
            if delta.text:
                self.text += delta.text
                return delta.text
        if self._result is None and (result := self._unparsed):
            self._result = parse_value(self._prepared, result) if self._prepared else result
        raise StopIteration

    @property
    def partial(self) -> Any:
        """The value so far, as plain data: for a JSON object, the fields that have begun."""
        is_declined = self._unparsed and self._unparsed.refusal
        return (
            self._prepared.parser.parse_partial(self.text)
            if self._prepared and not is_declined
            else None
        )

    @property
    def result(self) -> Result:
        """What `generate` would return. Any text that has not been read yet is decoded first."""
        for _ in self:
            pass
        if self._result is None:
            raise RequestError("this stream was ended by an error, and has no result. Ask again")
        return self._result
