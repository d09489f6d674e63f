"""Minimizes a smooth loss with L-BFGS. It is here so that a device needs no SciPy."""

from collections import deque
from collections.abc import Callable

import numpy as np

from edge_decode.examples.encoder import Floats

_MAX_STEPS = 60
_MAX_BACKTRACKS = 20
_HISTORY = 5
_TOLERANCE = 3e-3
"""It stops once the last few steps have together lowered the loss by less than this share."""


def minimize(loss: Callable[[Floats], tuple[float, Floats]], size: int, penalty: float) -> Floats:
    """Returns the weights of least loss plus L2 penalty. `loss` also gives its gradient."""

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):  # a step that is too long overflows, and is taken back
            value, gradient = loss(weights)
        return value + penalty / 2 * float(weights @ weights), gradient + penalty * weights

    weights = np.zeros(size, np.float32)
    value, gradient = evaluate(weights)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_HISTORY)
    values = deque([value], maxlen=4)
    for _ in range(_MAX_STEPS if gradient.any() else 0):
        step = -_scale_gradient(gradient, history)
        for _ in range(_MAX_BACKTRACKS):
            value, new_gradient = evaluate(weights + step)
            if value < values[-1] + 1e-4 * float(step @ gradient):
                break
            step *= 0.4
        else:
            break
        if step @ (change := new_gradient - gradient) > 0:
            history.append((step, change))
        weights, gradient = weights + step, new_gradient
        values.append(value)
        if len(values) == values.maxlen and values[0] - value < _TOLERANCE * value:
            break
    return weights


def _scale_gradient(gradient: Floats, history: deque[tuple[Floats, Floats]]) -> Floats:
    """Multiplies by the inverse Hessian that the latest steps imply."""
    if not history:
        return gradient / np.linalg.norm(gradient)
    scaled, factors = gradient.copy(), []
    for step, change in reversed(history):
        factors.append((step @ scaled) / (step @ change))
        scaled -= factors[-1] * change
    step, change = history[-1]
    scaled *= (step @ change) / (change @ change)
    for (step, change), factor in zip(history, reversed(factors), strict=True):
        scaled += step * (factor - (change @ scaled) / (step @ change))
    return scaled
