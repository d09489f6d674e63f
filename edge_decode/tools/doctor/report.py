"""The doctor's report, as data and as text. docs/reference/cli.md lists its JSON keys."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from edge_devices.host import HostMemory
from edge_devices.installation import Wheel
from edge_devices.nvidia import Gpu

UNTESTED = (
    "CUDA graphs",
    "fp16 weights on a GPU",
    "the choice of CUDA attention kernels",
    "drafts on a GPU",
    "tuning on a GPU",
    "TensorRT",
    "any Jetson",
    "any Arm CPU",
    "the kernels for x86 CPUs with VNNI",
    "macOS",
)
"""The features that have never run on real hardware. docs/how-to/gpu.md lists those that have."""

_Rows = Iterator[tuple[str, str]]  # a label and a finding


@dataclass(frozen=True)
class HostInfo:
    system: str
    architecture: str
    python: str
    board: str | None
    l4t: str | None
    jetpack: str | None
    cpu_quota: float | None
    threads: int


@dataclass(frozen=True)
class NvidiaInfo:
    gpus: tuple[Gpu, ...]
    driver: str | None
    driver_cuda: str | None
    cuda: str | None
    cudnn: str | None
    tensorrt: str | None


@dataclass(frozen=True)
class RuntimeInfo:
    version: str | None
    cuda: int | None
    wheels: tuple[Wheel, ...]
    error: str | None


@dataclass(frozen=True)
class ProviderStatus:
    works: bool
    error: str | None


@dataclass(frozen=True)
class KernelCacheStatus:
    state: Literal["warm", "cold", "unwritable", "unknown"]
    folder: str | None


@dataclass(frozen=True)
class DeviceStatus:
    asked: str
    provider: str | None
    """The execution provider that would run the model, or None if none works."""
    reason: str

    @property
    def is_auto(self) -> bool:
        return self.asked.lower() == "auto"


@dataclass(frozen=True)
class GraphMemoryCheck:
    """The bytes that one of a bundle's graphs needs, and the bytes that are available for it."""

    provider: str
    precision: str
    context: int
    needs: int
    available: int | None

    @property
    def is_too_large(self) -> bool:
        return self.available is not None and self.needs > self.available

    def __str__(self) -> str:
        room = ""
        if self.available is not None:
            room = f", and {_format_megabytes(self.available)} are available"
        return (
            f"the {self.precision} graph for {self.provider}, with a context of {self.context}, "
            f"needs about {math.ceil(self.needs / 1e6):,} MB{room}"
        )


@dataclass(frozen=True)
class DeviceVerdict:
    """Whether the device that was asked for works. `DoctorReport` is filled in from this."""

    device: DeviceStatus
    fit: GraphMemoryCheck | None = None
    is_fallback: bool = False
    min_versions: tuple[str, ...] = ()
    """The ONNX Runtime version that each graph needs, of those that the device may run."""


@dataclass(frozen=True)
class DoctorReport:
    ok: bool
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    host: HostInfo
    memory: HostMemory
    nvidia: NvidiaInfo
    runtime: RuntimeInfo
    providers: dict[str, ProviderStatus]
    kernels: KernelCacheStatus
    device: DeviceStatus
    bundle: GraphMemoryCheck | None
    profile: str
    install: str
    untested: tuple[str, ...] = UNTESTED


def format_report(report: DoctorReport) -> str:
    """Returns the report as a table, without the problems and warnings, which go to stderr."""
    rows = [
        *_describe_host(report),
        *_describe_nvidia(report),
        *_describe_runtime(report),
        *_describe_verdict(report),
    ]
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{width}}  {finding}" for label, finding in rows)


def _describe_host(report: DoctorReport) -> _Rows:
    host, memory = report.host, report.memory
    yield "System", f"{host.system} on {host.architecture}, Python {host.python}"
    if host.board:
        yield "Board", host.board
    if host.l4t:
        yield "JetPack", f"{host.jetpack or 'unknown'} (L4T {host.l4t})"
    quota = f" (CPU quota {host.cpu_quota:g})" if host.cpu_quota else ""
    yield "Threads", f"{host.threads}{quota}"
    sizes = {"available": memory.available, "in all": memory.total, "as a limit": memory.limit}
    known = (
        f"{_format_megabytes(size)} {kind}" for kind, size in sizes.items() if size is not None
    )
    yield "Memory", ", ".join(known) or "unknown"


def _describe_nvidia(report: DoctorReport) -> _Rows:
    nvidia = report.nvidia
    for gpu in nvidia.gpus:
        memory = "shares the memory" if gpu.integrated else _format_megabytes(gpu.memory)
        yield "GPU", f"{gpu.name}, compute capability {gpu.capability}, {memory}"
    if not nvidia.gpus:
        yield "GPU", "none that CUDA can use"
    releases = {
        "driver": nvidia.driver,
        "driver for CUDA": nvidia.driver_cuda,
        "CUDA": nvidia.cuda,
        "cuDNN": nvidia.cudnn,
        "TensorRT": nvidia.tensorrt,
    }
    if any(releases.values()):
        yield "NVIDIA", ", ".join(f"{name} {found or 'none'}" for name, found in releases.items())


def _describe_runtime(report: DoctorReport) -> _Rows:
    runtime = report.runtime
    facts = [runtime.version or "does not load", *(f"wheel {each}" for each in runtime.wheels)]
    if runtime.cuda:
        facts.append(f"for CUDA {runtime.cuda}")
    yield "ONNX Runtime", ", ".join(facts)
    if runtime.error is None:
        for name, provider in report.providers.items():
            error = (provider.error or "").removeprefix(f"device {name}: ")
            yield f"  {name}", "works" if provider.works else f"no: {error}"
    kernels = report.kernels
    yield "Kernels", kernels.state + (f", in {kernels.folder}" if kernels.folder else "")


def _describe_verdict(report: DoctorReport) -> _Rows:
    if report.bundle:
        yield "Bundle", str(report.bundle)
    device = report.device
    yield "Device", f"{device.asked}. {device.reason if device.provider else 'It will not work.'}"
    yield "Profile to use", report.profile
    yield "Wheel to use", report.install
    yield "Untested", f"never run on their hardware: {', '.join(report.untested)}"


def _format_megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
