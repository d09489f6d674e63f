"""Times a request to a valid answer, against onnxruntime-genai and llama.cpp.

The first run installs onnxruntime-genai, compiles llama.cpp and converts the model for both, under
build/. The raw results go to build/bench/MODEL/time-to-answer.json. Run it on idle cores.

    python scripts/bench/time_to_answer.py --chart docs/time-to-answer.svg
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median
from time import perf_counter
from typing import Any

import click
from chart import compute_speedup, draw_chart
from contenders import genai, llama
from contenders.install import EDGE_DECODE, HubModel
from contenders.worker import Worker
from options import TimingOptions, declare_options, run_comparison
from public_tasks import is_valid

from edge_decode import Engine
from edge_decode.inputs.chat import PromptEncoder
from edge_decode.model.loader import BundleSession
from edge_decode.tools.bench.device import (
    Throughput,
    describe_processor,
    measure_throughput,
    read_peak_memory,
)
from edge_decode.tools.bench.harness import (
    SUMMARY_HEADINGS,
    Contender,
    EngineContender,
    TimedAnswer,
    TimingSample,
    format_table,
    group_samples,
    interleave,
    summarize,
)
from edge_decode.tools.bench.tasks import Task

_START_ROUNDS = 5


@dataclass(frozen=True)
class ColdStart:
    engine: str
    seconds: float
    peak_memory_bytes: int | None


def measure_cold_starts(
    model: HubModel, bundle: Path, threads: int, prompts: PromptEncoder, task: Task
) -> list[ColdStart]:
    """Times each engine from the start of its process to its first answer.

    The first round is not counted. It brings the files into the page cache, and compiles the
    bytecode of a checkout, as pip does for an installed package.
    """
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    own = Worker(sys.executable, "contenders.edge_worker", "answer", bundle, threads)
    peer = genai.make_worker("answer", model, threads)

    def ask_own(task: Task) -> object:
        limit = task.max_tokens
        return own.ask(prompt=task.text, system=task.system, grammar=task.schema, max_tokens=limit)

    def time_start(
        name: str, worker: Worker, ask: Callable[[Task], object], task: Task
    ) -> ColdStart:
        begin = perf_counter()
        with worker:
            ask(task)
            return ColdStart(name, perf_counter() - begin, read_peak_memory(worker.start().pid))

    ask_peer = genai.GenaiContender(peer, prompts).answer
    runs = {
        EDGE_DECODE: partial(time_start, EDGE_DECODE, own, ask_own),
        genai.NAME: partial(time_start, genai.NAME, peer, ask_peer),
    }
    _, *rounds = interleave(runs, [task] * (1 + _START_ROUNDS))
    return [starts[name] for starts in rounds for name in runs]


@dataclass(frozen=True)
class ComparisonResults:
    """The raw results of one run, which `--report` reads back."""

    model: str
    machine: str
    samples: list[TimingSample]
    rates: Throughput
    starts: list[ColdStart]

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, file: Path) -> "ComparisonResults":
        raw = json.loads(file.read_bytes())
        samples = [
            TimingSample(
                **each | {"task": Task(**each["task"]), "reply": TimedAnswer(**each["reply"])}
            )
            for each in raw["samples"]
        ]
        starts = [ColdStart(**each) for each in raw["starts"]]
        return cls(raw["model"], raw["machine"], samples, Throughput(**raw["rates"]), starts)

    def group_by_case(self) -> dict[tuple[str, str], list[list[TimingSample]]]:
        """Returns each engine's samples by workload and mode, with edge-decode first."""
        cases: dict[tuple[str, str], list[list[TimingSample]]] = {}
        for group in sorted(
            group_samples(self.samples), key=lambda g: (g[0].engine != EDGE_DECODE, g[0].engine)
        ):
            cases.setdefault((group[0].workload, group[0].mode), []).append(group)
        return cases

    def __str__(self) -> str:
        rates = "\n".join([f"{EDGE_DECODE}'s model alone", *self.rates.format_lines()])
        return "\n\n".join(
            [f"{self.model}, {self.machine}", self._format_answers(), self._format_starts(), rates]
        )

    def _format_answers(self) -> str:
        rows: list[tuple[str, ...]] = [
            ("Workload", "Mode", "Engine", *SUMMARY_HEADINGS, "Valid", "Cached", "Ratio")
        ]
        for case, groups in self.group_by_case().items():
            summaries = [summarize(group) for group in groups]
            for group, summary in zip(groups, summaries, strict=True):
                valid = sum(is_valid(each.reply.text, each.task.schema) for each in group)
                cached = fmean(each.reply.cached_tokens for each in group)
                ratio = f"{compute_speedup(summaries):.2f}" if summary.engine == EDGE_DECODE else ""
                checks = (f"{valid} of {len(group)}", f"{cached:.0f}", ratio)
                rows.append((*case, summary.engine, *summary.format_cells(), *checks))
        return format_table(rows)

    def _format_starts(self) -> str:
        rows = [("Engine", "Process start to first answer, s", "Peak memory, MB")]
        for engine in dict.fromkeys(start.engine for start in self.starts):
            starts = [start for start in self.starts if start.engine == engine]
            peaks = [start.peak_memory_bytes for start in starts if start.peak_memory_bytes]
            memory = f"{median(peaks) / 1e6:.0f}" if peaks else "unknown"
            rows.append((engine, f"{median(start.seconds for start in starts):.2f}", memory))
        return format_table(rows)


def measure(model: HubModel, options: TimingOptions) -> ComparisonResults:
    tasks, threads = options.load_tasks(), options.threads
    bundle = model.open_bundle(options.bundle)
    session = BundleSession(bundle, "cpu", threads)
    engine = Engine(bundle, session)
    prompts = PromptEncoder(bundle.path, engine.vocabulary)
    with (
        genai.make_worker("answer", model, threads) as peer,
        llama.run_server(model, threads) as port,
    ):
        contenders: dict[str, Contender] = {
            EDGE_DECODE: EngineContender(engine),
            genai.NAME: genai.GenaiContender(peer, prompts),
            llama.NAME: llama.LlamaContender(port, prompts, engine.vocabulary),
        }
        samples = run_comparison(contenders, tasks)
    return ComparisonResults(
        model=model.name,
        machine=f"8-bit weights, threads: {threads}, {describe_processor()}",
        samples=samples,
        rates=measure_throughput(bundle, session),
        starts=measure_cold_starts(model, bundle.path, threads, prompts, samples[0].task),
    )


@click.command(help=__doc__, params=declare_options(), context_settings={"show_default": True})
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="Draw this SVG.")
@click.option("--report", is_flag=True, help="Run nothing; report the model's last results.")
def main(chart: Path | None, report: bool, **given: Any) -> None:
    options = TimingOptions(**given)
    model = HubModel(options.model)
    file = model.folder / "time-to-answer.json"
    if not report:
        measure(model, options).save(file)
    elif not file.exists():
        raise click.UsageError(f"There are no results in {file}. Run without --report")
    results = ComparisonResults.load(file)
    click.echo(results)
    if chart:
        panels = [list(map(summarize, groups)) for groups in results.group_by_case().values()]
        subtitle = f"{results.model.rpartition('/')[2]}, {results.machine}"
        chart.write_text(draw_chart(panels, subtitle), encoding="utf-8")


if __name__ == "__main__":
    main()
