"""Picks the best spans from the tagger's scores: none overlap, and a field has at most one."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from math import exp

import numpy as np

from edge_decode.examples.encoder import Floats
from edge_decode.examples.features import Sentence
from edge_decode.examples.kernels import Indices
from edge_decode.examples.labels import FieldPlan

Copied = tuple[tuple[str | int | float, ...], ...]
"""For each field, what is copied into it. Only a list has several items."""

_BEAM = 64
_CANDIDATES = 6
_LIST_CANDIDATES = 32
_HOPELESS = -7.0
_REQUIRED = -5.0
"""The score of leaving out a field that every example has. A span that is worse is no value."""


def decode_spans(
    sentence: Sentence, plans: Sequence[FieldPlan], spans: Indices, scores: Floats, bias: float
) -> dict[Copied, float]:
    """A beam search. Returns the likeliest readings with their probabilities, the best first."""
    beam: list[tuple[float, int, tuple[tuple[int, int, int], ...]]] = [(0.0, 0, ())]
    for field, plan in enumerate(plans):
        skip = _REQUIRED if plan.missing is None and not plan.classes else 0.0
        best = _list_candidates(sentence, plan, spans, scores[:, field] + bias)
        best = [each for each in best if each[0] > skip + _HOPELESS]
        for candidates in ([each] for each in best) if plan.is_list else [best]:
            grown = [
                (score + skip * (not plan.is_list), used, picks) for score, used, picks in beam
            ]
            for gain, first, last in candidates:
                words = (1 << last + 1) - (1 << first)  # as a bit set
                grown += [
                    (score + gain, used | words, (*picks, (first, last, field)))
                    for score, used, picks in beam
                    if not used & words
                ]
            beam = nlargest(_BEAM, grown)
    weights: dict[Copied, float] = defaultdict(float)
    for score, _, picks in beam:  # the same text in two places is one reading
        items: list[list[str | int | float]] = [[] for _ in plans]
        for first, last, field in sorted(picks):
            plan, span = plans[field], (first, last)
            wide = sentence.widen(*span) if plan.is_whole else span
            if sum(a <= wide[1] and wide[0] <= b for a, b, _ in picks) == 1:
                span = wide  # if that is then no number, the grammar will refuse its text
            numbers = sentence.get_numbers(plan.unit) if plan.is_number else {}
            items[field].append(numbers.get(span, sentence.get_text(*span)))
        weights[tuple(map(tuple, items))] += exp(score - beam[0][0])
    total = sum(weights.values())
    return {it: weights[it] / total for it in sorted(weights, key=lambda it: -weights[it])}


def _list_candidates(
    sentence: Sentence, plan: FieldPlan, spans: Indices, scores: Floats
) -> list[tuple[float, int, int]]:
    """Returns the best spans for one field, each as its score, first word and last word."""
    count = _LIST_CANDIDATES if plan.is_list else _CANDIDATES
    if not plan.is_number:
        best = np.argsort(-scores)[:count]
        return [(float(scores[i]), int(spans[i, 0]), int(spans[i, 1])) for i in best]
    # A number may take more words than any in the examples, so its best part stands for it.
    found = []
    for first, last in sentence.get_numbers(plan.unit):
        near = slice(*np.searchsorted(spans[:, 0], [first, last + 1]))
        found.append((float(scores[near][spans[near, 1] <= last].max()), first, last))
    return nlargest(count, found)
