"""An answer in steps, each of which adds to the last. One that is not streamed has one step."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_decode.readers import Reader, ToolsReader
from edge_decode.result import Result
from edge_decode.scoring.logprobs import TokenScore


@dataclass(frozen=True)
class Call:
    index: int
    name: str
    arguments: str
    """As JSON text."""


@dataclass(frozen=True)
class Delta:
    choice: int
    text: str
    calls: Sequence[Call]
    scores: Sequence[TokenScore] = ()
    result: Result | None = None
    """In the answer's last delta alone."""


class Differ:
    """Says what an answer has gained since it was last looked at.

    Calls come only once the answer is whole: a client would carry out what it has been sent.
    """

    def __init__(self, choice: int, reader: Reader) -> None:
        self._choice = choice
        self._tools = reader if isinstance(reader, ToolsReader) else None
        self._characters = 0

    def is_talk(self, text: str, is_whole: bool) -> bool:
        """Whether it is certain by now that the answer does not start with a call."""
        said, calls = self._parts(text, is_whole)
        return bool(said or (is_whole and not calls))

    def gained(self, text: str, is_whole: bool, result: Result | None) -> Delta | None:
        said, calls = self._parts(text, is_whole)
        delta = Delta(self._choice, said[self._characters :], calls, result=result)
        self._characters = len(said)
        return delta if delta.text or result else None

    def _parts(self, text: str, is_whole: bool) -> tuple[str, list[Call]]:
        if self._tools is None:
            return text, []
        parts = self._tools.raw(text)
        if not is_whole:
            return parts["text"], []
        if not parts["calls"]:  # `raw` holds back what could still open a call
            parts = self._tools.value(text)
        return parts["text"], [Call(index, **call) for index, call in enumerate(parts["calls"])]
