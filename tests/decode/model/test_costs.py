import pytest

from edge_decode.model.costs import ForwardCosts


@pytest.mark.parametrize(("slope", "share"), [(1.0, 0.1), (0.0, 0.01), (5.0, 0.5), (50.0, 1.0)])
def test_the_cost_of_a_token_is_fitted_past_a_stall(slope, share):
    costs = ForwardCosts()
    for index in range(32):
        tokens = 1 + index % 8
        costs.record(tokens, 10 + slope * tokens + 900 * (index == 13))
    assert costs.per_token == pytest.approx(share)
