"""The words for a failure of ONNX Runtime on this machine. Imported only once there is one."""

from edge_devices.probing import obstacles
from edge_devices.probing.gpus import driver
from edge_devices.probing.machine import Machine, machine
from edge_devices.probing.obstacles import Obstacle
from edge_devices.probing.wheels import installation
from edge_devices.runtime import gist, memory_remedy

_GENERAL_REMEDY = "Check that the GPU has memory free, and that this ONNX Runtime is built for it"
_LEFT_TO_THE_CPU = "fallback to CPU EP has been explicitly disabled"  # ONNX Runtime's words
_NOT_TAKEN = Obstacle(
    "TensorRT does not take every node of the graph", "Install TensorRT 10, export for cuda"
)


def failed_import(error: Exception) -> str:
    found = obstacles.import_obstacle(str(error), installation(), machine(driver()))
    return f"running a model needs ONNX Runtime, which {found}."


def not_built(provider: str, runtime_name: str, known: Machine | None = None) -> str:
    """`known` spares this process the driver's library."""
    lack = f"this build of ONNX Runtime has no {runtime_name}"
    found = obstacles.build_obstacle(lack, installation(), known or machine(driver()))
    return _refusal(provider, found)


def not_started(provider: str, runtime_name: str, error: str) -> str:
    """`error` is in ONNX Runtime's words, which stand where nothing better is found."""
    found = obstacles.start_obstacle(provider, installation(), machine(driver()))
    found = found or _in_its_words(error)
    return _refusal(
        provider, Obstacle(f"{runtime_name} did not start: {found.cause}", found.remedy)
    )


def _in_its_words(error: str) -> Obstacle:
    if _LEFT_TO_THE_CPU in error:
        return _NOT_TAKEN
    return Obstacle(gist(error), memory_remedy(error) or _GENERAL_REMEDY)


def _refusal(provider: str, obstacle: Obstacle) -> str:
    return f"device {provider}: {obstacle}, or use device cpu."
