"""All that `edge-decode bench` measures, and its report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from edge_decode.bench.machine import peak_memory, processor
from edge_decode.bench.race import Ours, race, warm_up
from edge_decode.bench.rates import Rates, measure_rates
from edge_decode.bench.summary import HEADINGS, Summary, grouped, summarize, table
from edge_decode.bench.tasks import Task
from edge_decode.bundle import Bundle, StrPath
from edge_decode.engine import Engine
from edge_decode.loading import load_parts
from edge_decode.prompting.encoder import PromptEncoder


@dataclass(frozen=True)
class DeviceReport:
    model: str
    device: str
    device_reason: str
    threads: int
    processor: str
    load_seconds: float
    first_answer_seconds: float
    """A short one, which also loads the kernels."""
    peak_memory_bytes: int | None
    rates: Rates
    workloads: list[Summary]
    skipped: list[str]
    """The workloads that the model's context has no room for."""

    def __str__(self) -> str:
        lines = [
            f"Model: {self.model}",
            f"Device: {self.device}, threads: {self.threads}, {self.processor}",
            self.device_reason,
            f"Load: {self.load_seconds:.2f} s",
            f"First answer after that: {self.first_answer_seconds:.2f} s",
            *self.rates.lines(),
        ]
        if self.peak_memory_bytes:
            lines.append(f"Peak memory: {self.peak_memory_bytes / 1e6:.0f} MB")
        if self.skipped:
            lines.append(f"Too long for this model's context: {', '.join(self.skipped)}")
        if rows := [(each.workload, each.mode, *each.cells()) for each in self.workloads]:
            lines += ["", table([("Workload", "System prompt", *HEADINGS), *rows])]
        return "\n".join(lines)


def measure_device(
    path: Path,
    device: StrPath,
    threads: int | None,
    workloads: Mapping[str, Sequence[Task]],
    progress: Callable[[str], None],
) -> DeviceReport:
    progress("Loading")
    start = perf_counter()
    bundle = Bundle.open(path)
    session, vocabulary = load_parts(bundle, device, threads)  # as `Engine.load` does
    ours = Ours(Engine(bundle, session, vocabulary=vocabulary))
    load_seconds = perf_counter() - start
    first_answer = warm_up(ours)

    prompts = PromptEncoder(path, vocabulary)
    fitting = {
        name: tasks
        for name, tasks in workloads.items()
        if all(
            len(prompts.encode(t.text, t.system)) + t.max_tokens <= session.context for t in tasks
        )
    }
    samples = []
    for sample in race({"edge-decode": ours}, fitting):
        samples.append(sample)
        progress(f"Answer {len(samples)} of {sum(map(len, fitting.values()))}")
    peak = peak_memory()  # before the bandwidth test, whose buffer is no part of an engine

    progress("Timing the model alone")
    return DeviceReport(
        model=bundle.manifest.model,
        device=session.device,
        device_reason=str(session.choice),
        threads=session.choice.candidate.target.threads,
        processor=processor(),
        load_seconds=load_seconds,
        first_answer_seconds=first_answer.seconds,
        peak_memory_bytes=peak,
        rates=measure_rates(bundle, session),
        workloads=[summarize(group) for group in grouped(samples)],
        skipped=[name for name in workloads if name not in fitting],
    )
