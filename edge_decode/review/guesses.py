"""Takes out of a tool call the optional arguments that the model only guessed.

A small model fills in every argument that it is shown. Leaving one out lets its default apply.
"""

import re
from collections import defaultdict
from math import log

from edge_decode.decoding.sequence import Sequence
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.prefix_cache import common_prefix_length
from edge_decode.parsers.mentions import split_name
from edge_decode.review.value import Correction, WrittenValue, replace_from

_UNSURE = log(0.5)
_MAX_WORDS = 2
_STEM_LETTERS = 5
_COMMA = b", "
_KEY = re.compile(rb'(?:(?<=\{)|(?<=, ))"(?:[^"\\]|\\.)*": \Z')
_MAX_KEY_BYTES = 300


class GuessFilter:
    """Follows one answer. Guesses stay until its end, or the model would only write them again."""

    def __init__(self, prepared: PreparedRequest) -> None:
        self._prepared = prepared
        self._siblings: dict[str, list[object]] = defaultdict(list)  # by the parent's pointer
        self._guesses: list[tuple[int, int, bytes]] = []  # a span, and the comma of its syntax

    def limit_stable_length(self, length: int) -> int:
        return min([length, *(start - len(comma) for start, _, comma in self._guesses)])

    def observe(self, written: WrittenValue, is_optional: bool) -> None:
        parent, _, step = written.pointer.rpartition("/")
        earlier, start, leaf = self._siblings[parent], written.start, written.leaf
        if leaf:
            member, comma = leaf.member, leaf.syntax.comma.encode()
        else:
            key = _KEY.search(written.sequence.data, max(start - _MAX_KEY_BYTES, 0), start)
            member, comma = (key.start(), written.end) if key else None, _COMMA
        if member and is_optional and _is_guessed(written, earlier):
            self._guesses.append((*member, comma))
        elif step.isdigit() and not member and _is_stray_item(written, earlier):
            self._guesses.append((start, written.end, comma))
        earlier.append(written.value)

    def remove(self, sequence: Sequence) -> Correction | None:
        """Returns a whole answer without its guesses, if it has any and the grammar allows that."""
        data = text = bytes(sequence.data)
        while self._guesses:
            start, end, comma = self._guesses.pop()
            if text.endswith(comma, 0, start):
                start -= len(comma)
            elif text.startswith(comma, end):
                end += len(comma)
            text = text[:start] + text[end:]
        if text == data:
            return None
        offset = len(text[: common_prefix_length(data, text)].decode(errors="ignore").encode())
        tokens = replace_from(self._prepared, sequence, offset, text[offset:].decode(), True)
        return None if tokens is None else Correction(tokens, len(data))


def _is_guessed(written: WrittenValue, earlier: list[object]) -> bool:
    """Whether a value is empty, repeats another argument, or is unlikely and not in the input."""
    value, source = written.value, written.source
    if isinstance(value, str):
        count = source.count(value)
        if not value or 0 < count <= earlier.count(value):
            return True
        is_said = count > 0 or len(value.split()) > _MAX_WORDS  # no longer text is ever likely
    else:
        is_said = not isinstance(value, float) or source.has_number(value)
    is_asked_for = source.words.issuperset(written.key_words)
    return not (is_said or is_asked_for) and written.logprob < _UNSURE


def _is_stray_item(written: WrittenValue, earlier: list[object]) -> bool:
    """Whether an option in a list has no word of the input, though the first item has.

    Once it has begun a list of options, a small model goes on through those that it was shown.
    """
    if not (earlier and written.field.text_options):
        return False
    source = written.source.text.casefold()
    first, own = (
        any(word[:_STEM_LETTERS] in source for word in split_name(str(value)))
        for value in (earlier[0], written.value)
    )
    return first and not own
