"""onnxruntime-genai as a contender: installs it, converts the model, and runs its worker."""

from dataclasses import dataclass
from pathlib import Path

from contenders.install import HubModel, build_once, install_environment, run
from contenders.worker import Worker
from edge_decode.inputs.chat import PromptEncoder
from edge_decode.tools.bench.harness import TimedAnswer
from edge_decode.tools.bench.tasks import Task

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


@dataclass(frozen=True)
class GenaiContender:
    worker: Worker
    prompts: PromptEncoder

    def answer(self, task: Task) -> TimedAnswer:
        prompt = self.prompts.encode(task.text, task.system)
        return TimedAnswer(
            **self.worker.ask(prompt=prompt, schema=task.schema, max_tokens=task.max_tokens)
        )


def make_worker(mode: str, model: HubModel, threads: int, block: int = DEFAULT_BLOCK) -> Worker:
    """Installs and converts whatever is missing. `mode` is "answer" or "forward"."""
    return Worker(install(), "contenders.genai_worker", mode, convert_model(model, block), threads)
