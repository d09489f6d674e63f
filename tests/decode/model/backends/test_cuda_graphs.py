"""The passes of fixed shape that become CUDA graphs, run by the CPU provider."""

import json
import random
import threading

import numpy as np
import pytest

from edge_decode.model.backends import KVCacheConfig
from edge_decode.model.backends.cuda_graphs import CAPTURE_LENGTHS, CaptureError, CudaGraphBackend
from edge_decode.model.backends.tuned import TunedBackend
from edge_devices import Target, open_graph

CONTEXT, WIDTH = 320, 272
CONFIG = KVCacheConfig("cpu", CONTEXT)
TOKENS = np.array(random.Random(0).choices(range(265), k=CONTEXT))


@pytest.fixture
def session(jetson_bundle):
    return open_graph(jetson_bundle / "graphs" / "decoder-cuda.onnx", Target("cpu"))


def run(backend, tokens, past, positions):
    out = np.full((len(positions), WIDTH), np.nan, np.float32)
    backend.forward(np.array(tokens), past, positions, out)
    return out


def watch(session, see):
    """Calls `see` with each pass's graph id and binding, before it runs."""
    real = session.run_with_iobinding

    def run_with_iobinding(binding, options):
        see(int(options.get_run_config_entry("gpu_graph_id")), binding)
        real(binding, options)

    session.run_with_iobinding = run_with_iobinding


def test_the_stored_graph_gives_its_torch_models_logits(session, jetson_bundle):
    """Never export this fixture again: it stands for the bundles already on devices."""
    expected = json.loads(jetson_bundle.with_suffix(".expected.json").read_bytes())
    backend, tokens = CudaGraphBackend(session, CONFIG), expected["tokens"]
    run(backend, tokens[:-3], 0, [])
    logits = run(backend, tokens[-3:], len(tokens) - 3, [2])
    np.testing.assert_allclose(logits[0], expected["logits"], atol=0.01)


def test_any_passes_give_the_logits_of_one_prompt_to_the_end_of_the_context(session):
    expected = run(TunedBackend(session, CONFIG), TOKENS, 0, range(CONTEXT))
    backend, draw, past = CudaGraphBackend(session, CONFIG), random.Random(1), 0
    while past < CONTEXT:
        count = min(draw.choice([1, 1, 2, 3, 5, 8, 13, 16, 17]), CONTEXT - past)
        run(backend, [9] * count, past, [0])  # a draft that is rejected
        positions = sorted(draw.sample(range(count), draw.randint(0, count)))
        logits = run(backend, TOKENS[past : past + count], past, positions)
        np.testing.assert_allclose(logits, expected[past:][positions], atol=0.01)
        past += count


def test_all_is_captured_at_load_and_replayed_on_that_thread(session):
    seen = []
    watch(session, lambda graph_id, _: seen.append((graph_id, threading.get_ident())))
    backend = CudaGraphBackend(session, CONFIG)
    assert {graph_id for graph_id, _ in seen} == {-1, *CAPTURE_LENGTHS}
    for count, past in ((1, 0), (3, 1), (16, 4), (17, 20), (3, CONTEXT - 3)):
        run(backend, TOKENS[:count], past, [0])
    assert [graph_id for graph_id, _ in seen[-5:]] == [1, 4, 16, -1, -1]
    assert len({thread for _, thread in seen}) == 1


def test_a_replay_that_keeps_a_captured_input_is_refused(session):
    def keep_the_first_position(graph_id, binding):
        if graph_id > 0:
            binding.bind_cpu_input("last_position", np.array([graph_id - 1], np.int32))

    watch(session, keep_the_first_position)
    with pytest.raises(CaptureError, match="gave wrong logits"):
        CudaGraphBackend(session, CONFIG)
