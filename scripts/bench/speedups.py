"""Measures what each speed-up gains, by switching one off at a time.

The tasks and modes are those of time_to_answer.py. Run it on idle cores.

    python scripts/bench/speedups.py
"""

from pathlib import Path
from statistics import fmean, median
from typing import Any

import click
from contenders.install import Setup
from options import (
    SETUP_OPTIONS,
    SWITCHES,
    WORKLOAD_OPTIONS,
    Workloads,
    compare_with_progress,
    declare_command,
    declare_list,
    open_setup,
)

from edge_decode import Engine
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.model.loader import BundleSession, open_reference_session
from edge_decode.tools.bench.harness import (
    EngineContender,
    TimingSample,
    format_table,
    group_samples,
    warm_up,
)

NOTHING, KERNELS = "nothing", "kernels"


def format_row(group: list[TimingSample], baseline: list[TimingSample]) -> tuple[str, ...]:
    """Formats one row. The gain is a median of per-task ratios, so task lengths cancel out."""
    replies = [sample.reply for sample in group]
    pairs = list(zip(replies, (sample.reply for sample in baseline), strict=True))
    return (
        *(group[0].workload, group[0].mode, group[0].engine),
        f"{1000 * median(reply.seconds for reply in replies):.0f}",
        f"{fmean(reply.passes for reply in replies):.1f}",
        f"{median(off.seconds / on.seconds for off, on in pairs):.2f}",
        f"{sum(off.text == on.text for off, on in pairs)} of {len(pairs)}",
    )


def load_without(setup: Setup, name: str) -> Engine:
    if name == KERNELS:
        return Engine(setup.bundle, open_reference_session(setup.bundle, setup.threads))
    options = DecodeOptions(**{it: it != name for it in SWITCHES})
    return Engine(setup.bundle, BundleSession(setup.bundle, "cpu", setup.threads), options)


@declare_command(
    __doc__, *SETUP_OPTIONS, *WORKLOAD_OPTIONS, declare_list("--without", [*SWITCHES, KERNELS])
)
def main(model: str, bundle: Path | None, threads: int, without: list[str], **given: Any) -> None:
    tasks, setup = Workloads(**given).load(), open_setup(model, bundle, threads)
    settings = [NOTHING, *without]
    contenders = {name: EngineContender(load_without(setup, name)) for name in settings}
    for contender in contenders.values():
        warm_up(contender)
    groups = {
        (g[0].workload, g[0].mode, g[0].engine): g
        for g in group_samples(compare_with_progress(contenders, tasks))
    }
    rows = [
        format_row(groups[workload, mode, name], baseline)
        for (workload, mode, engine), baseline in groups.items()
        if engine == NOTHING
        for name in settings
    ]
    headings = ("Workload", "Mode", "Switched off", "Median, ms", "Passes", "Gain", "Same text")
    click.echo(f"{setup}\n")
    click.echo(format_table([headings, *rows]))


if __name__ == "__main__":
    main()
