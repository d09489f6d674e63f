"""The fused kernels, against ONNX Runtime's operators on the same graph."""

import gc
import json
import os
import random
import subprocess
import sys
import threading

import numpy as np
import pytest

from edge_decode import Engine
from edge_decode.bundle.onnx_model import parse_model
from edge_decode.bundle.reader import Bundle
from edge_decode.model import selection
from edge_decode.model.cpu.graph import PackedDecoder, UnsupportedGraph
from edge_decode.model.loader import BundleSession
from edge_decode.model.memory import estimate_memory
from edge_decode.model.session import Halted
from tests.decode.kernels import KERNEL_BUNDLE, needs_kernels, open_kernels, open_operators
from tests.decode.passes import assert_passes_do_not_matter

pytestmark = needs_kernels

TOKENS = random.Random(0).choices(range(265), k=320)


def write_profile(tmp_path, setting):
    (tmp_path / "own.toml").write_text(f'providers = ["cpu"]\n{setting}\n')
    return tmp_path / "own.toml"


@pytest.mark.parametrize("name", ["preoptimized", "gemma3"])
def test_the_logits_are_onnx_runtimes(name):
    path = KERNEL_BUNDLE.with_name(f"bundle-{name}")
    expected = open_operators(path).score(TOKENS)
    assert (open_kernels(path).score(TOKENS) - expected).std() < 0.02 * expected.std()


def test_the_real_models_logits_are_onnx_runtimes(bundle):
    tokens = Engine.load(bundle, "cpu", 1).vocabulary.encode("The pump in hall 4 stopped. " * 5)
    expected, logits = open_operators(bundle).score(tokens), open_kernels(bundle).score(tokens)
    assert (logits - expected).std() < 0.05 * expected.std()
    assert (logits.argmax(1) == expected.argmax(1)).mean() > 0.9


def test_an_8_bit_kv_cache_is_half_as_large_and_nearly_as_exact(tmp_path):
    usual, small = open_kernels(), open_kernels(device=write_profile(tmp_path, 'kv_cache = "int8"'))
    assert 2 * small.backend.pool.codes.nbytes == usual.backend.pool.codes.nbytes
    expected = usual.score(TOKENS)
    assert 0 < (small.score(TOKENS) - expected).std() < 0.04 * expected.std()
    assert_passes_do_not_matter(small, TOKENS)


def test_a_kv_cache_that_the_graph_cannot_have_is_reported(tiny_bundle, tmp_path, caplog):
    Engine.load(tiny_bundle, write_profile(tmp_path, 'kv_cache = "int8"'))
    assert "its KV cache is not int8" in caplog.text


def test_a_prefix_that_onnx_runtime_stored_serves_the_kernels():
    operators, kernels = open_operators(), open_kernels()
    expected = operators.score(TOKENS[:90])[70:]
    kernels.restore(0, operators.save(0, 70))
    assert (kernels.score(TOKENS[70:90]) - expected).std() < 0.02 * expected.std()


def test_the_reason_for_onnx_runtimes_operators_is_given(tmp_path, monkeypatch):
    def explain(path, device="cpu"):
        return BundleSession(Bundle.open(path), device, 1).device_reason

    assert "kernels, int16 KV cache" in explain(KERNEL_BUNDLE)
    assert "other than attention" in explain(KERNEL_BUNDLE.with_name("bundle-lfm2"))
    assert "profile asks" in explain(KERNEL_BUNDLE, write_profile(tmp_path, "cpu_kernels = false"))
    monkeypatch.setattr(selection, "find_dot_instructions", lambda: None)
    assert "neither AVX2" in explain(KERNEL_BUNDLE)


def test_a_graph_with_a_missing_node_or_another_shape_is_left_to_onnx_runtime():
    bundle = Bundle.open(KERNEL_BUNDLE.with_name("bundle-gemma3"))
    entry = bundle.manifest.graphs[0]
    content, draw = bundle.read_graph(entry), random.Random(0)
    with bundle.open_weights(entry) as files:
        for trial in range(120):
            model = parse_model(content)
            nodes, tensors = model.graph.node, model.graph.initializer
            if trial % 2:
                required = (at for at, it in enumerate(nodes) if it.op_type in ("Abs", "Split"))
                del nodes[draw.choice(list(required))]
            else:
                weights = [it for it in tensors if it.name.endswith(("codes", "scales", "norm1"))]
                draw.choice(weights).dims[0] += draw.choice([-16, 1, 16])
            with pytest.raises(UnsupportedGraph):
                PackedDecoder(model.SerializeToString(), files, 64)


def test_a_halted_pass_leaves_the_session_usable():
    session = open_kernels(threads=3)
    expected = session.score(TOKENS[:50])
    session.trim(20)
    session.halted = True
    with pytest.raises(Halted):
        session.score(TOKENS[20:50])
    session.halted = False
    np.testing.assert_array_equal(session.score(TOKENS[20:50]), expected[20:])


def test_nan_reaches_the_logits_and_no_later_sequence():
    session = open_kernels()
    expected, decoder = session.score(TOKENS[:5]), session.backend._decoder
    divisor, decoder._divisor = decoder._divisor, np.float32("nan")
    session.trim(0)
    assert np.isnan(session.score(TOKENS[:16])).all()
    decoder._divisor = divisor
    session.trim(0)
    np.testing.assert_array_equal(session.score(TOKENS[:5]), expected)


def test_the_threads_end_with_the_session():
    before = set(threading.enumerate())
    session = open_kernels(threads=3)
    session.score(TOKENS[:9])
    workers = set(threading.enumerate()) - before
    assert len(workers) == 2
    del session
    gc.collect()
    for worker in workers:
        worker.join(60)
        assert not worker.is_alive()


PRINT_LOGITS = """
from tests.decode.kernels import open_kernels
print(open_kernels().next_logits(list(range(40))).tolist())
"""


def test_the_kernels_run_with_numbas_generic_target(tmp_path):
    """An image for several kinds of processor is built with it."""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", PRINT_LOGITS],
        env=os.environ | settings,
        cwd=KERNEL_BUNDLE.parents[2],
    )
    expected = open_kernels().next_logits(list(range(40)))
    assert (np.array(json.loads(printed)) - expected).std() < 0.02 * expected.std()


@pytest.mark.parametrize("kv_cache", ["int16", "int8"])
def test_the_memory_estimate_counts_the_kernels_own_kv_cache(tmp_path, kv_cache):
    session = open_kernels(device=write_profile(tmp_path, f'kv_cache = "{kv_cache}"'))
    plan = session.choice.plan
    estimate = estimate_memory(Bundle.open(KERNEL_BUNDLE), plan.graph, plan.context, kv_cache)
    assert estimate.cache == pytest.approx(session.backend.pool.codes.nbytes, rel=0.06)
