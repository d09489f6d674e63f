import numpy as np
import pytest

from edge_decode.decoding.kernels import NO_TOKEN, SamplerArguments, pick
from edge_decode.errors import NonFiniteLogits

SIZE = 70
ALLOWED = [3, 31, 32, 69]


def picked(logits, temperature, draw, tokens=ALLOWED):
    mask = np.packbits(np.isin(np.arange(96), tokens), bitorder="little").view(np.int32)
    scratch = np.empty(96, np.int32), np.empty(96, np.float32)
    return pick(logits, mask, SamplerArguments(temperature, 0, 1.0, 0.0, *scratch), draw)


@pytest.fixture
def logits():
    values = np.full(SIZE, 1e30, np.float32)
    values[[4, 33]] = np.nan, np.inf
    values[ALLOWED] = 0.5, 2, -1, 2
    return values


def test_greedy_takes_the_first_of_the_likeliest_allowed(logits):
    assert picked(logits, 0.0, 0.9) == 31
    assert picked(logits, 0.0, 0.9, []) == NO_TOKEN


@pytest.mark.parametrize("temperature", [1e-300, 0.5, 2.0, 1e300])
def test_draws_follow_the_renormalised_distribution(logits, temperature):
    draws = [0.0, *np.linspace(0, 1, 2000, endpoint=False), np.nextafter(1, 0)]
    counts = np.bincount([picked(logits, temperature, draw) for draw in draws], minlength=SIZE)
    weights = np.exp((logits[ALLOWED].astype(float) - 2) / temperature)
    assert counts[ALLOWED].sum() == len(draws)
    assert counts[ALLOWED] / len(draws) == pytest.approx(weights / weights.sum(), abs=0.002)


@pytest.mark.parametrize("temperature", [0.0, 1.0])
@pytest.mark.parametrize(("tokens", "value"), [(69, np.nan), (3, np.inf), (ALLOWED, -np.inf)])
def test_broken_logits_are_an_error(logits, temperature, tokens, value):
    logits[tokens] = value
    with pytest.raises(NonFiniteLogits):
        picked(logits, temperature, 0.5)
