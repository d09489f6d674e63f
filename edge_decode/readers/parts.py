"""An answer that is made of parts, each with a reader of its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from edge_decode.readers.plain import TEXT, Reader, splits_number
from edge_decode.readers.pointers import Span


@dataclass(frozen=True)
class Part:
    pointer: str
    start: int
    end: int
    reader: Reader = TEXT

    def text(self, data: bytes) -> str:
        return data[self.start : self.end].decode()


class PartsReader(ABC):
    @abstractmethod
    def _parts(self, data: bytes) -> list[Part]:
        """In order, as far as they have been written."""

    def field_at(self, data: bytes, offset: int) -> str:
        for part in self._parts(data):
            if part.start <= offset <= part.end:
                inner = part.reader.field_at(data[part.start : part.end], offset - part.start)
                return part.pointer + inner
        return ""

    def fields(self, data: bytes) -> dict[str, Span]:
        return {
            part.pointer + pointer: (part.start + start, part.start + end)
            for part in self._parts(data)
            for pointer, (start, end) in part.reader.fields(data[part.start : part.end]).items()
        }

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        """Where the grammar may end, the last part that has begun is the one being written."""
        part = self._parts(data[:start])[-1]
        return part.reader.splits_value(data[part.start :], start - part.start, end - part.start)


class TrimmedReader:
    """Text without the blanks around it."""

    def value(self, text: str) -> str:
        return text.encode().strip().decode()

    partial = value

    def field_at(self, data: bytes, offset: int) -> str:
        return ""

    def fields(self, data: bytes) -> dict[str, Span]:
        start = len(data) - len(data.lstrip())
        return {"": (start, start + len(data.strip()))} if data.strip() else {}

    def splits_value(self, data: bytes, start: int, end: int) -> bool:
        return splits_number(data, start)


def end_before(data: bytes, start: int, stop: bytes) -> int:
    """Where `stop` first stands from `start` on, or where it may be starting at the end."""
    found = data.find(stop, start) if stop else len(data)
    return found if found >= 0 else end_without(data, start, stop)


def end_without(data: bytes, start: int, ending: bytes) -> int:
    """The end of `data`, less as much of the start of `ending` as stands there."""
    ends = range(max(start, len(data) - len(ending)), len(data) + 1)
    return next(end for end in ends if ending.startswith(data[end:]))
