"""OpenVINO GenAI as a contender: installs it, converts the model, and runs its worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from contenders.install import HubModel, Setup, build_once, install_environment, run
from contenders.interface import PeerWorker
from contenders.worker import Worker

NAME = "openvino-genai"
_DEPENDENCIES = ["torch==2.13.0", "transformers>=4.57,<5", "optimum~=2.3.0", "requests"]
_DEPENDENCIES += ["scikit-learn", "ninja", "psutil", "pydot", "rich", "tabulate"]
# --no-deps leaves out openvino-telemetry, without which they report nothing, and torchvision.
_PACKAGES = ["--no-deps", "openvino-genai==2026.4.1.0", "openvino-tokenizers==2026.4.1.0"]
_PACKAGES += ["openvino==2026.4.1", "optimum-intel==2.4.0", "nncf==3.4.0"]
_OPTIONS = ["--task", "text-generation-with-past", "--weight-format", "int8"]
_BIAS = Path(__file__).with_name("openvino_bias.py")


def install() -> Path:
    """Returns the Python of the peer's own virtual environment."""
    return install_environment("openvino", _DEPENDENCIES, _PACKAGES)


def convert_model(model: HubModel) -> Path:
    """Returns a folder with the model in 8 bits, scaled for each row of weights."""
    folder = model.folder / "openvino"

    def export() -> None:
        exporter = ["-m", "optimum.commands.optimum_cli", "export", "openvino"]
        run(install(), *exporter, "--model", model.download(), *_OPTIONS, folder)
        run(install(), _BIAS, folder)

    return build_once(folder, [_PACKAGES, _OPTIONS, _BIAS.name], export)


@contextmanager
def start(setup: Setup) -> Iterator[PeerWorker]:
    """Installs and converts whatever is missing."""
    arguments = (convert_model(setup.model), setup.threads)
    with Worker(install(), "contenders.openvino_worker", *arguments) as worker:
        yield PeerWorker(worker, setup)
