"""The device's memory: when it is taken, and what happens when there is too little."""

import pytest

from edge_decode.errors import DeviceError
from edge_decode.model.backends import MAX_CHUNK_TOKENS
from edge_decode.model.loader import BundleSession


@pytest.mark.parametrize("name", ["llama-int4", "qwen3-fp16"])
def test_ever_longer_passes_add_little_to_what_loading_took(gpu, exported, name):
    with gpu.recorded() as loading:
        session = BundleSession(exported(name), "jetson-orin-nano")
    with gpu.recorded() as calls:
        for count in sorted(2 * [*range(17, MAX_CHUNK_TOKENS, 20)]):
            session.trim(0)
            session.score([7] * count)
    assert calls.bytes("allocate") < loading.bytes("allocate") / 2


def test_a_full_gpu_is_refused_with_the_cause_and_the_remedy(gpu, exported):
    gpu.become(memory=0)
    with pytest.raises(DeviceError, match=r"memory.*(Free|smaller)") as raised:
        BundleSession(exported("llama-fp16"), "cuda")
    assert "onnxruntime_src" not in str(raised.value)


def test_auto_passes_over_a_full_gpu_and_says_so(gpu, exported):
    gpu.become(memory=0)
    session = BundleSession(exported("llama-fp16"))
    assert (session.device, session.choice.is_fallback) == ("cpu", True)
    assert "memory" in session.choice.reason


def test_memory_that_runs_out_in_a_pass_is_named(gpu, exported):
    session = BundleSession(exported("gpt2-fp32"), "jetson-orin-nano")  # whose cache grows
    gpu.become(memory=0)
    with pytest.raises(DeviceError, match=r"cuda: Failed to allocate memory [\w ]*\. Free memory"):
        session.next_logits([7] * 500)


def test_a_growing_cache_reuses_its_memory(gpu, exported):
    session = BundleSession(exported("gpt2-fp32"), "jetson-orin-nano")
    with gpu.recorded() as calls:
        for _ in range(session.context):
            session.next_logits([7])
    assert calls.bytes("allocate") < 10_000_000  # with a new block for each step, 168 MB


def test_a_dropped_session_gives_its_memory_back(gpu, exported):
    # The first session's KV cache blocks stay allocated, and later sessions reuse them.
    BundleSession(exported("llama-fp16"), "jetson-orin-nano")
    before = gpu.in_use()
    for captures_fail in (False, True):
        gpu.become(captures_fail=captures_fail)
        BundleSession(exported("llama-fp16"), "jetson-orin-nano")
        assert gpu.in_use() == before


def test_weights_take_their_own_size_and_no_blocks_that_double(gpu, exported):
    bundle = exported("qwen3-fp16")
    with gpu.recorded() as calls:
        BundleSession(bundle, "cuda-desktop")
    sizes = [int(call[1]) for call in calls if call[0] == "allocate"]
    weights = (bundle.path / "graphs" / "decoder-cuda.data").stat().st_size
    assert sum(size for size in sizes if size < 1 << 20) >= weights  # an arena's least block


def test_a_profiles_limit_holds_for_the_weights(exported, tmp_path):
    own = tmp_path / "own.toml"
    own.write_text('providers = ["cuda"]\n[options.cuda]\ngpu_mem_limit = 100_000')
    with pytest.raises(DeviceError, match="gpu_mem_limit"):
        BundleSession(exported("qwen3-fp16"), own)
