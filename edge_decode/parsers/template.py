"""Parses the answer to a `Template` into a dict by slot name.

It reads from left to right. The compiler refuses a template in which that could misplace a slot.
"""

import re
from typing import Any

from edge_automata import Choice, JsonSchema, Regex, Template, Tools
from edge_automata.runtime import (
    END_THINK,
    THINK,
    IntegerSlot,
    TemplateSlot,
    TextSlot,
    ThinkingSlot,
    parse_template,
)
from edge_decode.parsers.base import OPTION, PATTERN, Parser
from edge_decode.parsers.json_value import JsonParser
from edge_decode.parsers.parts import AnswerPart, PartsParser, TrimmedParser
from edge_decode.parsers.pointers import find_end_before, find_end_without, find_value_end
from edge_decode.parsers.tools import ToolsParser

_DIGITS = re.compile(rb"-?[0-9]+")


class TemplateParser(PartsParser):
    def __init__(self, spec: Template, gives_instances: bool = True) -> None:
        self._outline = outline = parse_template(spec)
        self._parsers = [_make_slot_parser(slot.kind, gives_instances) for slot in outline.slots]
        self._options = {
            slot.name: frozenset(option.encode() for option in slot.kind.options)
            for slot in outline.slots
            if isinstance(slot.kind, Choice)
        }

    def parse(self, text: str) -> dict[str, Any]:
        data = text.encode()
        return {
            part.pointer[1:]: part.parser.parse(part.text(data)) for part in self._split_parts(data)
        }

    def parse_partial(self, text: str) -> dict[str, Any]:
        data = text.encode()
        begun = (part for part in self._split_parts(data) if part.start < len(data))
        return {part.pointer[1:]: part.parser.parse_partial(part.text(data)) for part in begun}

    def _split_parts(self, data: bytes) -> list[AnswerPart]:
        parts = []
        fixed, at = self._outline.opening, 0
        for slot, parser in zip(self._outline.slots, self._parsers, strict=True):
            opening, closing = (
                (THINK, END_THINK) if isinstance(slot.kind, ThinkingSlot) else ("", "")
            )
            if not data.startswith(before := (fixed + opening).encode(), at):
                break
            start = at + len(before)
            fixed, at = closing + slot.after, self._find_slot_end(slot, data, start)
            parts.append(AnswerPart(f"/{slot.name}", start, at, parser))
        return parts

    def _find_slot_end(self, slot: TemplateSlot, data: bytes, start: int) -> int:
        after = slot.after.encode()
        match slot.kind:
            case TextSlot():
                return find_end_before(data, start, slot.stop.encode())
            case ThinkingSlot():
                return find_end_before(data, start, END_THINK.encode())
            case IntegerSlot():
                return digits.end() if (digits := _DIGITS.match(data, start)) else len(data)
            case JsonSchema():
                return find_value_end(data, start)
            case Tools() as tools:
                return start + ToolsParser(tools).find_end(data[start:])
            case _ if slot is self._outline.slots[-1]:
                return find_end_without(data, start, after)
            case Regex():
                return find_end_before(data, start, after)
            case Choice():
                for end in range(start, len(data) + 1):
                    if data.startswith(after, end) and data[start:end] in self._options[slot.name]:
                        return end
                return find_end_without(data, start, after)


def _make_slot_parser(kind: object, gives_instance: bool) -> Parser:
    match kind:
        case JsonSchema():
            return JsonParser(kind.pydantic_model, gives_instance)
        case IntegerSlot():
            return JsonParser()
        case Tools():
            return ToolsParser(kind)
        case ThinkingSlot():
            return TrimmedParser()
        case Choice():
            return OPTION
    return PATTERN
