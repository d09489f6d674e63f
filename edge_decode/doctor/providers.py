"""Which providers really work. To be listed by ONNX Runtime, one need only be compiled in."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_decode.doctor.isolation import Crashed, isolated
from edge_decode.doctor.report import Provider, Runtime
from edge_devices import ProviderError, Target, onnxruntime, open_graph
from edge_devices.probing.explaining import not_built
from edge_devices.probing.libraries import Libraries, loaded_libraries, numbers
from edge_devices.probing.machine import OLDEST_RUNTIME, Machine
from edge_devices.probing.obstacles import reinstall
from edge_devices.probing.wheels import Installation
from edge_devices.providers import RUNTIME_NAMES
from edge_devices.runtime import gist

GRAPH = Path(__file__).with_name("trial.onnx")
"""relu(x @ x) of a 2 by 2 matrix. On a GPU, one is cuBLAS's kernel and one is the wheel's own."""
SECONDS = 120
"""For a trial. TensorRT builds an engine even for this graph."""

_INPUT, _OUTPUT = [[1, -2], [3, 4]], [[0, 0], [15, 10]]


@dataclass(frozen=True)
class Trial:
    provider: Provider
    libraries: Libraries | None = None
    """Those that it loaded, which may be a wheel's and not the system's."""


@dataclass(frozen=True)
class _Import:
    version: str | None = None
    built_in: tuple[str, ...] = ()
    """The providers, under ONNX Runtime's names."""
    error: str | None = None


def examine_runtime(installed: Installation, machine: Machine) -> tuple[Runtime, dict[str, Trial]]:
    """The trials run one at a time, since each may take a gigabyte of a Jetson's memory."""
    remedy = reinstall(installed, machine)
    found = _try_import(remedy)
    trials = {}
    for name, runtime_name in RUNTIME_NAMES.items():
        if found.error or runtime_name not in found.built_in:
            error = found.error or not_built(name, runtime_name, machine)
            trials[name] = Trial(Provider(False, error))
        else:
            trials[name] = _try_provider(name, remedy)
    return Runtime(found.version, installed.cuda, installed.wheels, found.error), trials


def _try_import(remedy: str) -> _Import:
    try:
        return isolated(partial(_import, remedy), SECONDS)
    except Crashed as crash:
        return _Import(error=f"importing ONNX Runtime {crash}. {remedy}.")


def _try_provider(name: str, remedy: str) -> Trial:
    try:
        return isolated(partial(_trial, name, remedy), SECONDS)
    except Crashed as crash:
        return Trial(Provider(False, f"device {name}: a test graph {crash}. {remedy}."))


def _import(remedy: str) -> _Import:
    try:
        runtime = onnxruntime()
    except ProviderError as refusal:
        return _Import(error=str(refusal))
    version = runtime.__version__
    if numbers(version) < numbers(OLDEST_RUNTIME):
        error = f"ONNX Runtime is {version}, and {OLDEST_RUNTIME} or later is needed. {remedy}."
        return _Import(version, error=error)
    return _Import(version, tuple(runtime.get_available_providers()))


def _trial(name: str, remedy: str) -> Trial:
    error: str | None
    try:
        fault = _fault(name)
        error = fault and f"device {name}: a test graph {fault}. {remedy}."
    except ProviderError as refusal:
        error = str(refusal)
    return Trial(Provider(error is None, error), loaded_libraries())


def _fault(name: str) -> str | None:
    import numpy as np

    session = open_graph(GRAPH, Target(name))
    try:
        (output,) = session.run(None, {"x": np.array(_INPUT, np.float32)})
    except Exception as error:  # such as a wheel that has no kernels for this GPU
        return f"opened but did not run ({gist(str(error))})"
    return None if output.tolist() == _OUTPUT else "gave a wrong result"
