import numpy as np
import pytest

from edge_decode import DeviceError
from edge_decode.model.runner import SerialRunner
from edge_decode.model.stats import StatsTracker
from edge_decode.scoring.logprobs import score_tokens


@pytest.mark.parametrize("start", [0, 1, 40, 70])
def test_scores_are_the_models_own(session, oracle, start):
    tokens = np.random.default_rng(0).integers(10, 250, 70).tolist()
    scores = score_tokens(SerialRunner(session), [20, 21], tokens, StatsTracker(), start, top=3)
    assert [score.token for score in scores] == tokens[start:]
    for score, row in zip(scores, oracle([20, 21], tokens)[start:], strict=False):
        assert score.logprob == pytest.approx(row[score.token], abs=0.02)
        assert [value for _, value in score.top] == pytest.approx(-np.sort(-row)[:3], abs=0.02)


def test_scoring_piece_by_piece_runs_each_token_once(session):
    model, tokens = SerialRunner(session), list(range(30, 50))
    score_tokens(model, [20, 21], tokens[:10], StatsTracker())
    score_tokens(model, [20, 21], tokens, tracker := StatsTracker(), start=10)
    assert (tracker.cached_tokens, len(tracker.passes)) == (11, 1)


def test_nan_is_an_error(session, monkeypatch):
    monkeypatch.setattr(session, "forward", lambda *_: np.full((1, 272), np.nan, np.float32))
    with pytest.raises(DeviceError, match="NaN"):
        score_tokens(SerialRunner(session), [20], [30], StatsTracker())
