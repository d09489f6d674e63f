"""Combines what the tuned model and the examples think of an answer: a product of two experts.

They make different mistakes. The tagger knows where values start and end, and the model knows what
words mean.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_decode.examples.classifier import softmax
from edge_decode.examples.encoder import Floats
from edge_decode.examples.lbfgs import minimize

_PENALTY = 12.0
"""Keeps the weights near their defaults while few examples say otherwise."""
_STEP_SIZES = np.array([1, 1, 4], np.float32)
_MIN_WEIGHT = 0.05

Logprobs = tuple[float, float]
"""Those of one answer: under the model, and under the examples."""


class Ensemble(NamedTuple):
    model_weight: float = 0.3
    """Low unless held-out examples raise it: a model that is tuned on few is too sure of itself."""
    examples_weight: float = 0.6
    other_score: float = -3.0
    """The score of the chance that no candidate is right."""

    def score(self, model_logprob: float, examples_logprob: float) -> float:
        return self.model_weight * model_logprob + self.examples_weight * examples_logprob

    def compute_probabilities(self, candidates: Sequence[Logprobs]) -> list[float]:
        """Returns how likely each candidate is to be right. They sum to less than 1."""
        return list(softmax(_build_features(candidates) @ np.array(self))[:-1].tolist())


def fit_ensemble(cases: Sequence[tuple[Sequence[Logprobs], int | None]]) -> Ensemble:
    """Each case is the candidates for a held-out input, and the index of the right one, if any."""
    start = np.array(Ensemble(), np.float32)
    rows = [(_build_features(it), -1 if right is None else right) for it, right in cases]

    def loss(change: Floats) -> tuple[float, Floats]:
        total, gradient = 0.0, np.zeros_like(change)
        for features, right in rows:
            errors = softmax(features @ (start + _STEP_SIZES * change))
            total -= float(np.log(errors[right] + 1e-12))
            errors[right] -= 1
            gradient += _STEP_SIZES * (errors @ features)
        return total, gradient

    model, examples, other = (start + _STEP_SIZES * minimize(loss, len(start), _PENALTY)).tolist()
    return Ensemble(max(model, _MIN_WEIGHT), max(examples, _MIN_WEIGHT), other)


def _build_features(candidates: Sequence[Logprobs]) -> Floats:
    """Returns [candidates + 1, 3]. The last row stands for any other answer."""
    return np.array([*((*it, 0) for it in candidates), (0, 0, 1)], np.float32)
