"""The int8 CPU graph: its stored form, and logits that do not depend on how passes are cut."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from tests.decode.passes import assert_passes_do_not_matter

FIXTURES = Path(__file__).parents[3] / "fixtures"
TOKENS = random.Random(0).choices(range(265), k=320)


@pytest.fixture(params=["preoptimized", "shortlist", "gemma3", "lfm2"])
def stored(request):
    return Bundle.open(FIXTURES / f"bundle-{request.param}")


@pytest.fixture
def session(stored):
    return BundleSession(stored, "cpu", threads=1)


def test_the_stored_graph_gives_its_torch_models_logits(stored, session):
    """Never export these fixtures again: they stand for the bundles already on devices.

    Gemma's sliding window has 4 positions, so one too many would show, as in ONNX Runtime 1.23.
    """
    expected = json.loads(stored.path.with_suffix(".expected.json").read_bytes())
    np.testing.assert_allclose(
        session.next_logits(expected["tokens"]), expected["logits"], atol=0.2
    )


def test_passes_do_not_matter(session):
    assert_passes_do_not_matter(session, TOKENS)


def test_passes_do_not_matter_to_the_real_model(bundle):
    tokens = random.Random(0).choices(range(49152), k=150)
    assert_passes_do_not_matter(BundleSession(Bundle.open(bundle), "cpu", threads=1), tokens)


def test_threads_do_not_matter(stored, session):
    threaded = BundleSession(stored, "cpu", threads=3)
    np.testing.assert_array_equal(threaded.score(TOKENS), session.score(TOKENS))


def test_a_restored_prefix_changes_nothing(stored, session):
    expected = session.score(TOKENS[:60])[41:]
    other = BundleSession(stored, "cpu", threads=1)
    other.restore(0, session.save(0, 41))
    np.testing.assert_array_equal(other.score(TOKENS[41:60]), expected)
