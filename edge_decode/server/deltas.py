"""An answer in steps, each of which adds to the last. One that is not streamed has one step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edge_decode.readers import Reader, ToolsReader
from edge_decode.result import Result
from edge_decode.scoring.logprobs import TokenScore


@dataclass(frozen=True)
class CallDelta:
    index: int
    name: str | None
    """In the call's first delta alone."""
    arguments: str


@dataclass(frozen=True)
class Delta:
    choice: int
    text: str
    calls: Sequence[CallDelta]
    scores: Sequence[TokenScore] = ()
    result: Result | None = None
    """In the answer's last delta alone."""


class Differ:
    """Says what an answer has gained since it was last looked at."""

    def __init__(self, choice: int, reader: Reader) -> None:
        self._choice = choice
        self._tools = reader if isinstance(reader, ToolsReader) else None
        self._characters = 0
        self._call_characters: list[int] = []

    def is_talk(self, text: str, result: Result | None) -> bool:
        """Whether it is certain by now that the answer does not start with a call."""
        said, calls = self._parts(text, result)
        return bool(said or (result and not calls))

    def gained(self, text: str, result: Result | None) -> Delta | None:
        said, calls = self._parts(text, result)
        known = self._call_characters
        deltas = [
            CallDelta(index, None, rest)
            for index, (call, size) in enumerate(zip(calls, known, strict=False))
            if (rest := call["arguments"][size:])
        ]
        deltas += [
            CallDelta(index, call["name"], call["arguments"])
            for index, call in enumerate(calls[len(known) :], len(known))
        ]
        delta = Delta(self._choice, said[self._characters :], deltas, result=result)
        self._characters = len(said)
        self._call_characters = [len(call["arguments"]) for call in calls]
        return delta if delta.text or deltas or result else None

    def _parts(self, text: str, result: Result | None) -> tuple[str, list[dict[str, Any]]]:
        if self._tools is None:
            return text, []
        parts = self._tools.raw(text)
        if result and not parts["calls"]:  # `raw` holds back what could still open a call
            parts = self._tools.value(text)
        return parts["text"], parts["calls"]
