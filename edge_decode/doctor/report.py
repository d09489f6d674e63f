"""What the doctor found. These fields are the keys of its JSON, which docs/doctor.md promises."""

import math
from dataclasses import dataclass
from typing import Literal

from edge_devices.probing.gpus import Gpu
from edge_devices.probing.memory import Memory
from edge_devices.probing.wheels import Wheel

UNTESTED = (
    "CUDA graphs",
    "fp16 weights on a GPU",
    "drafts on a GPU",
    "TensorRT",
    "any Jetson",
    "any Arm CPU",
    "macOS",
)
"""What has never run on its hardware. docs/devices.md says what has."""


@dataclass(frozen=True)
class Host:
    system: str
    architecture: str
    python: str
    board: str | None
    l4t: str | None
    jetpack: str | None
    cpu_quota: float | None
    threads: int


@dataclass(frozen=True)
class Nvidia:
    gpus: tuple[Gpu, ...]
    driver: str | None
    driver_cuda: str | None
    cuda: str | None
    cudnn: str | None
    tensorrt: str | None


@dataclass(frozen=True)
class Runtime:
    version: str | None
    cuda: int | None
    wheels: tuple[Wheel, ...]
    error: str | None


@dataclass(frozen=True)
class Provider:
    works: bool
    error: str | None


@dataclass(frozen=True)
class Kernels:
    state: Literal["warm", "cold", "unwritable", "unknown"]
    folder: str | None


@dataclass(frozen=True)
class Device:
    asked: str
    provider: str | None
    """None if it will not work."""
    reason: str

    @property
    def is_auto(self) -> bool:
        return self.asked.lower() == "auto"


@dataclass(frozen=True)
class Fit:
    """Of one of a bundle's graphs."""

    provider: str
    precision: str
    context: int
    needs: int
    available: int | None

    @property
    def is_too_large(self) -> bool:
        return self.available is not None and self.needs > self.available

    def __str__(self) -> str:
        room = "" if self.available is None else f", and {megabytes(self.available)} are available"
        return (
            f"the {self.precision} graph for {self.provider}, with a context of {self.context}, "
            f"needs about {math.ceil(self.needs / 1e6):,} MB{room}"
        )


@dataclass(frozen=True)
class Verdict:
    """On the device that was asked for. The report holds its parts."""

    device: Device
    fit: Fit | None = None
    is_second_best: bool = False
    releases: tuple[str, ...] = ()
    """The oldest ONNX Runtime for each of the bundle's graphs that the device may run."""


@dataclass(frozen=True)
class Report:
    ok: bool
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    host: Host
    memory: Memory
    nvidia: Nvidia
    runtime: Runtime
    providers: dict[str, Provider]
    kernels: Kernels
    device: Device
    bundle: Fit | None
    profile: str
    install: str
    untested: tuple[str, ...] = UNTESTED


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
