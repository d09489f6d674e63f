"""The appending interface: its stored form, and what it binds against the engine's shapes."""

import json
from unittest.mock import Mock

import numpy as np
import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.model.backends import MAX_CHUNK_TOKENS
from edge_decode.model.backends.appending import get_input_shapes
from edge_devices import Target, open_graph
from tests.decode.model.fake_tensorrt import FIXTURE, session_on_the_cpu


@pytest.fixture
def session():
    return session_on_the_cpu(Bundle.open(FIXTURE))


@pytest.fixture
def ort_session(monkeypatch):
    """The `InferenceSession` that a session loads. It has one `IOBinding`, which records calls."""
    opened = open_graph(FIXTURE / "graphs" / "decoder-tensorrt.onnx", Target("cpu"))
    binding = opened.io_binding()
    for verb in ("bind_cpu_input", "bind_input", "bind_output"):
        setattr(binding, verb, Mock(wraps=getattr(binding, verb)))
    opened.io_binding = lambda: binding
    monkeypatch.setattr("edge_devices.open_graph", lambda *_, **__: opened)
    return opened


@pytest.fixture
def binding(ort_session, session):
    """The binding, after forward passes of every extreme shape."""
    session.next_logits([1])
    session.trim(0)
    session.score([2] * session.context)
    for start, count, rows in [
        (0, MAX_CHUNK_TOKENS, 0),
        (MAX_CHUNK_TOKENS, 9, 9),
        (265, session.context - 265, 1),
    ]:
        session.trim(start)
        session.forward([3] * count, range(rows))
    session.trim(session.context - 1)
    session.next_logits([4])
    return ort_session.io_binding()


def test_the_stored_graph_gives_its_torch_models_logits(session):
    """Never export this fixture again: it stands for the bundles already on devices."""
    expected = json.loads(FIXTURE.with_suffix(".expected.json").read_bytes())
    np.testing.assert_allclose(
        session.next_logits(expected["tokens"]), expected["logits"], atol=0.02
    )


def test_the_engines_shapes_span_exactly_those_that_are_fed(ort_session, session, binding):
    fed = [(name, array.shape) for (name, array), _ in binding.bind_cpu_input.call_args_list]
    fed += [(call.args[0], call.args[4]) for call in binding.bind_input.call_args_list]
    spans = get_input_shapes(session.context, 128)
    assert spans.keys() == {each.name for each in ort_session.get_inputs()}
    for name, span in spans.items():
        shapes = [shape for each, shape in fed if each == name]
        assert (min(shapes), max(shapes)) == (span.min, span.max)


def test_new_rows_are_written_just_after_the_cached_ones(binding, session):
    outputs = [call.args for call in binding.bind_output.call_args_list if call.args[0] == "new"]
    start = binding.bind_input.call_args_list[0].args[5]
    for past, new in zip(binding.bind_input.call_args_list, outputs, strict=True):
        (cached, width), (count, _) = past.args[4], new[4]
        assert (past.args[5], new[5]) == (start, start + 2 * width * cached)
        assert cached + count <= 1 + session.context


@pytest.mark.parametrize("context", [1, 5, 32, 256, 4096])
def test_the_optimal_shape_lies_between_the_bounds(context):
    assert all(each.min <= each.opt <= each.max for each in get_input_shapes(context, 8).values())
