"""Checks that a bundle fits this machine's memory, and then that it loads and runs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge_automata import EdgeDecodeError
from edge_decode.bundle.reader import Bundle
from edge_decode.errors import DeviceError
from edge_decode.model.loader import BundleSession
from edge_decode.model.memory import estimate_memory
from edge_decode.model.selection import LoadPlan, list_load_plans
from edge_decode.model.tensorrt import format_build_command, has_engine, locate_engine
from edge_decode.tools.doctor.report import (
    DeviceStatus,
    DeviceVerdict,
    GraphMemoryCheck,
    ProviderStatus,
)
from edge_devices.nvidia import query_driver, query_free_memory


def try_bundle(
    path: Path, device: str, providers: Mapping[str, ProviderStatus], available: int | None
) -> DeviceVerdict:
    """Loads the bundle and runs one token, if it fits the `available` bytes of main memory."""
    fit = None
    min_versions: tuple[str, ...] = ()
    try:
        bundle = Bundle.open(path)
        plans = list_load_plans(bundle, device, None)
        min_versions = tuple(plan.graph.min_onnxruntime for plan in plans)
        expected = next((plan for plan in plans if providers[plan.graph.provider].works), plans[-1])
        fit = _check_memory(bundle, expected, available)
        _require_working(providers[fit.provider])
        _require_safe_load(bundle, expected, fit)
        session = BundleSession(bundle, device)
        choice = session.choice
        if choice.plan != expected:
            fit = _check_memory(bundle, choice.plan, available)
            _require_working(providers[fit.provider])  # a provider may open graphs but not run them
        if not np.isfinite(session.next_logits([0])).all():
            raise DeviceError(
                f"{path}: on device {session.device} the model's logits are not finite. Export it "
                "in another precision, or use another device."
            )
    except EdgeDecodeError as error:
        return DeviceVerdict(DeviceStatus(device, None, str(error)), fit, min_versions=min_versions)
    status = DeviceStatus(device, session.device, str(choice))
    return DeviceVerdict(status, fit, choice.is_fallback, min_versions)


def _check_memory(bundle: Bundle, plan: LoadPlan, available: int | None) -> GraphMemoryCheck:
    graph = plan.graph
    estimate = estimate_memory(bundle, graph, plan.context, plan.kv_cache if plan.kernels else None)
    needed = estimate.total
    # Only a discrete card is asked for its free memory. A Jetson's driver counts the page cache as
    # taken, though the kernel would give it up.
    if graph.provider != "cpu" and any(not gpu.integrated for gpu in query_driver().gpus[:1]):
        needed, available = needed - estimate.host, query_free_memory()
    return GraphMemoryCheck(graph.provider, graph.precision, plan.context, needed, available)


def _require_working(provider: ProviderStatus) -> None:
    if provider.error:
        raise DeviceError(provider.error)


def _require_safe_load(bundle: Bundle, plan: LoadPlan, fit: GraphMemoryCheck) -> None:
    """Refuses a load that could exhaust the memory, or would build an engine for minutes."""
    if fit.is_too_large:
        raise DeviceError(
            f"{bundle.path}: {fit}. Free memory, or export a smaller model, precision or context."
        )
    if fit.provider == "tensorrt":
        folder = locate_engine(bundle, plan)
        if folder and not has_engine(folder):
            raise DeviceError(
                f"{bundle.path}: its TensorRT engine is not built yet. Run "
                f"{format_build_command(bundle)}, with the same --device."
            )
