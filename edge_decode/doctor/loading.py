"""Whether a bundle fits this machine's memory, and then whether it loads and runs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge_automata.errors import EdgeDecodeError
from edge_decode.bundle import Bundle
from edge_decode.choosing import Candidate, candidates
from edge_decode.doctor.report import Device, Fit, Provider, Verdict
from edge_decode.errors import DeviceError
from edge_decode.memory import needs
from edge_decode.session import Session
from edge_decode.tensorrt.cache import holds_engine
from edge_decode.tensorrt.engines import build_command, engine_folder
from edge_devices.probing.gpus import driver, free_memory


def try_bundle(
    path: Path, device: str, providers: Mapping[str, Provider], available: int | None
) -> Verdict:
    """`available` is in bytes of main memory."""
    fit = None
    releases: tuple[str, ...] = ()
    try:
        bundle = Bundle.open(path)
        found = candidates(bundle, device, None)
        releases = tuple(each.graph.min_onnxruntime for each in found)
        expected = next((each for each in found if providers[each.graph.provider].works), found[-1])
        fit = _fit(bundle, expected, available)
        _require_working(providers[fit.provider])
        _require_ready(bundle, expected, fit)
        session = Session(bundle, device)
        choice = session.choice
        if choice.candidate != expected:
            fit = _fit(bundle, choice.candidate, available)
            _require_working(providers[fit.provider])  # one may open graphs, and not run them
        if not np.isfinite(session.forward([0])).all():
            raise DeviceError(
                f"{path}: on device {session.device} the model's logits are not finite. Export it "
                "in another precision, or use another device."
            )
    except EdgeDecodeError as error:
        return Verdict(Device(device, None, str(error)), fit, releases=releases)
    return Verdict(
        Device(device, session.device, str(choice)), fit, choice.is_second_best, releases
    )


def _fit(bundle: Bundle, candidate: Candidate, available: int | None) -> Fit:
    graph = candidate.graph
    estimate = needs(bundle, graph, candidate.context)
    total = estimate.total
    # A Jetson's driver counts the page cache as taken, though the kernel would give it up.
    if graph.provider != "cpu" and any(not gpu.integrated for gpu in driver().gpus[:1]):
        total, available = total - estimate.host, free_memory()
    return Fit(graph.provider, graph.precision, candidate.context, total, available)


def _require_working(provider: Provider) -> None:
    if provider.error:
        raise DeviceError(provider.error)


def _require_ready(bundle: Bundle, candidate: Candidate, fit: Fit) -> None:
    """Refuses a load that could take the machine down, or would build an engine for minutes."""
    if fit.is_too_large:
        raise DeviceError(
            f"{bundle.path}: {fit}. Free memory, or export a smaller model, precision or context."
        )
    if fit.provider == "tensorrt":
        folder = engine_folder(bundle, candidate)
        if folder and not holds_engine(folder):
            raise DeviceError(
                f"{bundle.path}: its TensorRT engine is not built yet. Run "
                f"{build_command(bundle)}, with the same --device."
            )
