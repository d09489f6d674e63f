import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

import edge_devices
from edge_decode.bundle.onnx_model import parse_model
from edge_decode.bundle.reader import Bundle
from edge_decode.errors import BundleError, DeviceError, RequestError
from edge_decode.model.backends import MAX_CHUNK_TOKENS
from edge_decode.model.loader import BundleSession
from edge_decode.model.session import Halted
from tests.decode.tools.updates.bundles import rewrite

TOKENS = random.Random(0).choices(range(265), k=320)


@pytest.fixture
def opened(tiny_bundle):
    return Bundle.open(tiny_bundle)


@pytest.fixture
def session(opened):
    return BundleSession(opened, "cpu", threads=1)


@pytest.fixture
def no_cuda(monkeypatch):
    runtime = edge_devices.import_onnxruntime()
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CPUExecutionProvider"])


def test_any_split_and_trim_gives_the_logits_of_one_prompt(session):
    assert len(TOKENS) > MAX_CHUNK_TOKENS
    expected = session.score(TOKENS)
    draw = random.Random(1)
    for _ in range(60):
        session.trim(draw.randrange(session.length))
        session.next_logits([7] * min(3, session.context - session.length))
        session.trim(max(session.length - 3, 0))
        end = min(session.length + draw.choice([1, 1, 2, 5, 40, 300]), len(TOKENS))
        logits = session.next_logits(TOKENS[session.length : end])
        assert session.length == end
        np.testing.assert_allclose(logits, expected[end - 1], atol=0.05)


def test_logits_are_one_writable_buffer(session):
    first = session.next_logits([3, 4])
    expected = first.copy()
    assert (first.dtype, first.shape, first.flags.c_contiguous) == (np.float32, (272,), True)
    first[:] = np.nan
    session.trim(1)
    assert np.shares_memory(session.next_logits(np.array([4], np.int32)), first)
    np.testing.assert_allclose(first, expected, atol=0.05)


def test_logit_positions_span_chunks(session):
    expected = session.score(TOKENS)
    session.trim(0)
    assert session.forward(TOKENS[:2], []).shape == (0, 272)
    positions = [0, 7, MAX_CHUNK_TOKENS - 1, MAX_CHUNK_TOKENS, len(TOKENS) - 3]
    logits = session.forward(TOKENS[2:], positions)
    np.testing.assert_allclose(logits, expected[2:][positions], atol=0.15)


@pytest.mark.parametrize("positions", [[-1], [2], [1, 0], [1, 1]])
def test_bad_logit_positions_change_nothing(session, positions):
    with pytest.raises(ValueError, match="must ascend"):
        session.forward([3, 4], positions)
    assert session.length == 0


def test_saved_positions_serve_another_session(opened, session):
    session.forward(TOKENS[:30], [])
    head, tail = session.save(0, 10), session.save(10, 30)
    expected = session.next_logits([5])
    other = BundleSession(opened, "cpu", threads=1)
    assert (other.can_save, other.cache_key) == (True, session.cache_key)
    with pytest.raises(ValueError, match="cannot restore positions 10 to 30 after 0"):
        other.restore(10, tail)
    with pytest.raises(ValueError, match="another model's"):
        other.restore(0, head[:1])
    other.next_logits([9] * 40)
    other.restore(0, head)
    other.restore(10, tail)
    np.testing.assert_array_equal(other.next_logits([5]), expected)


def test_the_cache_key_follows_the_weights(opened, session):
    files, path = dict(opened.manifest.files), "graphs/decoder-cpu.data"
    files[path] = replace(files[path], sha256="0" * 64)
    changed = replace(opened, manifest=replace(opened.manifest, files=files))
    assert BundleSession(changed, "cpu").cache_key != session.cache_key


def test_a_halted_pass_leaves_the_cache_valid(session):
    session.forward(TOKENS[:9], [])
    expected = session.next_logits([5, 6]).copy()
    session.trim(9)
    session.halted = True
    with pytest.raises(Halted):
        session.next_logits([7, 8, 9])
    session.halted = False
    np.testing.assert_array_equal(session.next_logits([5, 6]), expected)


def test_the_context_can_be_filled_and_no_more(session):
    session.next_logits(TOKENS[:-1])
    with pytest.raises(RequestError, match=r"321 tokens.*context of 320"):
        session.next_logits([1, 2])
    assert np.isfinite(session.next_logits([1])).all()


@pytest.mark.parametrize("tokens", [[], [-1], [5, 272]])
def test_bad_tokens_change_nothing(session, tokens):
    with pytest.raises(ValueError, match="from 0 to 271"):
        session.next_logits(tokens)
    assert session.length == 0


@pytest.mark.parametrize("length", [-1, 1])
def test_trim_cannot_grow(session, length):
    with pytest.raises(ValueError, match="cannot trim"):
        session.trim(length)


def test_auto_takes_the_cpu_where_cuda_is_missing(opened, no_cuda):
    assert BundleSession(opened).device == "cpu"


def test_cuda_never_falls_back(opened, no_cuda):
    with pytest.raises(DeviceError, match=r"no CUDAExecutionProvider.*edge-decode\[gpu\]"):
        BundleSession(opened, "cuda")


def test_cuda_with_a_cpu_bundle_says_how_to_export(opened):
    manifest = replace(opened.manifest, graphs=opened.manifest.graphs[1:])
    with pytest.raises(DeviceError, match=r"no graph for device cuda.*export .* --device cuda"):
        BundleSession(replace(opened, manifest=manifest), "cuda")


def test_a_graph_that_is_too_new_for_onnx_runtime_says_to_upgrade(tiny_bundle, tmp_path):
    copy, name = shutil.copytree(tiny_bundle, tmp_path / "bundle"), "graphs/decoder-cpu.onnx"
    model = parse_model((copy / name).read_bytes())
    model.ir_version = 99
    rewrite(copy, name, model.SerializeToString())
    with pytest.raises(BundleError, match=r"(?s)cannot load graphs/decoder-cpu.*Upgrade ONNX"):
        BundleSession(Bundle.open(copy), "cpu")


def test_bad_options(opened):
    with pytest.raises(DeviceError, match=r"'tpu'.*cpu, cuda, .*toml file"):
        BundleSession(opened, "tpu")
    for threads in (0, -2, 1.5, 10**9):
        with pytest.raises(DeviceError, match="threads is"):
            BundleSession(opened, threads=threads)
