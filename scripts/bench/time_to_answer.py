"""Times a request to a valid answer, against onnxruntime-genai, llama.cpp and OpenVINO GenAI.

The first run installs or compiles each peer and converts the model for it, under build/. Results
are saved as they come, so --report also shows a run that was stopped. Run it on idle cores.

    python scripts/bench/time_to_answer.py --chart docs/time-to-answer.svg
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from time import perf_counter
from typing import Any

import click
import numpy as np
from chart import compute_speedup, draw_chart
from contenders import edge
from contenders.install import EDGE_DECODE, HubModel, Setup
from contenders.interface import Start
from options import (
    DECLARED_ORDER,
    PEERS,
    SETUP_OPTIONS,
    WORKLOAD_OPTIONS,
    Workloads,
    compare_with_progress,
    declare_command,
    declare_list,
    open_setup,
)
from public_tasks import is_valid

from edge_decode.tools.bench.device import read_peak_memory
from edge_decode.tools.bench.harness import (
    SUMMARY_HEADINGS,
    TimedAnswer,
    TimingSample,
    format_table,
    group_samples,
    interleave,
    summarize,
    warm_up,
)
from edge_decode.tools.bench.tasks import Json, Task

_FILE = click.Path(dir_okay=False, path_type=Path)
_RESAMPLES = 1000


def measure(
    setup: Setup, engines: Mapping[str, Start], tasks: dict[str, list[Task]], starts: int
) -> Iterator[Json]:
    """Yields the records that `ComparisonResults` reads."""
    # The engines that stay for the whole run start first. That brings each one's files into the
    # page cache and compiles its bytecode, as pip does for an installed package.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with ExitStack() as stack:
        running = {name: stack.enter_context(start(setup)) for name, start in engines.items()}
        for contender in running.values():
            warm_up(contender)
        runs = {name: partial(time_start, setup, start) for name, start in engines.items()}
        for cold_starts in interleave(runs, [next(iter(tasks.values()))[0]] * starts):
            yield {"starts": cold_starts}
        for sample in compare_with_progress(running, tasks):
            peak = read_peak_memory(running[sample.engine].pid)
            yield {"sample": asdict(sample), "peak": peak}


def time_start(setup: Setup, start: Start, task: Task) -> tuple[float, int | None]:
    """Returns the seconds from the start of a process to its first answer, and its peak memory."""
    begin = perf_counter()
    with start(setup) as contender:
        contender.answer(task)
        return perf_counter() - begin, read_peak_memory(contender.pid)


@dataclass
class ComparisonResults:
    title: str = ""
    samples: list[TimingSample] = field(default_factory=list)
    starts: list[dict[str, tuple[float, int | None]]] = field(default_factory=list)
    """What `time_start` returned, by round and engine."""
    peaks: dict[str, int | None] = field(default_factory=dict)
    """Each engine's peak memory after its last task."""

    @classmethod
    def load(cls, file: Path) -> "ComparisonResults":
        """Keeps only the tasks that every engine answered, since the run may have been stopped."""
        results = cls()
        *whole_lines, _ = file.read_text(encoding="utf-8").split("\n")
        for record in map(json.loads, whole_lines):
            if sample := record.get("sample"):
                parts = {"task": Task(**sample["task"]), "reply": TimedAnswer(**sample["reply"])}
                results.samples.append(TimingSample(**sample | parts))
                results.peaks[sample["engine"]] = record["peak"]
            elif "starts" in record:
                results.starts.append(record["starts"])
            else:
                results.title = record["title"]
        per_round = 2 * len(results.peaks)  # each engine answers in both modes
        if len(results.peaks) < 2 or len(results.samples) < per_round:
            raise click.ClickException(f"{file} has no answers to compare. Run without --report")
        del results.samples[len(results.samples) // per_round * per_round :]
        return results

    def group_by_case(self) -> dict[tuple[str, str], list[list[TimingSample]]]:
        """Returns each engine's samples by workload and mode, with edge-decode first."""
        cases: dict[tuple[str, str], list[list[TimingSample]]] = {}
        for group in sorted(
            group_samples(self.samples), key=lambda g: (g[0].engine != EDGE_DECODE, g[0].engine)
        ):
            cases.setdefault((group[0].workload, group[0].mode), []).append(group)
        return cases

    def __str__(self) -> str:
        return "\n\n".join([self.title, self._format_answers(), self._format_starts()])

    def _format_answers(self) -> str:
        checks = ("Valid", "Declined", "Cached", "Ratio (90% interval)")
        rows: list[tuple[str, ...]] = [("Workload", "Mode", "Engine", *SUMMARY_HEADINGS, *checks)]
        for case, groups in self.group_by_case().items():
            for group in groups:
                summary = summarize(group)
                cells = (
                    str(sum(is_valid(each.reply.text, each.task.schema) for each in group)),
                    str(sum(each.reply.declined for each in group)),
                    f"{fmean(each.reply.cached_tokens for each in group):.0f}",
                    format_speedup(groups) if summary.engine == EDGE_DECODE else "",
                )
                rows.append((*case, summary.engine, *summary.format_cells(), *cells))
        return format_table(rows)

    def _format_starts(self) -> str:
        rows = [("Engine", "Start to first answer, s", "Peak memory then, MB", "After all tasks")]
        for engine, last_peak in self.peaks.items():
            seconds = [each[engine][0] for each in self.starts]
            peaks = [each[engine][1] for each in self.starts]
            figures = _format_median(seconds, 1, 2), _format_median(peaks, 1e6, 0)
            rows.append((engine, *figures, _format_median([last_peak], 1e6, 0)))
        return format_table(rows)


def format_speedup(groups: list[list[TimingSample]]) -> str:
    """Formats the first engine's speed-up, with an interval from resampling the tasks."""
    seconds = np.array([[each.reply.seconds for each in group] for group in groups])
    tasks = seconds.shape[1]
    draws = np.random.default_rng(0).integers(tasks, size=(_RESAMPLES, tasks))
    medians = np.median(seconds[:, draws], axis=2)  # [engine, resample]
    low, high = np.percentile(medians[1:].min(axis=0) / medians[0], [5, 95])
    return f"{compute_speedup(list(map(summarize, groups))):.2f} ({low:.2f} to {high:.2f})"


def _format_median(values: list[Any], unit: float, digits: int) -> str:
    known = list(filter(None, values))
    return f"{median(known) / unit:.{digits}f}" if known else "not measured"


@declare_command(
    __doc__, *SETUP_OPTIONS, *WORKLOAD_OPTIONS, DECLARED_ORDER, declare_list("--peers", PEERS)
)
@click.option("--starts", type=click.IntRange(min=0), default=3, help="Cold starts of each engine.")
@click.option("--results", type=_FILE, help="By default build/bench/MODEL/time-to-answer.jsonl.")
@click.option("--chart", type=_FILE, help="Draw this SVG.")
@click.option("--report", is_flag=True, help="Run nothing; report the saved results.")
def main(
    model: str,
    peers: list[str],
    declared_order: bool,
    starts: int,
    results: Path | None,
    chart: Path | None,
    report: bool,
    **given: Any,
) -> None:
    file = results or HubModel(model).folder / "time-to-answer.jsonl"
    if not report:
        bundle, threads = given.pop("bundle"), given.pop("threads")
        tasks, setup = Workloads(**given).load(), open_setup(model, bundle, threads)
        own = partial(edge.start, declared_order=declared_order)
        engines: dict[str, Start] = {EDGE_DECODE: own, **{it: PEERS[it] for it in peers}}
        title = f"{setup}, keys in declared order" if declared_order else str(setup)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w", encoding="utf-8") as out:
            for record in chain([{"title": title}], measure(setup, engines, tasks, starts)):
                print(json.dumps(record), file=out, flush=True)
    elif not file.exists():
        raise click.UsageError(f"There are no results in {file}. Run without --report")
    saved = ComparisonResults.load(file)
    click.echo(saved)
    if chart:
        panels = [list(map(summarize, groups)) for groups in saved.group_by_case().values()]
        chart.write_text(draw_chart(panels, saved.title.partition("/")[2]), encoding="utf-8")


if __name__ == "__main__":
    main()
