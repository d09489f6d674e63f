"""Checks which execution providers really work, by running a tiny graph on each.

ONNX Runtime's own list of available providers says only which are compiled in.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_decode.tools.doctor.isolation import IsolatedCallError, run_isolated
from edge_decode.tools.doctor.report import DeviceStatus, DeviceVerdict, ProviderStatus, RuntimeInfo
from edge_devices import ProviderError, Target, import_onnxruntime, open_graph
from edge_devices.diagnosis import explain_missing_provider, suggest_reinstall
from edge_devices.errors import extract_cause
from edge_devices.installation import RuntimeInstallation
from edge_devices.machine import MIN_ONNXRUNTIME, Machine
from edge_devices.nvidia import LibraryVersions, parse_version, query_loaded_libraries
from edge_devices.profile import load_profile
from edge_devices.runtime import ORT_PROVIDER_NAMES

TRIAL_GRAPH = Path(__file__).with_name("trial.onnx")
"""relu(x @ x) of a 2 by 2 matrix. On a GPU it runs one kernel of cuBLAS and one of the wheel."""
TRIAL_SECONDS = 120
"""The time limit of a trial. TensorRT builds an engine even for this graph."""

_INPUT, _OUTPUT = [[1, -2], [3, 4]], [[0, 0], [15, 10]]


@dataclass(frozen=True)
class ProviderTrial:
    status: ProviderStatus
    libraries: LibraryVersions | None = None
    """The NVIDIA libraries that the provider loaded, from a wheel or from the system."""


@dataclass(frozen=True)
class _ImportTrial:
    version: str | None = None
    providers: tuple[str, ...] = ()
    """The providers that are compiled in, under ONNX Runtime's names."""
    error: str | None = None


def check_runtime(
    installed: RuntimeInstallation, machine: Machine
) -> tuple[RuntimeInfo, dict[str, ProviderTrial]]:
    """Tries to import ONNX Runtime, and then tries each provider, each in a subprocess.

    The trials run one at a time, since each may take a gigabyte of a Jetson's memory.
    """
    remedy = suggest_reinstall(installed, machine)
    try:
        imported = run_isolated(partial(_try_import, remedy), TRIAL_SECONDS)
    except IsolatedCallError as crash:
        imported = _ImportTrial(error=f"importing ONNX Runtime {crash}. {remedy}.")
    trials = {}
    for name, ort_name in ORT_PROVIDER_NAMES.items():
        if imported.error or ort_name not in imported.providers:
            error = imported.error or explain_missing_provider(name, ort_name, machine)
            trials[name] = ProviderTrial(ProviderStatus(False, error))
            continue
        try:
            trials[name] = run_isolated(partial(_try_provider, name, remedy), TRIAL_SECONDS)
        except IsolatedCallError as crash:
            error = f"device {name}: a test graph {crash}. {remedy}."
            trials[name] = ProviderTrial(ProviderStatus(False, error))
    return RuntimeInfo(imported.version, installed.cuda, installed.wheels, imported.error), trials


def predict_provider(
    device: str, providers: Mapping[str, ProviderStatus], *, expects_gpu: bool
) -> DeviceVerdict:
    """Says which provider would run a bundle exported for this machine, when none is given.

    `expects_gpu` is whether the machine has a GPU, or its ONNX Runtime is built for one.
    """
    if device.lower() != "auto":
        try:
            order, reason = load_profile(device).providers, "it was asked for."
        except ProviderError as error:
            return DeviceVerdict(DeviceStatus(device, None, str(error)))
    elif expects_gpu:
        order = ("cuda", "cpu")
        reason = "it works, and comes first where a bundle has a graph for it."
    else:
        order, reason = ("cpu",), "there is no NVIDIA GPU."
    failures: list[str] = []
    for name in order:
        if failure := providers[name].error:
            failures.append(failure)
        else:
            sentence = f"Running on {name}: {' '.join(failures) or reason}"
            return DeviceVerdict(DeviceStatus(device, name, sentence), is_fallback=bool(failures))
    return DeviceVerdict(DeviceStatus(device, None, failures[-1]))


# These run in a subprocess


def _try_import(remedy: str) -> _ImportTrial:
    try:
        ort = import_onnxruntime()
    except ProviderError as failure:
        return _ImportTrial(error=str(failure))
    version = ort.__version__
    if parse_version(version) < parse_version(MIN_ONNXRUNTIME):
        error = f"ONNX Runtime is {version}, and {MIN_ONNXRUNTIME} or later is needed. {remedy}."
        return _ImportTrial(version, error=error)
    return _ImportTrial(version, tuple(ort.get_available_providers()))


def _try_provider(name: str, remedy: str) -> ProviderTrial:
    error: str | None
    try:
        fault = _run_trial_graph(name)
        error = fault and f"device {name}: a test graph {fault}. {remedy}."
    except ProviderError as failure:
        error = str(failure)
    return ProviderTrial(ProviderStatus(error is None, error), query_loaded_libraries())


def _run_trial_graph(provider: str) -> str | None:
    """Returns what went wrong, or None. Raises ProviderError if the provider does not start."""
    import numpy as np

    ort_session = open_graph(TRIAL_GRAPH, Target(provider))
    try:
        (output,) = ort_session.run(None, {"x": np.array(_INPUT, np.float32)})
    except Exception as error:  # such as from a wheel that has no kernels for this GPU
        return f"opened but did not run ({extract_cause(str(error))})"
    return None if output.tolist() == _OUTPUT else "gave a wrong result"
