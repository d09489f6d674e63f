"""`edge-decode cache-engine`: builds a bundle's TensorRT engine ahead of its first load."""

from pathlib import Path

from edge_decode.bundle.reader import Bundle, StrPath
from edge_decode.errors import DeviceError
from edge_decode.model.loader import load_backend
from edge_decode.model.selection import list_load_plans
from edge_decode.model.tensorrt import locate_engine
from edge_devices import ProviderError


def cache_engine(bundle: Bundle, device: StrPath) -> Path:
    """Builds the engine unless it is cached, checks that it loads, and returns its folder."""
    plans = list_load_plans(bundle, device, None)
    plan = next((plan for plan in plans if plan.target.provider == "tensorrt"), None)
    if plan is None:
        raise DeviceError(
            f"{bundle.path}: device {device} does not run it on TensorRT, so it has no engine. "
            "Export the model with --device tensorrt, and name that device here."
        )
    try:
        load_backend(bundle, plan)
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    folder = locate_engine(bundle, plan)
    assert folder is not None
    return folder
