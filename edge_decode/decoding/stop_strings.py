"""Finds the stop string that ends an answer."""

from collections.abc import Callable, Iterable
from copy import copy

from edge_decode.parsers import Parser

_MORE = b"0"
"""Text that would continue a number or a word."""


class StopStrings:
    """Follows one answer. A stop string ends it unless that would cut a value in two.

    That can depend on the next characters, as in "12." and "12.5", so a match may have to wait.
    """

    def __init__(self, stops: Iterable[str], parser: Parser) -> None:
        self._stops = [stop.encode() for stop in stops]
        self._parser = parser
        self._searched = 0
        self._waiting: list[tuple[int, int]] = []  # the end and the start of each match, in order

    def fork(self) -> "StopStrings":
        other = copy(self)
        other._waiting = self._waiting.copy()
        return other

    def find(self, data: bytearray, is_final: bool, could_end: Callable[[int], bool]) -> int | None:
        """Returns the offset at which the answer ends, if it does, given all its text so far.

        The first match to be whole counts, so that the place does not depend on the tokens.
        `is_final` says that no text will follow, and `could_end` where the grammar may end.
        """
        self._waiting += sorted(
            (start + len(stop), start)
            for stop in self._stops
            if (first := data.find(stop, max(self._searched - len(stop) + 1, 0))) >= 0
            for start in range(first, len(data) - len(stop) + 1)
            if data.startswith(stop, start)
        )
        self._searched = len(data)
        splits_value = self._parser.splits_value
        while self._waiting:
            (end, start), text = self._waiting[0], bytes(data)
            if could_end(start) and not splits_value(text, start, end):
                return start if is_final or not splits_value(text + _MORE, start, end) else None
            del self._waiting[0]
        return None

    def stable_length(self, data: bytearray) -> int:
        """Returns how many bytes of the text no stop string can take back."""
        size = len(data)
        begun = (
            start
            for stop in self._stops
            for start in range(max(size - len(stop) + 1, 0), size)
            if stop.startswith(data[start:])
        )
        return min([size, *begun, *(start for _, start in self._waiting)])
