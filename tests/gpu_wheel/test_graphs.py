"""Every graph that we write for CUDA, through the provider's own placement and kernels' checks."""

from dataclasses import replace

import pytest

from edge_decode.model.loader import BundleSession
from edge_decode.model.selection import list_load_plans
from edge_decode.tools.qualify.placement import trace_placement
from tests.gpu_wheel.bundles import PLAIN, TUNED

PASSES = (1, 1, 20, 1, 2, 3, 5, 9, 16, 17, 300, 1)
CAPABILITIES = {"turing": 75, "orin": 87, "hopper": 90, "blackwell": 120}


def placed(bundle):
    (plan,) = list_load_plans(bundle, "cuda", None)
    return trace_placement(bundle, plan)


@pytest.mark.parametrize("name", TUNED)
def test_every_node_of_a_tuned_graph_has_a_cuda_kernel(exported, name):
    assert placed(exported(name)).nodes.keys() == {"CUDAExecutionProvider"}


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_graph_leaves_the_cpu_only_shapes(exported, name):
    found = placed(exported(name))
    assert found.nodes["CUDAExecutionProvider"]
    assert found.misplaced == {}


def test_a_node_without_a_cuda_kernel_would_be_found(exported):
    """The CPU's graph has float32 attention."""
    bundle = exported("llama-fp32")
    gpu, cpu = list_load_plans(bundle, "auto", None)
    assert trace_placement(bundle, replace(gpu, graph=cpu.graph)).misplaced == {
        "GroupQueryAttention": 2
    }


@pytest.mark.parametrize("card", CAPABILITIES)
@pytest.mark.parametrize("profile", ["cuda", "cuda-desktop"])
@pytest.mark.parametrize("name", TUNED + PLAIN)
def test_the_kernels_take_every_shape_of_pass(gpu, exported, name, profile, card):
    gpu.become(CAPABILITIES[card])
    session = BundleSession(exported(name), profile)
    assert not session.choice.is_fallback, session.choice
    for count in PASSES:
        session.next_logits([7] * count)
        assert session.score([7] * 3).shape == (3, session.width)
        session.trim(session.length - 3)
    session.forward([7] * (session.context - session.length - 4), [])
    session.next_logits([7] * 3)
    session.next_logits([7])
    assert (session.device, session.length) == ("cuda", session.context)
