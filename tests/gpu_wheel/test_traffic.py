"""What crosses between host and device in a pass."""

import pytest

from edge_decode.model.loader import BundleSession
from tests.gpu_wheel.bundles import TUNED

PROFILES = ["cuda", "jetson-orin-nano"]
INDEX_BYTES = 8


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("name", TUNED)
def test_tokens_go_up_and_only_the_logits_that_are_read_come_back(gpu, exported, name, profile):
    session = BundleSession(exported(name), profile)
    for count, rows in [(200, 1), (1, 1), (7, 3), (16, 16), (40, 2)]:
        with gpu.recorded() as calls:
            logits = session.forward([7] * count, [count - rows + row for row in range(rows)])
        assert calls.bytes("download") == logits.nbytes
        # An id and a position for each token, padded to under twice as many, and the length.
        assert 0 < calls.bytes("upload") <= INDEX_BYTES * (4 * count + 1)
        session.trim(session.length - 1)


def test_a_plain_graph_keeps_its_cache_on_the_device(gpu, exported):
    session = BundleSession(exported("gpt2-fp32"), "cuda")
    session.next_logits([7] * 200)
    with gpu.recorded() as calls:
        logits = session.next_logits([7])
    assert calls.bytes("download") == logits.nbytes
    assert calls.bytes("upload") < session.length * 64 * 4  # less than one layer's keys
