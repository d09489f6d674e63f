"""Runs all of the doctor's checks, and builds its report.

This process only reads files. ONNX Runtime, the CUDA driver and Numba are loaded in subprocesses.
"""

import platform
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

from edge_decode.bundle.background import run_in_background
from edge_decode.tools.doctor.isolation import IsolatedCallError, run_isolated
from edge_decode.tools.doctor.kernels import check_kernel_cache
from edge_decode.tools.doctor.providers import (
    TRIAL_SECONDS,
    ProviderTrial,
    check_runtime,
    predict_provider,
)
from edge_decode.tools.doctor.report import (
    DeviceStatus,
    DeviceVerdict,
    DoctorReport,
    HostInfo,
    NvidiaInfo,
    ProviderStatus,
)
from edge_devices.diagnosis import find_wheel_conflict
from edge_devices.host import ROOT, get_default_threads, read_cpu_quota, read_memory
from edge_devices.installation import RuntimeInstallation, find_installation
from edge_devices.machine import MIN_JETPACK, Machine, detect_machine
from edge_devices.nvidia import CudaDriver, query_driver

_LOAD_SECONDS = 600


def examine(bundle: Path | None, device: str, root: Path = ROOT) -> DoctorReport:
    """Checks this machine, and the bundle if one is given. Faults are reported, never raised.

    System files are read under `root`.
    """
    memory = read_memory(root)  # first, before our own subprocesses take any
    installed = find_installation()
    with run_in_background(check_kernel_cache) as kernel_check:
        machine = detect_machine(_query_driver_isolated(), root)
        runtime, trials = check_runtime(installed, machine)
    kernels, kernel_warning = kernel_check.result()
    providers = {name: trial.status for name, trial in trials.items()}
    if bundle is None:
        expects_gpu = machine.has_gpu or bool(installed.cuda)
        verdict = predict_provider(device, providers, expects_gpu=expects_gpu)
    else:
        verdict = _check_bundle(bundle, device, providers, memory.available)
    device_error = None if verdict.device.provider else verdict.device.reason
    problems = _deduplicate([runtime.error, device_error])
    return DoctorReport(
        ok=not problems,
        problems=problems,
        warnings=_deduplicate([*_find_warnings(verdict, installed, machine), kernel_warning]),
        host=_build_host_info(machine, root),
        memory=memory,
        nvidia=_build_nvidia_info(machine, trials.values()),
        runtime=runtime,
        providers=providers,
        kernels=kernels,
        device=verdict.device,
        bundle=verdict.fit,
        profile=machine.recommend_profile(),
        install=machine.recommend_install(*verdict.min_versions),
    )


def _query_driver_isolated() -> CudaDriver:
    try:
        return run_isolated(query_driver, TRIAL_SECONDS)
    except IsolatedCallError as crash:
        return CudaDriver(None, error=f"the process that queried it {crash}")


def _check_bundle(
    bundle: Path, device: str, providers: Mapping[str, ProviderStatus], available: int | None
) -> DeviceVerdict:
    trial = partial(_import_and_try_bundle, bundle, device, providers, available)
    try:
        return run_isolated(trial, _LOAD_SECONDS)
    except IsolatedCallError as crash:
        reason = (
            f"{bundle}: loading it {crash}. If memory ran out, free some or use a smaller model. "
            "Otherwise install ONNX Runtime again."
        )
        return DeviceVerdict(DeviceStatus(device, None, reason))


def _import_and_try_bundle(*arguments: Any) -> DeviceVerdict:
    from edge_decode.tools.doctor.bundle import try_bundle  # imports Numba, so only in the child

    return try_bundle(*arguments)


def _find_warnings(
    verdict: DeviceVerdict, installed: RuntimeInstallation, machine: Machine
) -> Iterator[str]:
    if conflict := find_wheel_conflict(installed, machine):
        yield f"{conflict}."
    if machine.has_old_jetpack:
        yield (
            f"JetPack {machine.board.jetpack} is not supported: its CUDA and its own Python are "
            f"too old. Install JetPack {MIN_JETPACK} or later."
        )
    if verdict.is_fallback:
        yield verdict.device.reason
    elif machine.has_gpu and verdict.device.provider == "cpu" and verdict.device.is_auto:
        yield (
            "the GPU is left unused. Export the bundle for it, and see what `edge-decode doctor "
            "--device cuda` finds."
        )


def _deduplicate(messages: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, messages)))


def _build_host_info(machine: Machine, root: Path) -> HostInfo:
    return HostInfo(
        system=machine.system,
        architecture=machine.architecture,
        python=platform.python_version(),
        board=machine.board.model,
        l4t=machine.board.l4t,
        jetpack=machine.board.jetpack,
        cpu_quota=read_cpu_quota(root),
        threads=get_default_threads(),
    )


def _build_nvidia_info(machine: Machine, trials: Iterable[ProviderTrial]) -> NvidiaInfo:
    """Reports each library's version as a provider loaded it, or else as the system has it."""
    sources = [*(trial.libraries for trial in trials if trial.libraries), machine.libraries]
    cuda, cudnn, tensorrt = (
        next(filter(None, versions), None) for versions in zip(*map(astuple, sources), strict=True)
    )
    driver = machine.driver
    return NvidiaInfo(driver.gpus, machine.driver_release, driver.cuda, cuda, cudnn, tensorrt)
