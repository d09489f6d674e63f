from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize as scipy_minimize

from edge_decode.examples import kernels
from edge_decode.examples.lbfgs import minimize


@pytest.mark.parametrize("seed", range(5))
def test_path_sums_are_those_of_enumeration(seed):
    random, words = np.random.default_rng(seed), 5
    spans = np.array(
        [(a, b) for a in range(words) for b in range(a, words) if random.random() < 0.7]
    )
    scores = random.normal(size=len(spans)) * 3
    sets = [
        chosen
        for size in range(words + 1)
        for chosen in combinations(range(len(spans)), size)
        if all(spans[a][1] < spans[b][0] for a, b in combinations(chosen, 2))
    ]
    weights = np.array([np.exp(scores[list(chosen)].sum()) for chosen in sets])
    before, after = np.empty((2, words + 1))
    kernels.sum_paths(spans, scores, before, after)
    assert before[-1] == pytest.approx(np.log(weights.sum()))
    marginals = [weights[[span in chosen for chosen in sets]].sum() for span in range(len(spans))]
    assert np.exp(before[spans[:, 0]] + scores + after[spans[:, 1] + 1]) == pytest.approx(marginals)


@pytest.mark.parametrize("seed", range(3))
def test_lbfgs_finds_scipys_minimum(seed):
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(60, 12)).astype(np.float32)

    def loss(weights):
        margins = inputs @ weights
        return float(np.logaddexp(0, -margins).sum()), -inputs.T @ (1 / (1 + np.exp(margins)))

    def penalized(weights):
        return loss(weights)[0] + weights @ weights / 2

    best = scipy_minimize(penalized, np.zeros(12)).fun
    assert penalized(minimize(loss, 12, 1.0)) == pytest.approx(best, rel=0.005)
