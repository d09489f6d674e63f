"""Ends an array in which the model repeats its items, as small models do without end."""

from collections import Counter

from edge_decode.decoding.sequence import Sequence
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.parsers import ToolsParser
from edge_decode.parsers.base import Span
from edge_decode.parsers.mentions import InputText
from edge_decode.parsers.pointers import find_array_items
from edge_decode.review.value import Correction, read_string, replace_from

_LOOP_ITEMS = 3
_LOOP_SHORT_ITEMS = 24
"""Numbers, booleans and letters repeat in real data too, so a loop of them must be longer."""
_MAX_COUNT = 100


class LoopBreaker:
    """Follows one answer. A loop is a run of items that the array has and the input does not."""

    def __init__(self, prepared: PreparedRequest, source: InputText) -> None:
        self.stable_length = 0
        """Where a run starts that may yet become a loop, or else the answer's length."""
        self._prepared, self._source = prepared, source
        self._tried: set[int] = set()  # the start of each array that has had a loop

    def check(self, sequence: Sequence) -> Correction | None:
        """Returns the answer with an array closed before its loop, if it has one."""
        self.stable_length = len(sequence.data)
        # What steering wrote is not the model's loop, and closing it would hide the cut.
        data = bytes(sequence.data[: min(sequence.cuts, default=None)])
        if b"[" not in data:
            return None
        parser = self._prepared.parser
        transcript = parser.transcribe(data) if isinstance(parser, ToolsParser) else None
        data = transcript.json if transcript else data
        for items, open_at in find_array_items(data):
            if not items or items[0][0] in self._tried:
                continue
            start, is_loop = self._find_run(data, items)
            offset = transcript.locate(start - 1, start)[1] if transcript else start
            if is_loop:
                self._tried.add(items[0][0])
                if tokens := replace_from(self._prepared, sequence, offset, "]"):
                    return Correction(tokens, offset)
            elif open_at is not None:
                begun = data[open_at:].strip()
                if start < items[-1][1] or any(data.startswith(begun, at) for at, _ in items):
                    self.stable_length = min(self.stable_length, offset)
        return None

    def _find_run(self, data: bytes, items: list[Span]) -> tuple[int, bool]:
        """Returns the end of the last new item, and whether the repeats after it are a loop."""
        seen: Counter[bytes] = Counter()
        start = length = 0
        for begin, end in items:
            seen[item := data[begin:end]] += 1
            if seen[item] == 1 or seen[item] <= self._count_asked(item):
                start, length = end, 0
            elif (length := length + 1) >= (_LOOP_SHORT_ITEMS if _is_short(item) else _LOOP_ITEMS):
                return start, True
        return start, False

    def _count_asked(self, item: bytes) -> int:
        """Returns how often the input has an item, or a count that it gives, as in "five times"."""
        source, text = self._source, item.decode(errors="replace")
        counts = (
            int(number)
            for number, _, end in source.numbers
            if number <= _MAX_COUNT and (_is_short(item) or source.text.startswith(" times", end))
        )
        return max(source.count(read_string(text) or text), max(counts, default=0))


def _is_short(item: bytes) -> bool:
    return len(item) <= len('"x"') or not item.startswith((b'"', b"{"))
