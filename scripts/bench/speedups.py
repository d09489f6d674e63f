"""Measures what each speed-up gains, by switching one off at a time.

The tasks and modes are those of time_to_answer.py. Run it on idle cores.

    python scripts/bench/speedups.py
"""

from dataclasses import fields
from statistics import fmean, median
from typing import Any

import click
from contenders.install import HubModel
from options import TimingOptions, declare_options, run_comparison

from edge_decode import Engine
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.model.loader import BundleSession
from edge_decode.tools.bench.device import describe_processor
from edge_decode.tools.bench.harness import (
    EngineContender,
    TimingSample,
    format_table,
    group_samples,
)

NOTHING = "nothing"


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


@click.command(help=__doc__, params=declare_options(), context_settings={"show_default": True})
def main(**given: Any) -> None:
    options = TimingOptions(**given)
    tasks = options.load_tasks()
    bundle = HubModel(options.model).open_bundle(options.bundle)
    settings = {NOTHING: DecodeOptions()} | {
        f.name: DecodeOptions(**{f.name: False}) for f in fields(DecodeOptions)
    }
    contenders = {
        name: EngineContender(
            Engine(bundle, BundleSession(bundle, "cpu", options.threads), switches)
        )
        for name, switches in settings.items()
    }
    groups = {
        (g[0].workload, g[0].mode, g[0].engine): g
        for g in group_samples(run_comparison(contenders, tasks))
    }
    rows = [
        format_row(groups[workload, mode, name], baseline)
        for (workload, mode, engine), baseline in groups.items()
        if engine == NOTHING
        for name in settings
    ]
    headings = ("Workload", "Mode", "Switched off", "Median, ms", "Passes", "Gain", "Same text")
    click.echo(f"{options.model}, threads: {options.threads}, {describe_processor()}\n")
    click.echo(format_table([headings, *rows]))


if __name__ == "__main__":
    main()
