"""CUDA graphs: captured while the model loads, and only replayed afterwards."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from edge_decode.model.backends.cuda_graphs import CAPTURE_LENGTHS
from edge_decode.model.loader import BundleSession
from tests.gpu_wheel.bundles import TUNED

PROFILE = "jetson-orin-nano"


@pytest.mark.parametrize("name", TUNED)
def test_each_short_pass_is_one_replay(gpu, exported, name):
    with gpu.recorded() as loading:
        session = BundleSession(exported(name), PROFILE)
    assert len(loading.details("capture")) == len(CAPTURE_LENGTHS)
    session.next_logits([7] * 100)
    for count in range(1, CAPTURE_LENGTHS[-1] + 1):
        with gpu.recorded() as calls:
            session.score([7] * count)
        assert len(calls.details("replay")) == 1
        assert calls.details("launch") == calls.details("allocate") == []
        # A captured upload would read the host's memory as it is at the replay.
        assert len(calls.details("upload")) == 3  # ids, logit positions, and the length


def test_other_threads_replay_the_same_graphs(gpu, exported):
    session = BundleSession(exported("llama-fp16"), PROFILE)
    with gpu.recorded() as calls, ThreadPoolExecutor(1) as other:
        other.submit(session.next_logits, [7]).result()
    assert (len(calls.details("replay")), calls.details("capture")) == (1, [])


def test_a_long_pass_is_not_captured(gpu, exported):
    session = BundleSession(exported("llama-fp16"), PROFILE)
    with gpu.recorded() as calls:
        for _ in range(4):  # the provider captures a pass only after it has run a few times
            session.next_logits([7] * (CAPTURE_LENGTHS[-1] + 1))
    assert calls.details("launch")
    assert calls.details("capture") == calls.details("replay") == []


def test_a_failed_capture_leaves_eager_passes_on_the_gpu(gpu, exported):
    gpu.become(captures_fail=True)
    session = BundleSession(exported("llama-fp16"), PROFILE)
    assert session.device == "cuda"
    assert "capturing one failed (CUDA failure 901" in session.choice.reason
    with gpu.recorded() as calls:
        session.next_logits([7])
    assert calls.details("launch")


def test_a_graph_with_nodes_on_the_cpu_runs_eagerly(exported):
    bundle = exported("llama-fp32")
    for_cpu = next(graph for graph in bundle.manifest.graphs if graph.provider == "cpu")
    graphs = (replace(for_cpu, provider="cuda"),)  # CUDA has no float32 attention
    session = BundleSession(
        replace(bundle, manifest=replace(bundle.manifest, graphs=graphs)), PROFILE
    )
    assert (session.device, session.choice.plan.uses_cuda_graphs) == ("cuda", False)
    assert "nodes run on the CPU" in session.choice.reason
