"""Samples boiled down to the figures that are reported."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from edge_decode.bench.race import Mode, Sample
from edge_decode.bench.tasks import share_right

HEADINGS = ("Median, ms", "p95, ms", "Tokens", "Passes", "Right", "Keys right")


@dataclass(frozen=True)
class Summary:
    workload: str
    mode: Mode
    engine: str
    answers: int
    median_seconds: float
    p95_seconds: float
    mean_tokens: float
    mean_passes: float
    right: int
    share_of_keys_right: float

    def cells(self) -> tuple[str, ...]:
        """One for each of `HEADINGS`."""
        return (
            f"{1000 * self.median_seconds:.0f}",
            f"{1000 * self.p95_seconds:.0f}",
            f"{self.mean_tokens:.1f}",
            f"{self.mean_passes:.1f}",
            f"{self.right} of {self.answers}",
            f"{self.share_of_keys_right:.0%}",
        )


def grouped(samples: Iterable[Sample]) -> list[list[Sample]]:
    """A group for each workload, mode and engine, in the order of their first samples."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.workload, sample.mode, sample.engine].append(sample)
    return list(groups.values())


def summarize(group: Sequence[Sample]) -> Summary:
    replies = [sample.reply for sample in group]
    shares = [share_right(sample.reply.text, sample.task.expected) for sample in group]
    median, p95 = np.percentile([reply.seconds for reply in replies], [50, 95])
    return Summary(
        workload=group[0].workload,
        mode=group[0].mode,
        engine=group[0].engine,
        answers=len(group),
        median_seconds=float(median),
        p95_seconds=float(p95),
        mean_tokens=fmean(reply.tokens for reply in replies),
        mean_passes=fmean(reply.passes for reply in replies),
        right=shares.count(1.0),
        share_of_keys_right=fmean(shares),
    )


def table(rows: Sequence[Sequence[str]]) -> str:
    """Markdown, padded so that it reads on a terminal too. The first row holds the headings."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
