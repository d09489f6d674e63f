"""The device's memory: when it is taken, and what happens when there is too little."""

import pytest

from edge_decode.errors import DeviceError
from edge_decode.graphs import CHUNK
from edge_decode.session import Session


@pytest.mark.parametrize("name", ["llama-int4", "qwen3-fp16"])
def test_ever_longer_passes_add_little_to_what_loading_took(gpu, exported, name):
    with gpu.recorded() as loading:
        session = Session(exported(name), "jetson-orin-nano")
    with gpu.recorded() as calls:
        for count in sorted(2 * [*range(17, CHUNK, 20)]):
            session.trim(0)
            session.score([7] * count)
    assert calls.bytes("allocate") < loading.bytes("allocate") / 2


def test_a_full_gpu_is_refused_with_the_cause_and_the_remedy(gpu, exported):
    gpu.become(memory=0)
    with pytest.raises(DeviceError, match=r"memory.*(Free|smaller)") as raised:
        Session(exported("llama-fp16"), "cuda")
    assert "onnxruntime_src" not in str(raised.value)


def test_auto_passes_over_a_full_gpu_and_says_so(gpu, exported):
    gpu.become(memory=0)
    session = Session(exported("llama-fp16"))
    assert (session.device, session.choice.is_second_best) == ("cpu", True)
    assert "memory" in session.choice.reason


def test_memory_that_runs_out_in_a_pass_is_named(gpu, exported):
    session = Session(exported("gpt2-fp32"), "jetson-orin-nano")  # whose cache grows
    gpu.become(memory=0)
    with pytest.raises(DeviceError, match=r"cuda: Failed to allocate memory [\w ]*\. Free memory"):
        session.forward([7] * 500)
