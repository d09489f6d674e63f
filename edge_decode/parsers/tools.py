"""Parses the answer to `Tools` into {"text": ..., "calls": [{"name": ..., "arguments": {...}}]}."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from edge_automata import Tools
from edge_automata.runtime import CALL_FORMATS, JSON, ArgumentTypes, Syntax, convert_arguments
from edge_decode.parsers.base import ParseError, Span, splits_number
from edge_decode.parsers.json_value import JsonParser, overlay_validated
from edge_decode.parsers.parts import AnswerPart, PartsParser, TrimmedParser
from edge_decode.parsers.pointers import find_end_before, find_leaves, find_pointer, find_value_end
from edge_decode.parsers.transcript import Leaf, Piece, Transcriber, Transcript
from edge_decode.result import ToolCall

_NAME = re.compile(rb'[^"(>{\[]*')
"""A tool's name has none of the characters that follow one."""
_JSON = JsonParser()
_TRIMMED = TrimmedParser()


@dataclass(frozen=True)
class _ArgumentsParser:
    """Parses one call's arguments by way of their JSON."""

    syntax: Syntax
    types: ArgumentTypes | None = None

    def transcribe(self, data: bytes) -> Transcript:
        if self.syntax is JSON:
            return Transcript((Piece(data, 0, len(data), is_copy=True),))
        return Transcriber(data, self.syntax, self.types).transcript

    def find_end(self, data: bytes, start: int) -> int:
        if self.syntax is JSON:
            return find_value_end(data, start)
        return start + Transcriber(data[start:], self.syntax, self.types).end

    def write_json(self, text: str) -> str:
        return self.transcribe(text.encode()).json.decode()

    def parse(self, text: str) -> Any:
        return _JSON.parse(self.write_json(text))

    def parse_partial(self, text: str) -> Any:
        return _JSON.parse_partial(self.write_json(text)) or {}

    def find_field(self, data: bytes, offset: int) -> str:
        transcript = self.transcribe(data)
        return find_pointer(transcript.json, transcript.find_offset(offset))

    def locate_fields(self, data: bytes) -> dict[str, Span]:
        transcript = self.transcribe(data)
        return {it: transcript.locate(*span) for it, span in find_leaves(transcript.json).items()}

    def find_leaf(self, data: bytes, start: int) -> Leaf | None:
        if self.syntax is JSON:
            return None
        return Transcriber(data, self.syntax, self.types).leaves.get(start)

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        return True


class ToolsParser(PartsParser):
    def __init__(self, spec: Tools) -> None:
        self._format = CALL_FORMATS[spec.format]
        self._choice = spec.tool_choice
        self._functions = {each.__name__: each for each in spec.pydantic_functions}
        self._is_one_call = not spec.parallel and spec.tool_choice not in ("auto", "none")
        tools = spec.tools if self._format.syntax.padding else ()
        self._types = {it["name"].encode(): ArgumentTypes(it["parameters"]) for it in tools}

    @property
    def syntax(self) -> Syntax:
        """That of the arguments."""
        return self._format.syntax

    def parse(self, text: str) -> dict[str, Any]:
        value = self._read(text, _ArgumentsParser.parse, is_finished=True)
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
        return self._read(text, _ArgumentsParser.parse_partial, is_finished=False)

    def split(self, text: str, is_whole: bool) -> tuple[str, tuple[ToolCall, ...]]:
        """Returns the text before any call, and the calls if the answer `is_whole`.

        Until then, text that may yet open a call is held back, so the text only ever grows. The
        arguments of a call are JSON, whatever the format.
        """
        parts = self._read(text, _ArgumentsParser.write_json, is_finished=is_whole)
        return parts["text"], tuple(ToolCall(**call) for call in parts["calls"] if is_whole)

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """A stop string ends only the text. Between calls, it would drop the later ones."""
        return start > self._find_text_end(data) or splits_number(data, start)

    def find_end(self, data: bytes) -> int:
        """Returns where the calls end, in a template's text that may go on after them."""
        if self._is_one_call and len(parts := self._split_parts(data)) > 2:
            end = parts[2].end + len(self._format.after_arguments + self._format.closing)
            return min(end, len(data))
        return len(data)

    def transcribe(self, data: bytes) -> Transcript:
        """Returns the JSON in an answer. In a format that is not JSON, that of its arguments."""
        if self._format.syntax is JSON:
            return _ArgumentsParser(JSON).transcribe(data)
        return Transcript.join(
            (part.start, part.parser.transcribe(data[part.start : part.end]))
            for part in self._split_parts(data)
            if isinstance(part.parser, _ArgumentsParser)
        )

    def transcribe_last_call(self, data: bytes) -> bytes:
        """Returns the last call's arguments as JSON, as far as they go. Empty before they begin."""
        part = self._split_parts(data)[-1]
        if not isinstance(part.parser, _ArgumentsParser):
            return b""
        return part.parser.transcribe(data[part.start : part.end]).json

    def _read(
        self, text: str, parse: Callable[[_ArgumentsParser, str], Any], is_finished: bool
    ) -> dict[str, Any]:
        data = text.encode()
        said, *parts = self._split_parts(data)
        if not is_finished:  # what may yet turn out to open a call is held back
            said = replace(said, end=self._find_text_end(data))
        calls = [
            {"name": name.text(data), "arguments": parse(arguments.parser, arguments.text(data))}
            for name, arguments in zip(parts[::2], parts[1::2], strict=False)
            if isinstance(arguments.parser, _ArgumentsParser)
        ]
        return {"text": _TRIMMED.parse(said.text(data)), "calls": calls}

    def _split_parts(self, data: bytes) -> list[AnswerPart]:
        """Returns the text, then the name and the arguments of each call, as far as they go."""
        form = self._format
        at = text_end = self._find_text_end(data)
        calls: list[AnswerPart] = []
        leads = [(opening + form.before_name).encode() for opening in form.openings]
        while lead := next((each for each in leads if data.startswith(each, at)), None):
            pointer, name = f"/calls/{len(calls) // 2}", next(_NAME.finditer(data, at + len(lead)))
            calls.append(AnswerPart(f"{pointer}/name", *name.span()))
            if name.end() == len(data) or not data.startswith(form.after_name.encode(), name.end()):
                break
            parser = _ArgumentsParser(form.syntax, self._types.get(name[0]))
            at = parser.find_end(data, start := name.end() + len(form.after_name))
            calls.append(AnswerPart(f"{pointer}/arguments", start, at, parser))
            if self._is_one_call:
                break
            leads = [(form.after_arguments + form.between + form.before_name).encode()]
        return [AnswerPart("/text", 0, text_end if calls else len(data), _TRIMMED), *calls]

    def _find_text_end(self, data: bytes) -> int:
        if self._choice == "none":
            return len(data)
        if marker := self._format.call_marker:
            return find_end_before(data, 0, marker.encode())
        starts = (start.encode() for start in self._format.call_starts)
        return 0 if any(start.startswith(data[: len(start)]) for start in starts) else len(data)
