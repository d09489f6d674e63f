"""The appending interface: its stored form, and what it binds against the engine's shapes."""

import json
from unittest.mock import Mock

import numpy as np
import pytest

from edge_decode.bundle import Bundle
from edge_decode.graphs.appending import input_shapes
from edge_decode.session import CHUNK, Read
from tests.decode.tensorrt.stand_in import FIXTURE, session_on_the_cpu


@pytest.fixture
def session():
    return session_on_the_cpu(Bundle.open(FIXTURE))


@pytest.fixture
def binding(session):
    """Records what each of a range of passes binds."""
    binding = session._graph._binding
    for verb in ("bind_cpu_input", "bind_input", "bind_output"):
        setattr(binding, verb, Mock(wraps=getattr(binding, verb)))
    session.forward([1])
    session.trim(0)
    session.score([2] * session.context)
    for start, count, reads in [(0, CHUNK, 0), (CHUNK, 9, 9), (265, session.context - 265, 1)]:
        session.trim(start)
        session.read([3] * count, [Read(position) for position in range(reads)])
    session.trim(session.context - 1)
    session.forward([4])
    return binding


def test_the_stored_graph_gives_its_torch_models_logits(session):
    """Never export this fixture again: it stands for the bundles already on devices."""
    expected = json.loads(FIXTURE.with_suffix(".expected.json").read_bytes())
    np.testing.assert_allclose(session.forward(expected["tokens"]), expected["logits"], atol=0.02)


def test_the_engines_shapes_span_exactly_those_that_are_fed(session, binding):
    fed = [(name, array.shape) for (name, array), _ in binding.bind_cpu_input.call_args_list]
    fed += [(call.args[0], call.args[4]) for call in binding.bind_input.call_args_list]
    spans = input_shapes(session.context, 128)
    assert spans.keys() == {each.name for each in session._graph._session.get_inputs()}
    for name, span in spans.items():
        shapes = [shape for each, shape in fed if each == name]
        assert (min(shapes), max(shapes)) == (span.least, span.most)


def test_new_rows_are_written_just_after_the_cached_ones(session, binding):
    outputs = [call.args for call in binding.bind_output.call_args_list if call.args[0] == "new"]
    start = session._graph._buffer.data_ptr()
    for past, new in zip(binding.bind_input.call_args_list, outputs, strict=True):
        (cached, width), (count, _) = past.args[4], new[4]
        assert (past.args[5], new[5]) == (start, start + 2 * width * cached)
        assert cached + count <= 1 + session.context


@pytest.mark.parametrize("context", [1, 5, 32, 256, 4096])
def test_the_usual_shape_lies_between_the_bounds(context):
    assert all(each.least <= each.usual <= each.most for each in input_shapes(context, 8).values())
