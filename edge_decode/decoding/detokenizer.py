"""Turns a growing sequence into text that is safe to show."""

import codecs
from bisect import bisect_right
from collections.abc import Callable

from edge_decode.decoding.sequence import Sequence


class Detokenizer:
    """Holds back half a character, and any text that a stop string or a review may take back."""

    def __init__(self, sequence: Sequence, get_reviewed: Callable[[], int] | None = None) -> None:
        self._sequence = sequence
        self._get_reviewed = get_reviewed

    def decode(self, is_last: bool = False) -> str:
        """Returns all the text so far. With `is_last`, no stop string is waited for."""
        sequence = self._sequence
        data = sequence.data if is_last else sequence.data[: self._stable_length()]
        # Only an answer without a grammar can be broken UTF-8.
        is_whole = sequence.is_finished and not sequence.is_cut_off
        return codecs.utf_8_decode(data, "replace", is_whole)[0]

    def stable_tokens(self) -> list[int]:
        """Returns the tokens that no stop string can take back."""
        sequence = self._sequence
        if sequence.is_finished:
            return sequence.tokens
        ends = sequence.list_offsets()[1:]
        return sequence.tokens[: bisect_right(ends, self._stable_length())]

    def _stable_length(self) -> int:
        sequence = self._sequence
        if sequence.is_finished:
            return len(sequence.data)
        length = self._get_reviewed() if self._get_reviewed else len(sequence.data)
        stops = sequence.stop_strings
        return min(length, stops.stable_length(sequence.data)) if stops else length
