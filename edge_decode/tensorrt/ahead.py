"""Builds a bundle's engine before it is needed."""

from pathlib import Path

from edge_decode.bundle import Bundle, StrPath
from edge_decode.choosing import candidates
from edge_decode.errors import DeviceError
from edge_decode.opening import open_candidate
from edge_decode.tensorrt.engines import engine_folder
from edge_devices import ProviderError


def cache_engine(bundle: Bundle, device: StrPath) -> Path:
    """The folder of the engine that a session on this device loads. It has loaded from there."""
    found = [
        each for each in candidates(bundle, device, None) if each.target.provider == "tensorrt"
    ]
    if not found:
        raise DeviceError(
            f"{bundle.path}: device {device} does not run it on TensorRT, so it has no engine. "
            "Export the model with --device tensorrt, and name that device here."
        )
    try:
        open_candidate(bundle, found[0])
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    folder = engine_folder(bundle, found[0])
    assert folder is not None
    return folder
