"""Turns the device that the user named into the graphs to try, and explains the one that ran."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

from edge_automata.runtime import short_repr
from edge_decode.arguments import is_count
from edge_decode.bundle.manifest import GraphEntry, make_damaged_error
from edge_decode.bundle.reader import Bundle, StrPath
from edge_decode.errors import DeviceError
from edge_decode.model.cpu.simd import find_dot_instructions
from edge_devices import ProviderError, Target
from edge_devices.host import THREAD_RANGE, choose_threads
from edge_devices.installation import is_built_for_cuda
from edge_devices.profile import KV_CACHE_TYPES, Profile, SettingError, load_profile, parse_profile
from edge_devices.runtime import PROVIDERS

_CUDA_GRAPH_OPTION = "enable_cuda_graph"
# Only this interface keeps its shapes and addresses fixed, as CUDA graphs need. The tensors of the
# others grow with each token, so an arena's blocks of exactly the size asked for are never reused.
_STATIC_INTERFACE = "tuned"
_STATIC_ONLY_OPTIONS = (_CUDA_GRAPH_OPTION, "arena_extend_strategy")
_KERNEL_INTERFACE = "preoptimized"
_DEFAULT_KV_CACHE = KV_CACHE_TYPES[0]


@dataclass(frozen=True)
class LoadPlan:
    """One way to run a bundle: a graph, its execution provider and their settings."""

    graph: GraphEntry
    target: Target
    context: int
    profile: str
    """The name of the device profile, or "" for a bundle that has none."""
    threads_reason: str
    kernels: str | None = None
    """The instructions with which our kernels run the graph, or None if ONNX Runtime runs it."""
    why_no_kernels: str | None = None
    """Set for an int8 graph on the CPU that ONNX Runtime runs."""
    kv_cache: str = _DEFAULT_KV_CACHE
    """The type that the profile asks for. Only the kernels have a choice."""

    def without_kernels(self, reason: str) -> "LoadPlan":
        return replace(self, kernels=None, why_no_kernels=reason)

    @property
    def uses_cuda_graphs(self) -> bool:
        return bool(self.target.options.get(_CUDA_GRAPH_OPTION))

    def without_cuda_graphs(self) -> "LoadPlan":
        return self.without_options(_CUDA_GRAPH_OPTION)

    def without_options(self, *names: str) -> "LoadPlan":
        options = {name: value for name, value in self.target.options.items() if name not in names}
        return replace(self, target=replace(self.target, options=options))

    def __str__(self) -> str:
        facts = [self.graph.precision]
        if self.profile:
            facts.append(f"profile {self.profile}")
        if self.uses_cuda_graphs:
            facts.append("CUDA graphs")
        if self.kernels:
            facts.append(f"{self.kernels} kernels, {self.kv_cache} KV cache")
        if self.why_no_kernels:
            facts.append(f"ONNX Runtime's operators, as {self.why_no_kernels}")
        if self.target.provider == "cpu":
            facts.append(f"threads: {self.target.threads}, {self.threads_reason}")
        return f"{self.target.provider} ({'; '.join(facts)})"


@dataclass(frozen=True)
class DeviceChoice:
    """The plan that was loaded, and why."""

    plan: LoadPlan
    reason: str
    is_fallback: bool
    """Whether the model runs without a GPU, CUDA graphs or a KV cache that the user may expect."""

    def __str__(self) -> str:
        return f"Running on {self.plan}: {self.reason}"


def list_load_plans(bundle: Bundle, device: StrPath, threads: int | None) -> list[LoadPlan]:
    """Returns the plans for a device, in the order to try them. Raises DeviceError if it has none.

    Only "auto", or a profile that lists several providers, gives plans for more than one provider.
    """
    if not isinstance(device, str | PathLike):
        raise DeviceError(f"device is {short_repr(device)}. Give a name such as 'cpu', or a file.")
    if threads is not None:
        if not (is_count(threads) and int(threads) in THREAD_RANGE):
            remedy = f"Give a whole number from 1 to {THREAD_RANGE[-1]}."
            raise DeviceError(f"threads is {short_repr(threads)}. {remedy}")
        threads = int(threads)
    try:
        profile = _resolve_profile(bundle, device)
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    plans = [
        _make_plan(bundle, graph, profile, threads)
        for provider in profile.providers
        for graph in bundle.manifest.graphs
        if (graph.role, graph.provider) == ("decoder", provider)
    ]
    if not plans:
        wanted = "cpu" if _is_auto(device) else device
        arguments = shlex.join(["-o", str(bundle.path), "--device", str(wanted)])
        raise DeviceError(
            f"{bundle.path}: the bundle has no graph for device {wanted}. Export one with "
            f"`edge-decode export MODEL {arguments}`."
        )
    return plans


def explain_choice(
    bundle: Bundle, device: StrPath, plan: LoadPlan, failures: Sequence[str]
) -> DeviceChoice:
    """Says why `plan` is the one that runs. `failures` are the errors of the plans before it."""
    if failures:
        return DeviceChoice(plan, " ".join(failures), True)
    if plan.kv_cache != _DEFAULT_KV_CACHE and plan.target.provider == "cpu" and not plan.kernels:
        reason = (
            f"its KV cache is not {plan.kv_cache}, which only the int8 kernels for the CPU have."
        )
        return DeviceChoice(plan, reason, True)
    if not _is_auto(device):
        return DeviceChoice(plan, "it was asked for.", False)
    if any(graph.provider != "cpu" for graph in bundle.manifest.graphs):
        return DeviceChoice(plan, "it is the bundle's first choice, and it started.", False)
    reason = "the bundle has no graph for a GPU."
    if not is_built_for_cuda():
        return DeviceChoice(plan, reason, False)
    remedy = "Export it with --device cuda, or ask for device cpu."
    return DeviceChoice(plan, f"this ONNX Runtime is built for CUDA, but {reason} {remedy}", True)


def _is_auto(device: StrPath) -> bool:
    return str(device).lower() == "auto"


def _resolve_profile(bundle: Bundle, device: StrPath) -> Profile:
    """Returns the named profile. "auto" and a provider's name take the bundle's own settings."""
    name = str(device).lower()
    if not _is_auto(device) and name not in PROVIDERS:
        return load_profile(device)
    own = _read_bundle_profile(bundle)
    order = dict.fromkeys((*own.providers, *PROVIDERS)) if _is_auto(device) else [name]
    return replace(own, providers=tuple(order))


def _read_bundle_profile(bundle: Bundle) -> Profile:
    manifest = bundle.manifest
    if manifest.profile is None:
        return Profile("", PROVIDERS, context=manifest.context)
    try:
        return parse_profile(manifest.profile.name, manifest.profile.settings)
    except SettingError as error:
        raise make_damaged_error(bundle.path, f"in its profile, {error}") from None


def _make_plan(
    bundle: Bundle, graph: GraphEntry, profile: Profile, threads: int | None
) -> LoadPlan:
    limit = profile.threads if graph.provider == "cpu" else 1  # beside a GPU, more would only spin
    threads, reason = (threads, "as asked") if threads else choose_threads(limit)
    context = min(bundle.manifest.context, profile.context)
    target = Target(graph.provider, threads, profile.options.get(graph.provider, {}))
    plan = LoadPlan(graph, target, context, profile.name, reason)
    plan = replace(plan, kv_cache=profile.kv_cache or _DEFAULT_KV_CACHE)
    if (graph.provider, graph.interface) == ("cpu", _KERNEL_INTERFACE):
        plan = replace(plan, kernels=find_dot_instructions())
        if profile.cpu_kernels is False:
            plan = plan.without_kernels("the profile asks")
        elif not plan.kernels:
            plan = plan.without_kernels("the CPU has neither AVX2 nor dot products")
    if graph.interface == _STATIC_INTERFACE:
        return plan
    return plan.without_options(*_STATIC_ONLY_OPTIONS)
