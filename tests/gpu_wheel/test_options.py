"""Our options for CUDA, through the provider's own parser."""

import pytest

from edge_decode.model.loader import BundleSession
from edge_devices import ProviderError, Target, open_graph
from edge_devices.installation import is_built_for_cuda
from edge_devices.profile import ALLOWED_OPTIONS, list_built_in_profiles, load_profile
from edge_devices.runtime import ORT_PROVIDER_NAMES


def extremes(kind):
    if kind is bool:
        return [False, True]
    return [kind[-1]] if isinstance(kind, range) else kind


SETTINGS = [
    (name, value) for name, kind in ALLOWED_OPTIONS["cuda"].items() for value in extremes(kind)
]
CUDA_PROFILES = [
    name for name in list_built_in_profiles() if load_profile(name).providers[0] == "cuda"
]


@pytest.fixture
def graph(exported):
    bundle = exported("llama-fp16")
    return bundle.path / bundle.manifest.graphs[0].path


@pytest.mark.parametrize(("name", "value"), SETTINGS)
def test_the_provider_takes_each_option_that_a_profile_may_set(graph, name, value):
    session = open_graph(graph, Target("cuda", options={name: value}))
    taken = session.get_provider_options()[ORT_PROVIDER_NAMES["cuda"]]
    assert taken[name] == str(int(value) if isinstance(value, bool) else value)


def test_cudnns_attention_is_off_by_default(graph):
    """In every release, though only later ones would use it: see test_attention.py."""
    taken = open_graph(graph, Target("cuda")).get_provider_options()[ORT_PROVIDER_NAMES["cuda"]]
    kernels, cudnn = int(taken["sdpa_kernel"]), 8
    assert kernels > 0  # 0 leaves the choice to the provider
    assert not kernels & cudnn


def test_the_provider_would_refuse_an_unknown_option(graph):
    with pytest.raises(ProviderError, match="no_such_option"):
        open_graph(graph, Target("cuda", options={"no_such_option": 1}))


@pytest.mark.parametrize("profile", CUDA_PROFILES)
def test_each_built_in_profile_runs_its_own_precision(exported, profile):
    session = BundleSession(exported(f"qwen2-{load_profile(profile).precision}"), profile)
    assert session.next_logits([7, 8, 9]).shape == (session.width,)
    assert session.device == "cuda"


def test_the_wheel_is_known_to_be_for_cuda_from_its_files():
    assert is_built_for_cuda()
