"""From the device that was asked for to the graphs to try, and the account of the one that runs."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

from edge_decode.arguments import is_count, shown
from edge_decode.bundle import Bundle, StrPath
from edge_decode.errors import DeviceError
from edge_decode.manifest import GraphEntry, damaged
from edge_devices import ProviderError, Target, onnxruntime
from edge_devices.options import PROVIDERS
from edge_devices.profile import Profile, load_profile, parse_profile
from edge_devices.providers import RUNTIME_NAMES
from edge_devices.settings import SettingError
from edge_devices.threads import THREADS, thread_limit

AUTO = "auto"

_RECORD = "enable_cuda_graph"
_FIXED = "tuned"  # the one interface whose shapes and addresses can be held fixed
# The others' tensors grow with each token, so blocks of just the size asked for are never reused.
_ONLY_IF_FIXED = (_RECORD, "arena_extend_strategy")


@dataclass(frozen=True)
class Candidate:
    graph: GraphEntry
    target: Target
    context: int
    profile: str
    """Its name, or empty for a bundle that has none."""
    threads_reason: str

    @property
    def replays(self) -> bool:
        """Whether its short passes are CUDA graphs."""
        return bool(self.target.options.get(_RECORD))

    def unrecorded(self) -> "Candidate":
        return self.without(_RECORD)

    def without(self, *names: str) -> "Candidate":
        options = {name: value for name, value in self.target.options.items() if name not in names}
        return replace(self, target=replace(self.target, options=options))

    def __str__(self) -> str:
        facts = [self.graph.precision]
        if self.profile:
            facts.append(f"profile {self.profile}")
        if self.replays:
            facts.append("CUDA graphs")
        if self.target.provider == "cpu":
            facts.append(f"threads: {self.target.threads}, {self.threads_reason}")
        return f"{self.target.provider} ({'; '.join(facts)})"


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    reason: str
    is_second_best: bool
    """Whether the user may be counting on a GPU, or on CUDA graphs, that it goes without."""

    def __str__(self) -> str:
        return f"Running on {self.candidate}: {self.reason}"


def _profile_for(bundle: Bundle, device: StrPath) -> Profile:
    """For "auto" or a provider's name, the settings are those that the bundle was exported with."""
    name = str(device).lower()
    if name != AUTO and name not in PROVIDERS:
        return load_profile(device)
    own = _own_profile(bundle)
    order = dict.fromkeys((*own.providers, *PROVIDERS)) if name == AUTO else [name]
    return replace(own, providers=tuple(order))


def candidates(bundle: Bundle, device: StrPath, threads: int | None) -> list[Candidate]:
    """In the order to try them. There is at least one."""
    if not isinstance(device, str | PathLike):
        raise DeviceError(f"device is {shown(device)}. Give a name such as 'cpu', or a file.")
    if threads is not None:
        if not (is_count(threads) and int(threads) in THREADS):
            remedy = f"Give a whole number from 1 to {THREADS[-1]}."
            raise DeviceError(f"threads is {shown(threads)}. {remedy}")
        threads = int(threads)
    try:
        profile = _profile_for(bundle, device)
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    found = [
        _candidate(bundle, graph, profile, threads)
        for provider in profile.providers
        for graph in bundle.manifest.graphs
        if (graph.role, graph.provider) == ("decoder", provider)
    ]
    if not found:
        wanted = "cpu" if _is_auto(device) else device
        arguments = shlex.join(["-o", str(bundle.path), "--device", str(wanted)])
        raise DeviceError(
            f"{bundle.path}: the bundle has no graph for device {wanted}. Export one with "
            f"`edge-decode export MODEL {arguments}`."
        )
    return found


def choice_of(
    bundle: Bundle, device: StrPath, candidate: Candidate, failures: Sequence[str]
) -> Choice:
    """`failures` are the errors of the candidates before it."""
    if failures:
        return Choice(candidate, " ".join(failures), True)
    if not _is_auto(device):
        return Choice(candidate, "it was asked for.", False)
    if any(graph.provider != "cpu" for graph in bundle.manifest.graphs):
        return Choice(candidate, "it is the bundle's first choice, and it started.", False)
    reason = "the bundle has no graph for a GPU."
    if RUNTIME_NAMES["cuda"] not in onnxruntime().get_available_providers():
        return Choice(candidate, reason, False)
    remedy = "Export it with --device cuda, or ask for device cpu."
    return Choice(candidate, f"this ONNX Runtime is built for CUDA, but {reason} {remedy}", True)


def _is_auto(device: StrPath) -> bool:
    return str(device).lower() == AUTO


def _own_profile(bundle: Bundle) -> Profile:
    manifest = bundle.manifest
    if manifest.profile is None:
        return Profile("", PROVIDERS, context=manifest.context)
    try:
        return parse_profile(manifest.profile.name, manifest.profile.settings)
    except SettingError as error:
        raise damaged(bundle.path, f"in its profile, {error}") from None


def _candidate(
    bundle: Bundle, graph: GraphEntry, profile: Profile, threads: int | None
) -> Candidate:
    most = profile.threads if graph.provider == "cpu" else 1  # more would only spin beside a GPU
    threads, reason = (threads, "as asked") if threads else thread_limit(most)
    context = min(bundle.manifest.context, profile.context)
    target = Target(graph.provider, threads, profile.options.get(graph.provider, {}))
    candidate = Candidate(graph, target, context, profile.name, reason)
    return candidate if graph.interface == _FIXED else candidate.without(*_ONLY_IF_FIXED)
