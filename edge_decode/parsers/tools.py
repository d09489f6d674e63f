"""Parses the answer to `Tools` into {"text": ..., "calls": [{"name": ..., "arguments": {...}}]}."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from edge_automata import Tools
from edge_automata.runtime import CALL_FORMATS, convert_arguments
from edge_decode.parsers.base import ParseError, splits_number
from edge_decode.parsers.json_value import JsonParser, overlay_validated
from edge_decode.parsers.parts import AnswerPart, PartsParser, TrimmedParser, find_end_before
from edge_decode.parsers.pointers import find_value_end
from edge_decode.result import ToolCall

_HEAD = re.compile(rb'\{"name": "([^"]+)", "\w+": ')
_JSON = JsonParser()
_TRIMMED = TrimmedParser()


class ToolsParser(PartsParser):
    def __init__(self, spec: Tools) -> None:
        self._format = CALL_FORMATS[spec.format]
        self._choice = spec.tool_choice
        self._functions = {each.__name__: each for each in spec.pydantic_functions}
        self._is_one_call = not spec.parallel and spec.tool_choice not in ("auto", "none")

    def parse(self, text: str) -> dict[str, Any]:
        value = self._read(text, _JSON.parse, is_finished=True)
        for call in value["calls"]:
            try:
                if function := self._functions.get(call["name"]):
                    validated = convert_arguments(function, call["arguments"])
                    call["arguments"] = overlay_validated(call["arguments"], validated)
            except ValueError as error:
                reason = f"the arguments of {call['name']} fail a check of their types: {error}"
                raise ParseError(reason) from error
        return value

    def parse_partial(self, text: str) -> dict[str, Any]:
        return self._read(
            text, lambda arguments: _JSON.parse_partial(arguments) or {}, is_finished=False
        )

    def split(self, text: str, is_whole: bool) -> tuple[str, tuple[ToolCall, ...]]:
        """Returns the text before any call, and the calls if the answer `is_whole`.

        Until then, text that may yet open a call is held back, so the text only ever grows.
        """
        parts = self._read(text, str, is_finished=is_whole)
        return parts["text"], tuple(ToolCall(**call) for call in parts["calls"] if is_whole)

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """A stop string ends only the text. Between calls, it would drop the later ones."""
        return start > self._find_text_end(data) or splits_number(data, start)

    def find_end(self, data: bytes) -> int:
        """Returns where the calls end, in a template's text that may go on after them."""
        if self._is_one_call and (head := _HEAD.search(data)):
            end = find_value_end(data, head.end()) + len("}" + self._format.closing)
            return min(end, len(data))
        return len(data)

    def _read(self, text: str, parse: Callable[[str], Any], is_finished: bool) -> dict[str, Any]:
        data = text.encode()
        said, *parts = self._split_parts(data)
        if not is_finished:  # what may yet turn out to open a call is held back
            said = replace(said, end=self._find_text_end(data))
        calls = [
            {"name": name.text(data), "arguments": parse(arguments.text(data))}
            for name, arguments in zip(parts[::2], parts[1::2], strict=True)
        ]
        return {"text": _TRIMMED.parse(said.text(data)), "calls": calls}

    def _split_parts(self, data: bytes) -> list[AnswerPart]:
        """Returns the text, then the name and the arguments of each call."""
        at = text_end = self._find_text_end(data)
        calls: list[AnswerPart] = []
        while head := _HEAD.search(data, at):
            pointer, at = f"/calls/{len(calls) // 2}", find_value_end(data, head.end())
            calls.append(AnswerPart(f"{pointer}/name", *head.span(1)))
            calls.append(AnswerPart(f"{pointer}/arguments", head.end(), at, _JSON))
        return [AnswerPart("/text", 0, text_end if calls else len(data), _TRIMMED), *calls]

    def _find_text_end(self, data: bytes) -> int:
        if self._choice == "none":
            return len(data)
        if marker := self._format.call_marker:
            return find_end_before(data, 0, marker.encode())
        starts = (start.encode() for start in self._format.call_starts)
        return 0 if any(start.startswith(data[: len(start)]) for start in starts) else len(data)
