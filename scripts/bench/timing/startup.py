"""From the start of a process to its first answer, and the most memory that it has held by then."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from peers import genai
from peers.models import OURS, Model
from peers.worker import started

from edge_decode.bench.machine import peak_memory
from edge_decode.bench.tasks import Task
from edge_decode.prompting.encoder import PromptEncoder

_ROUNDS = 5


@dataclass(frozen=True)
class Start:
    engine: str
    seconds: float
    peak_memory_bytes: int | None


def measure_starts(
    model: Model, bundle: Path, threads: int, prompts: PromptEncoder, task: Task
) -> list[Start]:
    """The engines alternate. A first round, not counted, brings their files into memory."""
    # That round also compiles the bytecode of a checkout, as pip does for what it installs.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    script = Path(__file__).with_name("first_answer.py")
    starts = []
    for _ in range(1 + _ROUNDS):
        begin = perf_counter()
        with started(sys.executable, script, bundle, threads) as ours:
            ours.ask(
                prompt=task.text,
                system=task.system,
                grammar=task.schema,
                max_tokens=task.max_tokens,
            )
            starts.append(Start(OURS, perf_counter() - begin, peak_memory(ours.process.pid)))
        begin = perf_counter()
        with genai.running(model, threads, prompts) as peer:
            peer.answer(task)
            starts.append(
                Start(genai.NAME, perf_counter() - begin, peak_memory(peer.worker.process.pid))
            )
    return starts[2:]
