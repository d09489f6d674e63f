"""The raw results of one run, their file, and their tables."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, median

from peers.models import OURS
from public_tasks import is_valid

from edge_decode.bench.race import Reply, Sample
from edge_decode.bench.rates import Rates
from edge_decode.bench.summary import HEADINGS, Summary, grouped, summarize, table
from edge_decode.bench.tasks import Task
from timing.startup import Start


@dataclass(frozen=True)
class Results:
    model: str
    machine: str
    samples: list[Sample]
    rates: Rates
    starts: list[Start]

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, file: Path) -> "Results":
        raw = json.loads(file.read_bytes())
        samples = [
            Sample(**each | {"task": Task(**each["task"]), "reply": Reply(**each["reply"])})
            for each in raw["samples"]
        ]
        starts = [Start(**each) for each in raw["starts"]]
        return cls(raw["model"], raw["machine"], samples, Rates(**raw["rates"]), starts)

    def heats(self) -> dict[tuple[str, str], list[list[Sample]]]:
        """By workload and mode: the samples of each engine, ours first."""
        heats: dict[tuple[str, str], list[list[Sample]]] = {}
        for group in sorted(
            grouped(self.samples), key=lambda g: (g[0].engine != OURS, g[0].engine)
        ):
            heats.setdefault((group[0].workload, group[0].mode), []).append(group)
        return heats

    def __str__(self) -> str:
        rates = "\n".join([f"{OURS}'s model alone", *self.rates.lines()])
        return "\n\n".join(
            [f"{self.model}, {self.machine}", self._answers(), self._starts(), rates]
        )

    def _answers(self) -> str:
        rows: list[tuple[str, ...]] = [
            ("Workload", "Mode", "Engine", *HEADINGS, "Valid", "Cached", "Ratio")
        ]
        for heat, groups in self.heats().items():
            summaries = [summarize(group) for group in groups]
            for group, summary in zip(groups, summaries, strict=True):
                valid = sum(is_valid(each.reply.text, each.task.schema) for each in group)
                cached = fmean(each.reply.cached_tokens for each in group)
                ratio = f"{lead(summaries):.2f}" if summary.engine == OURS else ""
                checks = (f"{valid} of {len(group)}", f"{cached:.0f}", ratio)
                rows.append((*heat, summary.engine, *summary.cells(), *checks))
        return table(rows)

    def _starts(self) -> str:
        rows = [("Engine", "Process start to first answer, s", "Peak memory, MB")]
        for engine in dict.fromkeys(start.engine for start in self.starts):
            starts = [start for start in self.starts if start.engine == engine]
            peaks = [start.peak_memory_bytes for start in starts if start.peak_memory_bytes]
            memory = f"{median(peaks) / 1e6:.0f}" if peaks else "unknown"
            rows.append((engine, f"{median(start.seconds for start in starts):.2f}", memory))
        return table(rows)


def lead(summaries: list[Summary]) -> float:
    """How many times as fast the first is as the fastest of the others, by their medians."""
    ours, *peers = (summary.median_seconds for summary in summaries)
    return min(peers) / ours
