"""Reads an answer to `Tools`: {"text": ..., "calls": [{"name": ..., "arguments": {...}}]}."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from edge_automata.specs import Tools, pydantic_model_of
from edge_automata.tools.calling import typed_arguments
from edge_automata.tools.formats import FORMATS
from edge_decode.readers.parts import Part, PartsReader, TrimmedReader, end_before
from edge_decode.readers.plain import JsonReader, UnreadableError, splits_number
from edge_decode.readers.pointers import value_end

_HEAD = re.compile(rb'\{"name": "([^"]+)", "\w+": ')
_JSON = JsonReader()
_TRIMMED = TrimmedReader()


class ToolsReader(PartsReader):
    def __init__(self, spec: Tools) -> None:
        self._format = FORMATS[spec.format]
        self._choice = spec.tool_choice
        self._functions = {each.__name__: each for each in pydantic_model_of(spec) or ()}
        self._is_one_call = not spec.parallel and spec.tool_choice not in ("auto", "none")

    def value(self, text: str) -> dict[str, Any]:
        value = self._read(text, _JSON.value, is_finished=True)
        for call in value["calls"]:
            try:
                if function := self._functions.get(call["name"]):
                    typed_arguments(function, call["arguments"])
            except ValueError as error:
                reason = f"the arguments of {call['name']} fail a check of their types: {error}"
                raise UnreadableError(reason) from error
        return value

    def partial(self, text: str) -> dict[str, Any]:
        return self._read(text, lambda arguments: _JSON.partial(arguments) or {}, is_finished=False)

    def raw(self, text: str) -> dict[str, Any]:
        """As `partial`, but with the arguments as JSON text. As `text` grows, each string does."""
        return self._read(text, str, is_finished=False)

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """A stop string ends only the text. Between calls, it would drop the later ones."""
        return start > self._text_end(data) or splits_number(data, start)

    def end(self, data: bytes) -> int:
        """Where the answer ends, in a text that may go on after it."""
        if self._is_one_call and (head := _HEAD.search(data)):
            end = value_end(data, head.end()) + len("}" + self._format.closing)
            return min(end, len(data))
        return len(data)

    def _read(self, text: str, parse: Callable[[str], Any], is_finished: bool) -> dict[str, Any]:
        data = text.encode()
        said, *parts = self._parts(data)
        if not is_finished:  # what may yet turn out to open a call is held back
            said = replace(said, end=self._text_end(data))
        calls = [
            {"name": name.text(data), "arguments": parse(arguments.text(data))}
            for name, arguments in zip(parts[::2], parts[1::2], strict=True)
        ]
        return {"text": _TRIMMED.value(said.text(data)), "calls": calls}

    def _parts(self, data: bytes) -> list[Part]:
        """The text, then a name and its arguments for each call."""
        at = text_end = self._text_end(data)
        calls: list[Part] = []
        while head := _HEAD.search(data, at):
            pointer, at = f"/calls/{len(calls) // 2}", value_end(data, head.end())
            calls.append(Part(f"{pointer}/name", *head.span(1)))
            calls.append(Part(f"{pointer}/arguments", head.end(), at, _JSON))
        return [Part("/text", 0, text_end if calls else len(data), _TRIMMED), *calls]

    def _text_end(self, data: bytes) -> int:
        if self._choice == "none":
            return len(data)
        if marker := self._format.text_ends_at:
            return end_before(data, 0, marker.encode())
        starts = (start.encode() for start in self._format.call_starts)
        return 0 if any(start.startswith(data[: len(start)]) for start in starts) else len(data)
