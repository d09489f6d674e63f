"""Turns an input into the features that the classifier and the tagger weigh.

A feature is a short string, such as "the word before is 'for'". It is stored as its CRC-32, so a
change to any feature here needs a new `VERSION` in `storage.py`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from edge_decode.examples.encoder import Encoder, Encoding, Floats
from edge_decode.parsers.mentions import InputText, find_durations, find_numbers

NGRAM_BUCKETS = 4096
MAX_WORDS = 1_500
"""Of an input to tag. Each punctuation mark counts as a word."""

_WORD = re.compile(r"[^\W\d_\u2e80-\ud7ff]+|\d+|\S")
"""Letters, digits, or one other character. So "8pm" is two words, and a value may end inside it."""
_REPEATS = re.compile(r"(.)\1+")
_HEX = "[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){0,6}"
_ENTITIES = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "integer": r"(?<![\w.:/-])\d+(?!\w|[.:/-]\d)",
        "time": r"\d{1,2}(?::\d\d){1,2}(?: ?[ap]\.?m)?|\d{1,2} ?[ap]\.?m\b",
        "date": r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}",
        "address": r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}|(?<![\w:])(?:(?:[0-9a-f]{1,4}:){7}"
        rf"[0-9a-f]{{1,4}}|(?:{_HEX})?::{_HEX})(?!\w|\.\d)",
        "identifier": r"\w+(?:[.@-]\w+)*",
        "unspaced": r"\S+",
        "enclosed": r"""(?<=["'`(\[<])[^"'`()\[\]<>\\]+(?=["'`)\]>\\])""",
        "capitalized": r"(?-i:\b[A-Z]\w*(?: [A-Z]\w*)*)",
    }.items()
}
"""Common kinds of value. A span that is exactly one of them has that as a feature."""
_COUNTED = ("integer", "time", "date", "address")
"""For these it also matters whether a span is the first of its kind."""


class SparseRows(NamedTuple):
    """A matrix of ones, in compressed sparse rows."""

    starts: NDArray[np.int64]
    """[rows + 1]: where each row starts in `columns`."""
    columns: NDArray[np.int64]

    @classmethod
    def from_rows(cls, rows: Iterable[Iterable[int]]) -> "SparseRows":
        starts, columns = [0], list[int]()
        for row in rows:
            columns += row
            starts.append(len(columns))
        return cls(np.array(starts, np.int64), np.array(columns, np.int64))


class Sentence:
    """One input, split into words. A span is the index of its first word and of its last."""

    def __init__(self, text: str, encoder: Encoder | None) -> None:
        self.text = text
        self.mentions = InputText([text])
        self.bounds = [match.span() for match in _WORD.finditer(text)]
        """Where each word starts and ends, in characters."""
        self.words = [text[start:end].lower() for start, end in self.bounds]
        encoding = encoder.encode(text) if encoder else None
        self.embedding = encoding.sentence if encoding else np.zeros(0, np.float32)
        self.word_vectors = self._pool_words(encoding)
        """[words, layers * width]. Without an encoder the width is 0."""
        self._numbers: dict[int, dict[tuple[int, int], int | float]] = {}
        self._shapes = [_get_shape(text[start:end]) for start, end in self.bounds]
        # Whether each word follows the one before it with no space. The last entry is the end.
        self._is_joined = [False, *(a[1] == b[0] for a, b in pairwise(self.bounds)), False]

    def get_text(self, first: int, last: int) -> str:
        return self.text[self.bounds[first][0] : self.bounds[last][1]]

    def count_spaces(self, first: int, last: int) -> int:
        return self._is_joined[first + 1 : last + 1].count(False)

    def get_numbers(self, unit: int = 0) -> dict[tuple[int, int], int | float]:
        """Returns the value of each span that is a number.

        With a `unit`, in seconds, a length of time is one span, and counts in that unit.
        """
        if unit not in self._numbers:
            firsts, lasts = self._word_indices
            durations = find_durations(self.text) if unit else []
            found = [(seconds / unit, start, end) for seconds, start, end in durations]
            taken = {at for _, start, end in durations for at in range(start, end)}
            found += (it for it in find_numbers(self.text) if it.start not in taken)
            self._numbers[unit] = {
                (firsts[start], lasts[end]): int(value) if value == int(value) else float(value)
                for value, start, end in found
                if start in firsts and end in lasts
            }
        return self._numbers[unit]

    def find_spans(self, value: object, unit: int = 0) -> list[tuple[int, int]]:
        """Returns the spans that a string or a number may be copied from, the plainest first."""
        spans = []
        if isinstance(value, str) and value:
            firsts, lasts = self._word_indices
            found = re.finditer(f"(?={re.escape(value)})", self.text, re.IGNORECASE)
            bounds = ((match.start(), match.start() + len(value)) for match in found)
            spans = [(firsts[a], lasts[b]) for a, b in bounds if a in firsts and b in lasts]
        elif type(value) in (int, float):
            spans = [span for span, number in self.get_numbers(unit).items() if number == value]
        return sorted(spans, key=lambda it: self._is_joined[it[0]] + self._is_joined[it[1] + 1])

    def widen(self, first: int, last: int) -> tuple[int, int]:
        """Returns a span with the rest of any name or number that it is only a part of.

        So "Jean" becomes "Jean-Luc", "Carol" becomes "Carol Jones", and "5" becomes "2,5".
        """
        while step := self._count_linked(first, -1):
            first -= step
        while step := self._count_linked(last, 1):
            last += step
        return first, last

    def _count_linked(self, index: int, direction: int) -> int:
        """Returns by how many words the name or number at an index goes on in a direction."""
        near, far = index + direction, index + 2 * direction
        word, mark, beyond = (_get(self.words, each) for each in (index, near, far))
        links = ",./" if word.isdigit() and beyond.isdigit() else "-'’"
        is_joined = beyond.isalnum() and self.count_spaces(*sorted((index, far))) == 0
        if is_joined and mark in links and word.isdigit() == beyond.isdigit() and beyond != "s":
            return 2
        is_inside = _get(self.words, near - 1) not in ("", ".", "!", "?", ":")  # a sentence
        return int(is_inside and _get(self._shapes, index) == _get(self._shapes, near) == "Xx")

    def list_spans(self, max_words: int, max_spaces: int) -> Iterator[tuple[int, int]]:
        """Yields every span up to a size, ordered by first word."""
        for first in range(len(self.words)):
            for last in range(first, min(first + max_words, len(self.words))):
                if self.count_spaces(first, last) > max_spaces:
                    break
                yield first, last

    def hash_word_features(self) -> SparseRows:
        letters = [index for index, word in enumerate(self.words) if word.isalpha()]
        places = np.searchsorted(letters, range(len(self.words) + 1)).tolist()
        return SparseRows.from_rows(
            _hash(self._list_word_features(i, letters[max(a - 3, 0) : a], letters[b : b + 2]))
            for i, (a, b) in enumerate(pairwise(places))
        )

    def hash_span_features(self, spans: Iterable[tuple[int, int]]) -> SparseRows:
        entities: dict[tuple[int, int], list[str]] = defaultdict(list)
        for name, pattern in _ENTITIES.items():
            for count, match in enumerate(pattern.finditer(self.text)):
                entities[match.span()] += [name, *[f"{name} {min(count, 2)}"] * (name in _COUNTED)]
        for first, last in self.get_numbers() | self.get_numbers(unit=1):
            entities[self.bounds[first][0], self.bounds[last][1]].append("number")
        return SparseRows.from_rows(_hash(self._list_span_features(*it, entities)) for it in spans)

    def _list_word_features(self, i: int, before: list[int], after: list[int]) -> list[str]:
        """`before` and `after` are the nearest words of letters, which skip punctuation."""
        words = [_get(self.words, i + step) for step in range(-2, 3)]
        shapes = [_get(self._shapes, i + step) for step in range(-2, 3)]
        word, shape, joined = words[2], shapes[2], self._is_joined[i : i + 2]
        previous = self.words[before[-1]] if before else ""
        return [
            "bias",
            f"joined {joined}",
            f"prefix {word[:3]}",
            f"suffix {word[-3:]}",
            f"ending {word[-2:]}",
            f"size {shape} {min(len(word), 5)}",
            f"joined {shape} {joined}",
            *(f"word {step} {each}" for step, each in enumerate(words)),
            *(f"shape {step} {each}" for step, each in enumerate(shapes)),
            *(f"pair {step} {a} {b}" for step, (a, b) in enumerate(pairwise(words))),
            f"left shapes {shapes[1]} {shape} {joined[0]}",
            f"right shapes {shape} {shapes[3]} {joined[1]}",
            f"previous {previous}",
            f"previous stem {previous[:4]}",
            f"next {self.words[after[0]] if after else ''}",
            *(f"before {self.words[each]}" for each in before),
            *(f"after {self.words[each]}" for each in after),
        ]

    def _list_span_features(
        self, first: int, last: int, entities: dict[tuple[int, int], list[str]]
    ) -> list[str]:
        start, end = self.bounds[first][0], self.bounds[last][1]
        shape = self._shapes[first] + "".join(
            " " * (not self._is_joined[i]) + self._shapes[i] for i in range(first + 1, last + 1)
        )
        kinds = sorted(set(shape))
        sides = (self.text[start - 1 : start], self.text[end : end + 1])
        left, right = ("a" if side.isalnum() else side for side in sides)
        return [
            f"words {min(last - first, 6)}",
            f"spaces {min(shape.count(' '), 4)}",
            f"text {' '.join(self.words[first : last + 1])}",
            f"shape {shape}",
            f"kinds {''.join(kinds)}",
            f"between {_get(self.words, first - 1)} {_get(self.words, last + 1)}",
            f"left {left}",
            f"right {right}",
            f"sides {left} {right}",
            f"digits {self.text[start]} {end - start}" if shape == "d" else "not digits",
            *entities.get((start, end), ["no entity"]) * 2,  # twice, so that they weigh more
            *(f"has {kind}" for kind in kinds if not kind.isalpha()),
        ]

    @cached_property
    def _word_indices(self) -> tuple[dict[int, int], dict[int, int]]:
        """The word that starts, and the word that ends, at each character offset."""
        indexed = list(enumerate(self.bounds))
        return {start: i for i, (start, _) in indexed}, {end: i for i, (_, end) in indexed}

    def _pool_words(self, encoding: Encoding | None) -> NDArray[np.float16]:
        """Returns each word's mean over the encoder's tokens that overlap it."""
        if encoding is None:
            return np.zeros((len(self.words), 0), np.float16)
        words, tokens = np.reshape(self.bounds, (-1, 2)), np.array(encoding.offsets)
        overlaps = (tokens[:, 0] < words[:, 1:]) & (tokens[:, 1] > words[:, :1])
        shares = overlaps / np.maximum(overlaps.sum(axis=1, keepdims=True), 1)
        return np.asarray(shares.astype(np.float32) @ encoding.tokens, np.float16)


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def count_ngrams(text: str) -> Floats:
    """Returns the text's words, word pairs and runs of 3 and 4 letters as a vector of length 1."""
    words = _WORD.findall(text.lower())
    grams = [*words, *map(" ".join, pairwise(["^", *words, "$"]))]
    for word in (f"<{word}>" for word in words if word.isalpha()):
        grams += [word[i : i + size] for size in (3, 4) for i in range(len(word) - size + 1)]
    counts = np.sqrt(np.bincount(np.array(_hash(grams)) % NGRAM_BUCKETS, minlength=NGRAM_BUCKETS))
    return np.asarray(counts / np.linalg.norm(counts), np.float32)


def _hash(features: Iterable[str]) -> list[int]:
    return [crc32(feature.encode()) for feature in features]


def _get(items: list[str], index: int) -> str:
    return items[index] if 0 <= index < len(items) else ""


def _get_shape(word: str) -> str:
    """Returns "Xx" for "Paris", and "d" for "2024"."""
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return _REPEATS.sub(r"\1", "".join(kinds))
