"""Runs each check, and judges what they found.

This process only reads files. ONNX Runtime, the driver and Numba are loaded in others.
"""

import platform
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

from edge_decode.beside import beside
from edge_decode.doctor.isolation import Crashed, isolated
from edge_decode.doctor.kernels import examine_kernels
from edge_decode.doctor.picking import pick
from edge_decode.doctor.providers import SECONDS, Trial, examine_runtime
from edge_decode.doctor.report import Device, Host, Nvidia, Provider, Report, Verdict
from edge_devices import default_threads
from edge_devices.cgroups import cpu_quota
from edge_devices.probing.files import ROOT
from edge_devices.probing.gpus import Driver, driver
from edge_devices.probing.machine import OLDEST_JETPACK, Machine, machine
from edge_devices.probing.memory import memory
from edge_devices.probing.obstacles import clash
from edge_devices.probing.wheels import Installation, installation

_LOAD_SECONDS = 600


def examine(bundle: Path | None, device: str, root: Path = ROOT) -> Report:
    """Never raises for what it finds. `root` holds the system's files."""
    room, installed = memory(root), installation()  # before our own processes take any
    with beside(examine_kernels) as kernel_check:
        here = machine(_driver(), root)
        runtime, trials = examine_runtime(installed, here)
    kernels, kernel_warning = kernel_check.result()
    providers = {name: trial.provider for name, trial in trials.items()}
    if bundle is None:
        verdict = pick(device, providers, wants_gpu=here.has_gpu or bool(installed.cuda))
    else:
        verdict = _judge_bundle(bundle, device, providers, room.available)
    refusal = None if verdict.device.provider else verdict.device.reason
    problems = _distinct([runtime.error, refusal])
    return Report(
        ok=not problems,
        problems=problems,
        warnings=_distinct([*_warnings(verdict, installed, here), kernel_warning]),
        host=_host(here, root),
        memory=room,
        nvidia=_nvidia(here, trials.values()),
        runtime=runtime,
        providers=providers,
        kernels=kernels,
        device=verdict.device,
        bundle=verdict.fit,
        profile=here.profile,
        install=here.install_command(*verdict.releases),
    )


def _driver() -> Driver:
    try:
        return isolated(driver, SECONDS)
    except Crashed as crash:
        return Driver(None, error=f"the process that asked it {crash}")


def _judge_bundle(
    bundle: Path, device: str, providers: Mapping[str, Provider], available: int | None
) -> Verdict:
    try:
        return isolated(partial(_try_bundle, bundle, device, providers, available), _LOAD_SECONDS)
    except Crashed as crash:
        reason = (
            f"{bundle}: loading it {crash}. If memory ran out, free some or use a smaller model. "
            "Otherwise install ONNX Runtime again."
        )
        return Verdict(Device(device, None, reason))


def _try_bundle(*arguments: Any) -> Verdict:
    from edge_decode.doctor.loading import try_bundle  # in the child alone: it brings Numba

    return try_bundle(*arguments)


def _warnings(verdict: Verdict, installed: Installation, here: Machine) -> Iterator[str]:
    if clashing := clash(installed, here):
        yield f"{clashing}."
    if here.has_old_jetpack:
        yield (
            f"JetPack {here.board.jetpack} is not supported: its CUDA and its own Python are too "
            f"old. Install JetPack {OLDEST_JETPACK} or later."
        )
    if verdict.is_second_best:
        yield verdict.device.reason
    elif here.has_gpu and verdict.device.provider == "cpu" and verdict.device.is_auto:
        yield (
            "the GPU is left unused. Export the bundle for it, and see what `edge-decode doctor "
            "--device cuda` finds."
        )


def _distinct(messages: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, messages)))


def _host(here: Machine, root: Path) -> Host:
    return Host(
        system=here.system,
        architecture=here.architecture,
        python=platform.python_version(),
        board=here.board.model,
        l4t=here.board.l4t,
        jetpack=here.board.jetpack,
        cpu_quota=cpu_quota(root),
        threads=default_threads(),
    )


def _nvidia(here: Machine, trials: Iterable[Trial]) -> Nvidia:
    """A library that a provider loaded counts before the system's."""
    sources = [*(trial.libraries for trial in trials if trial.libraries), here.libraries]
    cuda, cudnn, tensorrt = (
        next(filter(None, releases), None) for releases in zip(*map(astuple, sources), strict=True)
    )
    return Nvidia(here.driver.gpus, here.driver_release, here.driver.cuda, cuda, cudnn, tensorrt)
