"""onnxruntime-genai: its environment, its models, and its side of a race."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_decode.bench.race import Reply
from edge_decode.bench.tasks import Task
from edge_decode.prompting.encoder import PromptEncoder
from peers.install import environment, made_once, run
from peers.models import Model
from peers.worker import Worker, started

NAME = "onnxruntime-genai"
# Its model builder needs transformers 5, and export needs 4.
_PACKAGES = ["torch==2.13.0", "transformers>=5,<6", "onnxruntime-genai==0.18.0", "onnx-ir"]
_PACKAGES += ["onnx", "accelerate", "tqdm"]
# Its n-gram drafting is left off. That needs an unpruned head, and takes a further pass after each
# draft, which made every workload slower.
_OPTIONS = ["accuracy_level=4", "prune_lm_head=true", "hf_token=false"]
DEFAULT_BLOCK = 32


def python() -> Path:
    return environment("genai", _PACKAGES)


def weights(model: Model, block: int = DEFAULT_BLOCK) -> Path:
    """A folder with the model in 8 bits, scaled in blocks of `block` weights."""
    folder, options = model.folder / f"genai-{block}", [*_OPTIONS, f"block_size={block}"]

    def build() -> None:
        builder = ["-m", "onnxruntime_genai.models.builder", "-p", "int8", "-e", "cpu"]
        places = ["-i", str(model.download()), "-o", str(folder), "-c", str(folder / "cache")]
        run(python(), *builder, *places, "--extra_options", *options)

    return made_once(folder, [_PACKAGES, options], build)


@dataclass(frozen=True)
class Genai:
    worker: Worker
    prompts: PromptEncoder

    def answer(self, task: Task) -> Reply:
        prompt = self.prompts.encode(task.text, task.system)
        return Reply(
            **self.worker.ask(prompt=prompt, schema=task.schema, max_tokens=task.max_tokens)
        )


@contextmanager
def running(model: Model, threads: int, prompts: PromptEncoder) -> Iterator[Genai]:
    script = Path(__file__).with_name("genai_worker.py")
    with started(python(), script, weights(model), threads) as worker:
        yield Genai(worker, prompts)
