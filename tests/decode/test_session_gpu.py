"""CUDA against the CPU, on the tiny bundle and on any `cuda-*` in EDGE_DECODE_TEST_BUNDLES."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest

import edge_devices
from edge_decode.bundle import Bundle
from edge_decode.graphs import Place, Read, TunedGraph
from edge_decode.session import Session

pytestmark = pytest.mark.gpu

TINY = Path(__file__).parents[1] / "fixtures" / "bundle-v1"
READY = os.environ.get("EDGE_DECODE_TEST_BUNDLES")
FOLDERS = [TINY, *(sorted(Path(READY).glob("cuda-*")) if READY else [])]
TOKENS = random.Random(0).choices(range(265), k=300)


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def opened(request):
    """Skips only without the provider or a GPU: a provider that then fails to start is a fault."""
    if "CUDAExecutionProvider" not in edge_devices.onnxruntime().get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    if not any(Path("/dev", name).exists() for name in ("nvidiactl", "nvmap", "dxg")):
        pytest.skip("needs an NVIDIA GPU")
    return Bundle.open(request.param)


def distance(actual, expected):
    """The error's size, as a share of the logits' spread."""
    return float((actual - expected).std() / expected.std())


def test_auto_picks_cuda(opened):
    assert Session(opened).device == "cuda"
    assert Session(opened, "cpu").device == "cpu"


def test_a_prompt_matches_the_cpu(opened):
    expected = Session(opened, "cpu").score(TOKENS)
    assert distance(Session(opened, "cuda").score(TOKENS), expected) < 0.08


def test_steps_and_trims_match_one_prompt(opened):
    expected = Session(opened, "cuda").score(TOKENS)
    session = Session(opened, "cuda")
    for count in (1, 1, 20, 1, 1, 4, 2, 260, 1, 1):
        end = session.length + count
        logits = session.forward(TOKENS[session.length : end])
        assert distance(logits, expected[end - 1]) < 0.03, f"{count} tokens, up to {end}"
        session.forward([7, 8, 9])
        session.trim(end)
    session.trim(0)
    assert distance(session.forward(TOKENS[:10]), expected[9]) < 0.03


def test_the_whole_tuned_graph_runs_on_the_gpu(opened, tmp_path):
    entry = opened.manifest.graphs[0]
    if entry.interface != "tuned":
        pytest.skip("the plain graph works out shapes on the CPU")
    Session(opened, "cuda")  # loads CUDA's libraries
    runtime = edge_devices.onnxruntime()
    options = runtime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = runtime.InferenceSession(opened.path / entry.path, options, ["CUDAExecutionProvider"])
    logits = np.empty((1, opened.manifest.logits_width), np.float32)
    TunedGraph(session, Place("cuda", opened.manifest.context)).run(
        np.arange(5), 0, [Read(4)], logits
    )
    events = [
        event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_bytes())
    ]
    placed = {(event["op_name"], event["provider"]) for event in events if "provider" in event}
    assert ("GroupQueryAttention", "CUDAExecutionProvider") in placed
    assert {name for name, provider in placed if provider != "CUDAExecutionProvider"} == set()
