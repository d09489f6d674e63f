import numpy as np
import pytest

from edge_decode import DeviceError
from edge_decode.decoding.meter import Meter
from edge_decode.scoring.logprobs import score_tokens


@pytest.mark.parametrize("start", [0, 1, 40, 70])
def test_scores_are_the_models_own(tiny, oracle, start):
    tokens = np.random.default_rng(0).integers(10, 250, 70).tolist()
    scores = score_tokens(tiny._runner.model, [20, 21], tokens, Meter(), start, top=3)
    assert [score.token for score in scores] == tokens[start:]
    for score, row in zip(scores, oracle([20, 21], tokens)[start:], strict=False):
        assert score.logprob == pytest.approx(row[score.token], abs=0.02)
        assert [value for _, value in score.top] == pytest.approx(-np.sort(-row)[:3], abs=0.02)


def test_scoring_piece_by_piece_runs_each_token_once(tiny):
    model, tokens = tiny._runner.model, list(range(30, 50))
    score_tokens(model, [20, 21], tokens[:10], Meter())
    score_tokens(model, [20, 21], tokens, meter := Meter(), start=10)
    assert (meter.cached_tokens, len(meter.passes)) == (11, 1)


def test_nan_is_an_error(tiny, monkeypatch):
    monkeypatch.setattr(tiny._session, "read", lambda *_: np.full((1, 272), np.nan, np.float32))
    with pytest.raises(DeviceError, match="NaN"):
        score_tokens(tiny._runner.model, [20], [30], Meter())
