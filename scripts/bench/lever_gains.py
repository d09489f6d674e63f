"""What does each speed-up gain? Times edge-decode with all of them, and with each one off.

The tasks and modes are those of time_to_answer.py. Run it on idle cores.

    python scripts/bench/lever_gains.py
"""

from dataclasses import fields
from statistics import fmean, median
from typing import Any

import click
from peers.models import Model
from timing.options import Options, parameters, run_race

from edge_decode import Engine
from edge_decode.bench.machine import processor
from edge_decode.bench.race import Ours, Sample
from edge_decode.bench.summary import grouped, table
from edge_decode.decoding.levers import Levers
from edge_decode.session import Session

NOTHING = "nothing"


def row(group: list[Sample], with_all: list[Sample]) -> tuple[str, ...]:
    """The gain compares each task with itself, which leaves out how much the tasks differ."""
    replies = [sample.reply for sample in group]
    pairs = list(zip(replies, (sample.reply for sample in with_all), strict=True))
    return (
        *(group[0].workload, group[0].mode, group[0].engine),
        f"{1000 * median(reply.seconds for reply in replies):.0f}",
        f"{fmean(reply.passes for reply in replies):.1f}",
        f"{median(off.seconds / on.seconds for off, on in pairs):.2f}",
        f"{sum(off.text == on.text for off, on in pairs)} of {len(pairs)}",
    )


@click.command(help=__doc__, params=parameters(), context_settings={"show_default": True})
def main(**given: Any) -> None:
    options = Options(**given)
    tasks = options.chosen_tasks()
    bundle = Model(options.model).bundle(options.bundle)
    settings = {NOTHING: Levers()} | {f.name: Levers(**{f.name: False}) for f in fields(Levers)}
    contenders = {
        name: Ours(Engine(bundle, Session(bundle, "cpu", options.threads), levers))
        for name, levers in settings.items()
    }
    groups = {
        (g[0].workload, g[0].mode, g[0].engine): g for g in grouped(run_race(contenders, tasks))
    }
    rows = [
        row(groups[workload, mode, name], with_all)
        for (workload, mode, engine), with_all in groups.items()
        if engine == NOTHING
        for name in settings
    ]
    headings = ("Workload", "Mode", "Switched off", "Median, ms", "Passes", "Gain", "Same text")
    click.echo(f"{options.model}, threads: {options.threads}, {processor()}\n")
    click.echo(table([headings, *rows]))


if __name__ == "__main__":
    main()
