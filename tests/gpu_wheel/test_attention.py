"""The attention kernel: no length of pass may make cuDNN build a plan, unless a profile asks."""

import pytest

from edge_decode.model.loader import BundleSession
from edge_devices import get_runtime_version

LENGTHS = (21, 22, 23, 100)  # of passes that loading does not run


def run_passes(gpu, session):
    with gpu.recorded() as calls:
        for count in (*LENGTHS, *LENGTHS, 1):
            session.next_logits([7] * count)
    return calls


@pytest.mark.parametrize("capability", [87, 90, 120])
@pytest.mark.parametrize("profile", ["cuda", "cuda-desktop"])
def test_a_new_length_of_pass_builds_no_plan(gpu, exported, profile, capability):
    gpu.become(capability)
    calls = run_passes(gpu, BundleSession(exported("llama-fp16"), profile))
    assert calls.details("plan") == []
    assert any("flash_fwd" in kernel for kernel in calls.details("launch"))


def test_a_gpu_without_flash_attention_still_has_a_fused_kernel(gpu, exported):
    gpu.become(75)
    calls = run_passes(gpu, BundleSession(exported("llama-fp16"), "cuda"))
    assert any("attention_kernel_batched" in kernel for kernel in calls.details("launch"))


def test_the_providers_own_choice_builds_a_plan_for_each_length(gpu, exported, tmp_path):
    if get_runtime_version() == (1, 23):
        pytest.skip("GroupQueryAttention of this release never uses cuDNN")
    profile = tmp_path / "own.toml"
    profile.write_text('providers = ["cuda"]\n[options.cuda]\nsdpa_kernel = 0\n')
    gpu.become(90)
    calls = run_passes(gpu, BundleSession(exported("llama-fp16"), profile))
    assert len(calls.details("plan")) >= len(LENGTHS)
