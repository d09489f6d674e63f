"""The model's own log-probabilities along an answer, with no mask, bias or temperature."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.kernels.pick import BadLogits, Floats
from edge_decode.session import Read

_ROWS = 32
"""The most rows of logits in one pass. Each is as wide as the vocabulary."""


@dataclass(frozen=True)
class TokenScore:
    token: int
    logprob: float
    top: list[tuple[int, float]]
    """The likeliest tokens at this place and their log-probabilities, the likeliest first."""


def score_tokens(
    model: Model, prompt: list[int], tokens: list[int], meter: Meter, start: int = 0, top: int = 0
) -> list[TokenScore]:
    """For each of an answer's tokens from index `start` on. Raises Interrupted."""
    with model.turn(meter):
        rows = distributions(model, prompt, tokens, range(start, len(tokens)), meter)
        return [
            TokenScore(token, float(row[token]), _likeliest(row, top))
            for token, row in zip(tokens[start:], rows, strict=True)
        ]


def distributions(
    model: Model, prompt: list[int], tokens: list[int], places: range, meter: Meter
) -> Iterator[Floats]:
    """Log-probabilities by token, for what follows `tokens[:place]`. Needs a turn at the model."""
    for first in range(0, len(places), _ROWS):
        some = places[first : first + _ROWS]
        reads = [Read(len(prompt) + place - 1) for place in some]
        yield from map(log_softmax, model.read(prompt + tokens[: some[-1]], reads, meter))


def log_softmax(logits: Floats) -> Floats:
    normalised: Floats = logits - np.float32(log_total(logits))
    return normalised


def log_total(logs: Floats) -> float:
    """The logarithm of the sum of what these are the logarithms of."""
    most = logs.max()
    if not np.isfinite(most):
        raise BadLogits
    return float(most + np.log(np.exp(logs - most).sum()))


def _likeliest(row: Floats, count: int) -> list[tuple[int, float]]:
    tokens = np.argpartition(-row, min(count, len(row)) - 1)[:count].tolist() if count else []
    return sorted(((token, float(row[token])) for token in tokens), key=lambda pair: -pair[1])
