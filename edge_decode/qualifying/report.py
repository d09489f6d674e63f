"""All that `edge-decode qualify` finds, as one record that can be sent to someone else."""

import contextlib
import platform
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import edge_devices
from edge_decode.bench.device import DeviceReport, measure_device
from edge_decode.bench.workloads import built_in_workloads
from edge_decode.bundle import Bundle, StrPath
from edge_decode.qualifying.checks import Check, run_checks
from edge_devices.probing.gpus import driver
from edge_devices.probing.machine import Machine, machine


@dataclass(frozen=True)
class Qualification:
    passed: bool
    model: str
    machine: Machine
    versions: dict[str, str]
    checks: list[Check]
    benchmark: DeviceReport | None
    """None after a failed check: the speed of a wrong result is of no use."""

    def __str__(self) -> str:
        lines = [
            f"{'ok' if check.passed else 'FAILED':6} {check.name}: {check.detail}"
            for check in self.checks
        ]
        return "\n".join([*lines, "", str(self.benchmark)] if self.benchmark else lines)


def qualify(
    path: Path, device: StrPath, threads: int | None, progress: Callable[[str], None]
) -> Qualification:
    bundle = Bundle.open(path)
    checks = list(run_checks(bundle, device, threads, progress))
    passed = all(check.passed for check in checks)
    benchmark = None
    if passed:
        benchmark = measure_device(path, device, threads, built_in_workloads(), progress)
    return Qualification(
        passed, bundle.manifest.model, machine(driver()), _versions(), checks, benchmark
    )


def _versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("edge-decode", "numba", "numpy")}
    with contextlib.suppress(edge_devices.ProviderError):  # the first check has failed with it
        versions["onnxruntime"] = edge_devices.onnxruntime().__version__
    return {"python": platform.python_version(), **versions}
