"""Logistic regression over a sentence's embedding and its n-grams. It picks tools and options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_decode.examples.encoder import Floats
from edge_decode.examples.features import Sentence, count_ngrams
from edge_decode.examples.lbfgs import minimize

_PENALTY = 0.01
_MEANING_WEIGHT = 14.0
_USUAL_SIMILARITY = 0.22
"""A class without a meaning of its own, such as off-topic, starts as if it had this cosine."""


def build_inputs(sentence: Sentence) -> Floats:
    """The encoder's middle layers keep more of the wording than its embedding does."""
    words = sentence.word_vectors
    middle = words[:, words.shape[1] // 2 :].sum(axis=0, dtype=np.float32)
    middle /= max(np.linalg.norm(middle), 1e-6)
    return np.concatenate(
        [sentence.embedding, middle, count_ngrams(sentence.text), [1]], dtype=np.float32
    )


@dataclass(frozen=True)
class Classifier:
    classes: list[str]
    weights: Floats
    """[inputs, classes]."""

    @classmethod
    def from_meanings(
        cls, classes: list[str], meanings: Mapping[str, Floats], inputs: int
    ) -> "Classifier":
        """Returns one that has seen no example, and prefers the class that means the same."""
        weights = np.zeros((inputs, len(classes)), np.float32)
        for index, name in enumerate(classes):
            if name in meanings:
                weights[: len(meanings[name]), index] = _MEANING_WEIGHT * meanings[name]
                weights[-1, index] = -_MEANING_WEIGHT * _USUAL_SIMILARITY
        return cls(classes, weights)

    def fit(self, inputs: Floats, labels: Sequence[str], offsets: Floats | float) -> "Classifier":
        """Returns this one after learning. `offsets` [labels, classes] are added to the logits."""
        used = np.flatnonzero(inputs.any(axis=0))  # few examples leave most buckets empty
        given, start = inputs[:, used], inputs @ self.weights + offsets
        numbers = {name: number for number, name in enumerate(self.classes)}
        right = np.arange(len(labels)), [numbers[label] for label in labels]

        def loss(flat: Floats) -> tuple[float, Floats]:
            errors = softmax(given @ flat.reshape(len(used), -1) + start)
            value = -np.log(errors[right]).sum(dtype=np.float64)
            errors[right] -= 1
            return float(value), (given.T @ errors).ravel()

        weights = self.weights.copy()
        weights[used] += minimize(loss, len(used) * len(numbers), _PENALTY).reshape(len(used), -1)
        return Classifier(self.classes, weights)

    def predict(self, inputs: Floats, offsets: Floats | float = 0.0) -> dict[str, float]:
        """Returns the probability of each class, the likeliest first."""
        probabilities = softmax(inputs @ self.weights + offsets).tolist()
        return dict(sorted(zip(self.classes, probabilities, strict=True), key=lambda it: -it[1]))


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True), np.float32)
