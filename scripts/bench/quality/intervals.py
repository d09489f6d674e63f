"""Shares, paired differences and AUROC, each with a 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

ScoredField = tuple[float, bool]
"""A field's confidence, and whether its value is right."""

_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def estimate_share(verdicts: Sequence[bool]) -> Estimate:
    """Returns the share that is true, with Wilson's interval, which is accurate near 0 and 1."""
    test = stats.binomtest(sum(verdicts), len(verdicts))
    return Estimate(test.statistic, *test.proportion_ci(method="wilson"))


def estimate_difference(first: Sequence[bool], second: Sequence[bool]) -> Estimate:
    """Returns the difference of two shares on the same tasks, with Agresti and Min's interval.

    That adds half a task to each of the four outcomes, so it has a width even if all tasks tie.
    """
    gains = [int(a) - int(b) for a, b in zip(first, second, strict=True)]
    won, lost, count = gains.count(1) + 0.5, gains.count(-1) + 0.5, len(gains) + 2
    middle = (won - lost) / count
    margin = 1.96 * np.sqrt(won + lost - (won - lost) ** 2 / count) / count
    return Estimate(sum(gains) / len(gains), max(middle - margin, -1), min(middle + margin, 1))


def estimate_auroc(answers: Sequence[Sequence[ScoredField]]) -> Estimate | None:
    """Returns the chance that a right field has more confidence than a wrong one, if both occur.

    The bootstrap draws whole answers, since the fields of one answer tend to fail together.
    """
    whole = _compute_auroc(answers)
    if np.isnan(whole):
        return None
    draws = np.random.default_rng(0).integers(len(answers), size=(_RESAMPLES, len(answers)))
    areas = [_compute_auroc([answers[i] for i in draw]) for draw in draws]
    return Estimate(whole, *np.nanpercentile(areas, [2.5, 97.5]))


def _compute_auroc(answers: Sequence[Sequence[ScoredField]]) -> float:
    fields = [field for answer in answers for field in answer]
    right = [confidence for confidence, is_right in fields if is_right]
    wrong = [confidence for confidence, is_right in fields if not is_right]
    if not right or not wrong:
        return np.nan
    return float(np.sign(np.subtract.outer(right, wrong)).mean() + 1) / 2
