"""How likely the model was to write each field as it stands, had there been no mask.

A field's confidence is a product over the tokens that overlap it. At each, any token counts that
spells the same text, so a value is not blamed for how it was split. What leads up to the value (a
key, a space, the opening quote) is taken as given, and it may be closed in any way.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from math import exp
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from edge_automata import Vocabulary
from edge_decode.decoding.kernels import Floats
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.runner import ModelRunner
from edge_decode.result import Result
from edge_decode.scoring.logprobs import compute_logprobs, logsumexp

Selection = NDArray[np.bool_]
"""A set of tokens, as a flag for each id."""


class _TokenIndex:
    """Finds the tokens of a vocabulary by their bytes."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        texts = vocabulary.token_bytes
        tokens = sorted(filter(texts.__getitem__, range(len(texts))), key=texts.__getitem__)
        self._tokens = np.array(tokens, np.int32)  # in the order of their bytes
        self._texts = [texts[token] for token in tokens]
        self._size = len(texts)
        self.longest = max(map(len, texts))
        self.breaks: Selection = np.array([_ends_word(text) for text in texts])
        """The tokens that end a word: punctuation, a new line or a control token."""
        self.breaks[list(vocabulary.control_tokens)] = True

    def find_extensions(self, data: bytes) -> Selection:
        return self._find_between([(data, data + b"\xff" * self.longest)])

    def find_prefixes(self, data: bytes) -> Selection:
        starts = (data[:size] for size in range(1, min(len(data), self.longest) + 1))
        return self._find_between([(start, start + b"\0") for start in starts])

    def _find_between(self, bounds: list[tuple[bytes, bytes]]) -> Selection:
        selection = np.zeros(self._size, np.bool_)
        for low, high in bounds:
            first, last = bisect_left(self._texts, low), bisect_left(self._texts, high)
            selection[self._tokens[first:last]] = True
        return selection


_INDEXES: WeakKeyDictionary[Vocabulary, _TokenIndex] = WeakKeyDictionary()


@dataclass(frozen=True)
class _ScoredField:
    pointer: str
    start: int
    end: int
    is_quoted: bool
    """If true, `start` is after the opening quote, and `end` after the closing one."""


def score_fields(model: ModelRunner, prepared: PreparedRequest, result: Result) -> dict[str, float]:
    """Returns the confidence of each leaf of the value, by JSON pointer. Raises Interrupted."""
    texts = [prepared.vocabulary.token_bytes[token] for token in result.token_ids]
    offsets = [0, *accumulate(map(len, texts))]
    data = b"".join(texts)  # which may go on into a stop string
    spans = prepared.parser.locate_fields(data[: len(result.text.encode())])
    fields = [_make_field(data, pointer, *span) for pointer, span in spans.items()]
    touched: dict[int, list[_ScoredField]] = defaultdict(list)
    for field in fields:
        # With no quote to end it, a value ends only when the model writes something else.
        last = (bisect_left if field.is_quoted else bisect_right)(offsets, field.end)
        for place in range(bisect_right(offsets, field.start) - 1, last):
            touched[place].append(field)
    places = range(min(touched, default=0), max(touched, default=-1) + 1)
    index = _get_index(prepared.vocabulary)
    logs = {field.pointer: 0.0 for field in fields}
    with model.turn(prepared.tracker):
        rows = compute_logprobs(model, prepared.prompt, result.token_ids, places, prepared.tracker)
        for place, row in zip(places, rows, strict=True):
            for field in touched[place]:
                logs[field.pointer] += _score_token(row, index, data, offsets[place], field)
    return {pointer: exp(min(log, 0.0)) for pointer, log in logs.items()}


def sum_break_logprobs(row: Floats, vocabulary: Vocabulary) -> float:
    """Returns the log-probability that a word ends here, whichever token ends it."""
    return _sum_logprobs(row, _get_index(vocabulary).breaks)


def _get_index(vocabulary: Vocabulary) -> _TokenIndex:
    if (index := _INDEXES.get(vocabulary)) is None:
        index = _INDEXES[vocabulary] = _TokenIndex(vocabulary)
    return index


def _make_field(data: bytes, pointer: str, start: int, end: int) -> _ScoredField:
    is_quoted = end - start > 1 and data[start] == data[end - 1] == ord('"')
    return _ScoredField(pointer, start + is_quoted, end, is_quoted)


def _score_token(
    row: Floats, index: _TokenIndex, data: bytes, at: int, field: _ScoredField
) -> float:
    """Scores the token at byte `at` as part of the field, given the text before the field."""
    lead = data[at : field.start]
    given = index.find_extensions(lead)
    agreeing = given & _find_agreeing(index, data, at, field)
    return _sum_logprobs(row, agreeing) - (_sum_logprobs(row, given) if lead else 0.0)


def _find_agreeing(index: _TokenIndex, data: bytes, at: int, field: _ScoredField) -> Selection:
    ahead = data[at : at + index.longest]
    agreeing = index.find_prefixes(ahead)
    size = field.end - at
    if field.is_quoted:
        return agreeing | index.find_extensions(ahead[:size])
    if size:
        return agreeing
    if data[at - 1 : at].isdigit():
        return agreeing | (index.breaks & ~index.find_extensions(b"."))
    return agreeing | index.breaks


def _sum_logprobs(row: Floats, selection: Selection) -> float:
    """Sums the tokens' probabilities. A model may have more or fewer logits than tokens."""
    return logsumexp(row[: len(selection)][selection[: len(row)]])


def _ends_word(text: bytes) -> bool:
    first = text.lstrip(b" ")[:1]
    return bool(first) and first.isascii() and not first.isalnum() and first not in b"_-"
