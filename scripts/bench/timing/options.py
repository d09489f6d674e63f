"""What a run times: the options that the scripts share, and the tasks that they choose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import click
from peers.install import ROOT
from peers.models import DEFAULT_MODEL
from public_tasks import intent_tasks, spread, tool_tasks
from tqdm import tqdm

from edge_decode.bench.extraction import extractions
from edge_decode.bench.race import Contender, Sample, race, warm_up
from edge_decode.bench.tasks import Task
from edge_devices import default_threads

_WORKLOADS: dict[str, Callable[[Path, int], list[Task]]] = {
    "tools": lambda data, pairs: spread(tool_tasks(data / "tool_calls.jsonl"), 2 * pairs),
    "intents": lambda data, pairs: spread(intent_tasks(data / "voice_intents.jsonl"), 2 * pairs),
    "extraction": lambda _, pairs: extractions(2 * max(1, pairs // 4)),
}


@dataclass(frozen=True)
class Options:
    model: str
    bundle: Path | None
    data: Path
    workloads: list[str]
    tasks: int
    threads: int

    def chosen_tasks(self) -> dict[str, list[Task]]:
        try:
            return {name: _WORKLOADS[name](self.data, self.tasks) for name in self.workloads}
        except FileNotFoundError as error:
            raise click.UsageError(
                f"{error.filename} is missing. Name its folder with --data"
            ) from None


def _workload_names(context: click.Context, option: click.Parameter, given: str) -> list[str]:
    known = click.Choice(list(_WORKLOADS))
    return [known.convert(name, option, context) for name in given.split(",")]


def parameters() -> list[click.Parameter]:
    """One for each field of `Options`."""
    folder, count = click.Path(file_okay=False, path_type=Path), click.IntRange(min=1)
    return [
        click.Option(["--model"], default=DEFAULT_MODEL, help="Its name on the Hugging Face Hub."),
        click.Option(["--bundle"], type=folder, help="That model in int8, to save exporting it."),
        click.Option(["--data"], type=folder, default=ROOT.parent / "shared" / "data"),
        click.Option(["--workloads"], default=",".join(_WORKLOADS), callback=_workload_names),
        click.Option(
            ["--tasks"], type=count, default=20, help="In each mode; a quarter as many extractions."
        ),
        click.Option(["--threads"], type=count, default=default_threads()),
    ]


def run_race(contenders: Mapping[str, Contender], tasks: dict[str, list[Task]]) -> list[Sample]:
    for contender in contenders.values():
        warm_up(contender)
    total = len(contenders) * sum(map(len, tasks.values()))
    return list(tqdm(race(contenders, tasks), total=total, disable=None, leave=False))
