"""The int8 CPU graph: its stored form, its two heads, and logits that the passes cannot change."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from edge_decode.bundle import Bundle
from edge_decode.session import Read, Session
from tests.decode.passes import assert_passes_do_not_matter

FIXTURE = Path(__file__).parents[2] / "fixtures" / "bundle-shortlist"
TOKENS = random.Random(0).choices(range(265), k=320)


@pytest.fixture
def session():
    return Session(Bundle.open(FIXTURE), "cpu", threads=1)


def test_the_stored_graph_gives_its_torch_models_logits(session):
    """Never export this fixture again: it stands for the bundles already on devices."""
    expected = json.loads(FIXTURE.with_suffix(".expected.json").read_bytes())
    np.testing.assert_allclose(session.forward(expected["tokens"]), expected["logits"], atol=0.2)


def test_passes_do_not_matter(session):
    assert_passes_do_not_matter(session, TOKENS)


def test_passes_do_not_matter_to_the_real_model(bundle):
    tokens = random.Random(0).choices(range(49152), k=150)
    assert_passes_do_not_matter(Session(Bundle.open(bundle), "cpu", threads=1), tokens)


def test_threads_do_not_matter(session):
    threaded = Session(Bundle.open(FIXTURE), "cpu", threads=3)
    np.testing.assert_array_equal(threaded.score(TOKENS), session.score(TOKENS))


def test_a_restored_prefix_changes_nothing(session):
    expected = session.score(TOKENS[:60])[41:]
    other = Session(Bundle.open(FIXTURE), "cpu", threads=1)
    other.restore(0, session.save(0, 41))
    np.testing.assert_array_equal(other.score(TOKENS[41:60]), expected)


def test_a_short_list_leaves_the_rest_of_its_row_alone(session):
    session.forward([3])[:] = np.nan
    (row,) = session.read([4], [Read(0, np.array([271, 0], np.int32))])
    assert np.flatnonzero(np.isfinite(row)).tolist() == [0, 271]
