"""Reads an answer to a `Template` from left to right. Its compile made sure of each slot's end."""

import re
from typing import Any

from edge_automata.specs import Choice, JsonSchema, Regex, Tools, pydantic_model_of
from edge_automata.template.syntax import FreeText, Integer, Kind, Outline, Slot, Thinking
from edge_automata.tools.formats import END_THINK, THINK
from edge_decode.readers.parts import Part, PartsReader, TrimmedReader, end_before, end_without
from edge_decode.readers.plain import OPTION, PATTERN, TEXT, JsonReader, Reader
from edge_decode.readers.pointers import value_end
from edge_decode.readers.tools import ToolsReader

_DIGITS = re.compile(rb"-?[0-9]+")


class TemplateReader(PartsReader):
    def __init__(self, outline: Outline, gives_instances: bool = True) -> None:
        self._outline = outline
        self._readers = [_reader(slot.kind, gives_instances) for slot in outline.slots]
        self._options = {
            slot.name: frozenset(option.encode() for option in slot.kind.options)
            for slot in outline.slots
            if isinstance(slot.kind, Choice)
        }

    def value(self, text: str) -> dict[str, Any]:
        data = text.encode()
        return {part.pointer[1:]: part.reader.value(part.text(data)) for part in self._parts(data)}

    def partial(self, text: str) -> dict[str, Any]:
        data = text.encode()
        begun = (part for part in self._parts(data) if part.start < len(data))
        return {part.pointer[1:]: part.reader.partial(part.text(data)) for part in begun}

    def _parts(self, data: bytes) -> list[Part]:
        parts = []
        fixed, at = self._outline.opening, 0
        for slot, reader in zip(self._outline.slots, self._readers, strict=True):
            opening, closing = (THINK, END_THINK) if isinstance(slot.kind, Thinking) else ("", "")
            if not data.startswith(before := (fixed + opening).encode(), at):
                break
            start = at + len(before)
            fixed, at = closing + slot.after, self._end(slot, data, start)
            parts.append(Part(f"/{slot.name}", start, at, reader))
        return parts

    def _end(self, slot: Slot, data: bytes, start: int) -> int:
        after = slot.after.encode()
        match slot.kind:
            case FreeText():
                return end_before(data, start, slot.stop.encode())
            case Thinking():
                return end_before(data, start, END_THINK.encode())
            case Integer():
                return digits.end() if (digits := _DIGITS.match(data, start)) else len(data)
            case JsonSchema():
                return value_end(data, start)
            case Tools() as tools:
                return start + ToolsReader(tools).end(data[start:])
            case _ if slot is self._outline.slots[-1]:
                return end_without(data, start, after)
            case Regex():
                return end_before(data, start, after)
            case Choice():
                for end in range(start, len(data) + 1):
                    if data.startswith(after, end) and data[start:end] in self._options[slot.name]:
                        return end
                return end_without(data, start, after)


def _reader(kind: Kind, gives_instance: bool) -> Reader:
    match kind:
        case JsonSchema():
            return JsonReader(pydantic_model_of(kind), gives_instance)
        case Integer():
            return JsonReader()
        case Tools():
            return ToolsReader(kind)
        case Thinking():
            return TrimmedReader()
        case Choice():
            return OPTION
        case Regex():
            return PATTERN
    return TEXT
