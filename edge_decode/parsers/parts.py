"""The base of the parsers whose answers are made of parts: tool calls, and templates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from edge_decode.parsers.base import TEXT, Parser, Span, TextParser
from edge_decode.parsers.transcript import Leaf


@dataclass(frozen=True)
class AnswerPart:
    """A span of the answer, the JSON pointer of its value, and the parser for it."""

    pointer: str
    start: int
    end: int
    parser: Parser = TEXT

    def text(self, data: bytes) -> str:
        return data[self.start : self.end].decode()


class PartsParser(ABC):
    @abstractmethod
    def _split_parts(self, data: bytes) -> list[AnswerPart]:
        """Returns the parts that have begun, in order."""

    def find_field(self, data: bytes, offset: int) -> str:
        for part in self._split_parts(data):
            if part.start <= offset <= part.end:
                inner = part.parser.find_field(data[part.start : part.end], offset - part.start)
                return part.pointer + inner
        return ""

    def locate_fields(self, data: bytes) -> dict[str, Span]:
        return {
            part.pointer + pointer: (part.start + start, part.start + end)
            for part in self._split_parts(data)
            for pointer, (start, end) in part.parser.locate_fields(
                data[part.start : part.end]
            ).items()
        }

    def find_leaf(self, data: bytes, start: int) -> Leaf | None:
        part = next((it for it in self._split_parts(data) if it.start <= start < it.end), None)
        if part is None:
            return None
        leaf = part.parser.find_leaf(data[part.start : part.end], start - part.start)
        if leaf and leaf.member:
            return replace(leaf, member=(part.start + leaf.member[0], part.start + leaf.member[1]))
        return leaf

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """Where the grammar may end, the last part that has begun is the one being written."""
        part = self._split_parts(data[:start])[-1]
        return part.parser.splits_value(data[part.start :], start - part.start, end - part.start)


class TrimmedParser(TextParser):
    """Parses free text, without the white space around it."""

    def parse(self, text: str) -> str:
        return text.encode().strip().decode()

    parse_partial = parse

    def locate_fields(self, data: bytes) -> dict[str, Span]:
        start = len(data) - len(data.lstrip())
        return {"": (start, start + len(data.strip()))} if data.strip() else {}
