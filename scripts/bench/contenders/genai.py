"""onnxruntime-genai as a contender: installs it, converts the model, and runs its worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from contenders.install import HubModel, Setup, build_once, install_environment, run
from contenders.interface import PeerWorker
from contenders.worker import Worker

NAME = "onnxruntime-genai"
# Its model builder needs transformers 5, and export needs 4.
_PACKAGES = ["torch==2.13.0", "transformers>=5,<6", "onnxruntime-genai==0.18.0", "onnx-ir"]
_PACKAGES += ["onnx", "accelerate", "tqdm"]
# Its n-gram drafting is left off. That needs an unpruned head, and takes a further pass after each
# draft, which made every workload slower.
_OPTIONS = ["accuracy_level=4", "prune_lm_head=true", "hf_token=false"]
DEFAULT_BLOCK = 32


def install() -> Path:
    """Returns the Python of the peer's own virtual environment."""
    return install_environment("genai", _PACKAGES)


def convert_model(model: HubModel, block: int = DEFAULT_BLOCK) -> Path:
    """Returns a folder with the model in 8 bits, scaled in blocks of `block` weights."""
    folder, options = model.folder / f"genai-{block}", [*_OPTIONS, f"block_size={block}"]

    def build() -> None:
        builder = ["-m", "onnxruntime_genai.models.builder", "-p", "int8", "-e", "cpu"]
        places = ["-i", str(model.download()), "-o", str(folder), "-c", str(folder / "cache")]
        run(install(), *builder, *places, "--extra_options", *options)

    return build_once(folder, [_PACKAGES, options], build)


@contextmanager
def start(setup: Setup, block: int = DEFAULT_BLOCK) -> Iterator[PeerWorker]:
    """Installs and converts whatever is missing."""
    folder = convert_model(setup.model, block)
    with Worker(install(), "contenders.genai_worker", folder, setup.threads) as worker:
        yield PeerWorker(worker, setup)
