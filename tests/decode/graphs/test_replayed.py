"""The passes of fixed shape that become CUDA graphs, run by the CPU provider."""

import json
import random
import threading

import numpy as np
import pytest

from edge_decode.graphs import Place, Read
from edge_decode.graphs.replayed import LENGTHS, RecordingError, ReplayedGraph
from edge_decode.graphs.tuned import TunedGraph
from edge_devices import Target, open_graph

CONTEXT, WIDTH = 320, 272
PLACE = Place("cpu", CONTEXT)
TOKENS = np.array(random.Random(0).choices(range(265), k=CONTEXT))


@pytest.fixture
def session(jetson_bundle):
    return open_graph(jetson_bundle / "graphs" / "decoder-cuda.onnx", Target("cpu"))


def run(graph, tokens, past, positions):
    out = np.full((len(positions), WIDTH), np.nan, np.float32)
    graph.run(np.array(tokens), past, [Read(position) for position in positions], out)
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
    graph, tokens = ReplayedGraph(session, PLACE), expected["tokens"]
    run(graph, tokens[:-3], 0, [])
    logits = run(graph, tokens[-3:], len(tokens) - 3, [2])
    np.testing.assert_allclose(logits[0], expected["logits"], atol=0.01)


def test_any_passes_give_the_logits_of_one_prompt_to_the_end_of_the_context(session):
    expected = run(TunedGraph(session, PLACE), TOKENS, 0, range(CONTEXT))
    graph, draw, past = ReplayedGraph(session, PLACE), random.Random(1), 0
    while past < CONTEXT:
        count = min(draw.choice([1, 1, 2, 3, 5, 8, 13, 16, 17]), CONTEXT - past)
        run(graph, [9] * count, past, [0])  # a draft that is rejected
        positions = sorted(draw.sample(range(count), draw.randint(0, count)))
        logits = run(graph, TOKENS[past : past + count], past, positions)
        np.testing.assert_allclose(logits, expected[past:][positions], atol=0.01)
        past += count


def test_all_is_recorded_at_load_and_replayed_on_that_thread(session):
    seen = []
    watch(session, lambda graph_id, _: seen.append((graph_id, threading.get_ident())))
    graph = ReplayedGraph(session, PLACE)
    assert {graph_id for graph_id, _ in seen} == {-1, *LENGTHS}
    for count, past in ((1, 0), (3, 1), (16, 4), (17, 20), (3, CONTEXT - 3)):
        run(graph, TOKENS[:count], past, [0])
    assert [graph_id for graph_id, _ in seen[-5:]] == [1, 4, 16, -1, -1]
    assert len({thread for _, thread in seen}) == 1


def test_a_replay_that_keeps_a_recorded_input_is_refused(session):
    def keep_the_first_position(graph_id, binding):
        if graph_id > 0:
            binding.bind_cpu_input("last_position", np.array([graph_id - 1], np.int32))

    watch(session, keep_the_first_position)
    with pytest.raises(RecordingError, match="gave other logits"):
        ReplayedGraph(session, PLACE)
