"""Finds the spans of an input that its answer copies: a semi-Markov CRF.

A span's score for a field adds up weights of its first word, its last word, each word in it, and
the span as a whole. Fields of the same name share their weights across tools.

The weights are the mean of two fits. In one, spans compete for words, which tells similar fields
apart. In the other, each field picks one span or none, which tells a value from its lookalikes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_decode.examples import kernels
from edge_decode.examples.encoder import Floats
from edge_decode.examples.features import Sentence, SparseRows
from edge_decode.examples.kernels import Doubles, Indices
from edge_decode.examples.lbfgs import minimize

TaggedSpan = tuple[int, int, int]
"""A first word, a last word and a label. Labels count from 1, and each stands for a field."""

_FIRST, _INSIDE, _LAST = range(_ROLES := 3)
_SHARED_LABEL, _SHARED_WEIGHT = 0, 0.5
"""This label's weights count towards every field, so all learn what any value looks like."""
_LABEL_BITS = 24
_PENALTY = 0.3
_COMPONENTS = 256
_VECTOR_LENGTH = 6.0
_NEIGHBOR_WEIGHT = 0.6
_SAMPLE_WORDS = 8_000
_MAX_SPAN_WORDS = 48
_COMMON = 20
"""A span feature that no value has gets weights only if this many other spans have it."""
_MANY_WORDS = 20_000
"""With more words than this, a word feature that occurs just once gets no weights."""


@dataclass(frozen=True)
class SpanFeaturizer:
    """Lists a sentence's candidate spans, and reduces its word vectors to principal components."""

    max_words: int
    max_spaces: int
    mean: Floats
    projection: Floats

    @classmethod
    def fit(
        cls, sentences: Sequence[Sentence], values: Iterable[tuple[Sentence, int, int]]
    ) -> "SpanFeaturizer":
        sizes = [(last - first, it.count_spaces(first, last)) for it, first, last in values]
        words, spaces = np.max([(0, 0), *sizes], axis=0).tolist()
        step = 1 + sum(len(it.words) for it in sentences) // _SAMPLE_WORDS
        sample = np.concatenate([it.word_vectors for it in sentences[::step]], dtype=np.float32)
        mean, projection = np.zeros(sample.shape[1], np.float32), sample[:0].T
        if sizes and sample.size:
            mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3
            sample = (sample - mean) / spread
            variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
            # Whitening halfway lets the finer components count too.
            deviations = np.sqrt(np.maximum(variances[-_COMPONENTS:], 1e-2))
            scales = _VECTOR_LENGTH / np.sqrt(deviations * deviations.sum())
            projection = axes[:, -_COMPONENTS:] * scales / spread[:, None]
        return cls(min(words + 4, _MAX_SPAN_WORDS), max((5 * spaces + 3) // 4, 1), mean, projection)

    def featurize(self, sentence: Sentence) -> "SpanFeatures":
        spans = list(sentence.list_spans(self.max_words, self.max_spaces))
        vectors = (sentence.word_vectors - self.mean) @ self.projection
        padded = np.pad(_NEIGHBOR_WEIGHT * vectors, ((1, 1), (0, 0)))
        parts = (
            [
                _ROLES * a + _FIRST,
                _ROLES * b + _LAST,
                *range(_ROLES * a + _INSIDE, _ROLES * (b + 1), _ROLES),
            ]
            for a, b in spans
        )
        return SpanFeatures(
            np.array(spans, np.int64).reshape(-1, 2),
            np.hstack([vectors, padded[:-2], padded[2:]], dtype=np.float16),
            sentence.hash_word_features(),
            sentence.hash_span_features(spans),
            SparseRows.from_rows(parts),
        )


class SpanFeatures(NamedTuple):
    spans: Indices
    """[spans, 2]: the first and last word of each candidate."""
    vectors: NDArray[np.float16]
    """[words, 3 * components]: those of each word and its two neighbors."""
    word_rows: SparseRows
    span_rows: SparseRows
    parts: SparseRows
    """For each span, its words in their roles, as 3 * word + role."""


class WeightTable(NamedTuple):
    """Weights by feature and label. A pair that is not listed weighs nothing."""

    keys: Indices
    """Ascending: a feature's hash, shifted left, and a label."""
    values: Floats
    """[keys + 1, roles]. The last row is zero."""


@dataclass(frozen=True)
class Tagger:
    words: WeightTable
    spans: WeightTable

    @classmethod
    def fit(
        cls,
        groups: Iterable[tuple[Sequence[int], Mapping[int, Sequence[TaggedSpan]]]],
        features: Sequence[SpanFeatures],
    ) -> "Tagger":
        """Each group is the labels of one tool, and the right spans by index into `features`."""
        batches = [
            _Batch(labels, [features[i] for i in right], list(right.values()))
            for labels, right in groups
            if labels and any(right.values())
        ]
        words, spans = (_list_keys(batches, kind) for kind in (0, 1))
        for batch in batches:
            batch.find_weights(words, spans)

        def unpack(flat: Floats) -> "Tagger":
            split = _ROLES * (len(words) + 1)
            return cls(
                WeightTable(words, flat[:split].reshape(-1, _ROLES)),
                WeightTable(spans, flat[split:].reshape(-1, 1)),
            )

        def loss(flat: Floats, by_field: bool) -> tuple[float, Floats]:
            weights, gradient = unpack(flat), unpack(total := np.zeros_like(flat))
            value = sum(batch.add_gradient(weights, gradient, by_field) for batch in batches)
            gradient.words.values[-1] = gradient.spans.values[-1] = 0
            return value, total

        size = _ROLES * (len(words) + 1) + len(spans) + 1
        first, second = (
            minimize(partial(loss, by_field=it), size, _PENALTY) for it in (False, True)
        )
        return unpack((first + second) / 2)

    def score(self, features: SpanFeatures, labels: Sequence[int]) -> Floats:
        """Returns [spans, labels]: by how much each span beats no span at all, as log-odds."""
        batch = _Batch(labels, [features], [[]])
        batch.find_weights(self.words.keys, self.spans.keys)
        return batch.score(self)


class _Batch:
    """Sentences with the same labels, end to end, with their features numbered from 0."""

    def __init__(
        self,
        labels: Sequence[int],
        sentences: Sequence[SpanFeatures],
        right: Sequence[Sequence[TaggedSpan]],
    ) -> None:
        self.labels = np.array([*labels, _SHARED_LABEL], np.int64)
        kept = [(it, own) for it, own in zip(sentences, right, strict=True) if len(it.spans)]
        sentences = [it for it, _ in kept]
        offsets = np.cumsum([0, *(len(it.vectors) for it in sentences)])[:-1]
        self._starts = np.cumsum([0, *(len(it.spans) for it in sentences)])
        self._spans = np.concatenate(
            [it.spans + at for it, at in zip(sentences, offsets, strict=True)]
        )
        self._vectors = np.concatenate([it.vectors for it in sentences], dtype=np.float32)
        self._parts = _join([it.parts for it in sentences], _ROLES * offsets)
        self._right = np.zeros((len(self._spans), len(labels)), np.bool_)
        for start, (sentence, own) in zip(self._starts, kept, strict=False):
            for *span, label in own:
                found = np.flatnonzero((sentence.spans == span).all(axis=1))
                self._right[start + found, labels.index(label)] = True
        words, spans = (
            _join([it.word_rows for it in sentences]),
            _join([it.span_rows for it in sentences]),
        )
        word_hashes, self._word_rows, word_counts = _renumber(words, self._vectors.shape[1])
        span_hashes, self._span_rows, span_counts = _renumber(spans, 0)
        self.hashes = word_hashes, span_hashes
        of_values = np.repeat(self._right.any(axis=1), np.diff(spans.starts))
        span_counts[self._span_rows.columns[of_values]] = _COMMON
        self.is_learned = word_counts > (len(self._vectors) > _MANY_WORDS), span_counts >= _COMMON

    def find_weights(self, word_keys: Indices, span_keys: Indices) -> None:
        """Looks up the row of each feature and label in the two tables."""
        self._rows = []
        for hashes, keys in zip(self.hashes, (word_keys, span_keys), strict=True):
            wanted = hashes[:, None] << _LABEL_BITS | self.labels
            rows = np.searchsorted(keys, wanted)
            is_listed = keys.take(rows, mode="clip") == wanted if len(keys) else False
            self._rows.append(np.where(is_listed, rows, len(keys)))

    def score(self, tagger: Tagger) -> Floats:
        words, spans = map(_gather, (tagger.words.values, tagger.spans.values), self._rows)
        by_word = self._vectors @ words[: self._vectors.shape[1]]
        kernels.add_product(*self._word_rows, words, by_word)
        scores = np.zeros(self._right.shape, np.float32)
        kernels.add_product(*self._parts, by_word.reshape(-1, scores.shape[1]), scores)
        kernels.add_product(*self._span_rows, spans, scores)
        return scores

    def add_gradient(self, tagger: Tagger, gradient: Tagger, by_field: bool) -> float:
        """Returns the negative log-likelihood of the right spans."""
        scores = self.score(tagger)
        normalize = self._normalize_fields if by_field else self._normalize_paths
        total, expected = normalize(np.exp(np.maximum(scores, -40), dtype=np.float64))
        errors = (expected - self._right).astype(np.float32)
        width = errors.shape[1]
        by_word = np.zeros((len(self._vectors), _ROLES * width), np.float32)
        kernels.add_transposed_product(*self._parts, errors, by_word.reshape(-1, width))
        words = np.zeros((len(self.hashes[0]), _ROLES * width), np.float32)
        words[: self._vectors.shape[1]] = self._vectors.T @ by_word
        kernels.add_transposed_product(*self._word_rows, by_word, words)
        spans = np.zeros((len(self.hashes[1]), width), np.float32)
        kernels.add_transposed_product(*self._span_rows, errors, spans)
        _scatter(words, self._rows[0], gradient.words.values)
        _scatter(spans, self._rows[1], gradient.spans.values)
        return total - float(scores[self._right].sum(dtype=np.float64))

    def _normalize_paths(self, weights: Doubles) -> tuple[float, Doubles]:
        """Returns the log of the partition function, and each span's marginal probability."""
        before, after = np.empty((2, len(self._vectors) + 1))
        kernels.sum_paths(self._spans, np.log(weights.sum(axis=1)), before, after)
        around = before[self._spans[:, 0]] + after[self._spans[:, 1] + 1] - before[-1]
        return float(before[-1]), weights * np.exp(around)[:, None]

    def _normalize_fields(self, weights: Doubles) -> tuple[float, Doubles]:
        """The same, with a softmax for each field of each sentence. A list picks several times."""
        totals = 1 + np.add.reduceat(weights, self._starts[:-1])
        picks = np.maximum(np.add.reduceat(self._right, self._starts[:-1], dtype=np.int64), 1)
        shares = np.repeat(picks / totals, np.diff(self._starts), axis=0)
        return float((picks * np.log(totals)).sum()), weights * shares


def _list_keys(batches: Sequence[_Batch], kind: int) -> Indices:
    keys = (it.hashes[kind][it.is_learned[kind], None] << _LABEL_BITS | it.labels for it in batches)
    return np.unique(np.concatenate([np.zeros(0, np.int64), *map(np.ravel, keys)]))


def _join(matrices: Sequence[SparseRows], shifts: Indices | None = None) -> SparseRows:
    """Stacks the matrices, each with its columns moved by its shift."""
    sizes = np.concatenate([[0], *(np.diff(it.starts) for it in matrices)])
    columns = np.concatenate([it.columns for it in matrices])
    if shifts is not None:
        columns += np.repeat(shifts, [len(it.columns) for it in matrices])
    return SparseRows(np.cumsum(sizes), columns)


def _renumber(rows: SparseRows, dense: int) -> tuple[Indices, SparseRows, Indices]:
    """Returns the hashes in use, the rows as indices into those, and how often each is used.

    The first `dense` features are the components of a vector, with hashes that no CRC-32 has.
    """
    hashes, columns, counts = np.unique(rows.columns, return_inverse=True, return_counts=True)
    return (
        np.concatenate([np.arange(dense) + (1 << 32), hashes]),
        SparseRows(rows.starts, columns + dense),
        np.concatenate([np.full(dense, _COMMON), counts]),
    )


def _gather(values: Floats, rows: Indices) -> Floats:
    """Returns [features, roles * labels], with the shared label's weights added to the others'."""
    found = values.take(rows, axis=0)
    weights = found[:, :-1] + np.float32(_SHARED_WEIGHT) * found[:, -1:]
    return np.ascontiguousarray(weights.transpose(0, 2, 1).reshape(len(rows), -1))


def _scatter(gradient: Floats, rows: Indices, out: Floats) -> None:
    """The transpose of `_gather`."""
    own = gradient.reshape(len(rows), out.shape[1], -1).transpose(0, 2, 1)
    both = np.concatenate([own, _SHARED_WEIGHT * own.sum(axis=1, keepdims=True)], axis=1)
    dense = np.ascontiguousarray(both, np.float32).reshape(rows.size, -1)
    kernels.add_transposed_product(np.arange(rows.size + 1), rows.ravel(), dense, out)
