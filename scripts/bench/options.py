"""The options that time_to_answer.py and speedups.py share, and the tasks that they select."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import click
from contenders.install import DEFAULT_MODEL, ROOT
from public_tasks import read_intent_tasks, read_tool_tasks, sample_evenly
from tqdm import tqdm

from edge_decode.tools.bench.harness import Contender, TimingSample, compare, warm_up
from edge_decode.tools.bench.tasks import Task
from edge_decode.tools.bench.workloads import make_extraction_tasks
from edge_devices import get_default_threads

_DATA = ROOT.parent / "shared" / "data"
_WORKLOADS: dict[str, Callable[[Path, int], list[Task]]] = {
    "tools": lambda data, pairs: sample_evenly(
        read_tool_tasks(data / "tool_calls.jsonl"), 2 * pairs
    ),
    "intents": lambda data, pairs: sample_evenly(
        read_intent_tasks(data / "voice_intents.jsonl"), 2 * pairs
    ),
    "extraction": lambda _, pairs: make_extraction_tasks(2 * max(1, pairs // 4)),
}


@dataclass(frozen=True)
class TimingOptions:
    model: str
    bundle: Path | None
    data: Path
    workloads: list[str]
    tasks: int
    threads: int

    def load_tasks(self) -> dict[str, list[Task]]:
        try:
            return {name: _WORKLOADS[name](self.data, self.tasks) for name in self.workloads}
        except FileNotFoundError as error:
            raise click.UsageError(
                f"{error.filename} is missing. Name its folder with --data"
            ) from None


def _parse_workloads(context: click.Context, option: click.Parameter, given: str) -> list[str]:
    known = click.Choice(list(_WORKLOADS))
    return [known.convert(name, option, context) for name in given.split(",")]


def declare_options() -> list[click.Parameter]:
    """Returns a command-line option for each field of `TimingOptions`."""
    folder, count = click.Path(file_okay=False, path_type=Path), click.IntRange(min=1)
    return [
        click.Option(["--model"], default=DEFAULT_MODEL, help="Its name on the Hugging Face Hub."),
        click.Option(["--bundle"], type=folder, help="That model in int8, to save exporting it."),
        click.Option(["--data"], type=folder, default=_DATA, help="The folder of the data sets."),
        click.Option(["--workloads"], default=",".join(_WORKLOADS), callback=_parse_workloads),
        click.Option(
            ["--tasks"], type=count, default=20, help="Tasks per mode; extraction gets a quarter."
        ),
        click.Option(["--threads"], type=count, default=get_default_threads()),
    ]


def run_comparison(
    contenders: Mapping[str, Contender], tasks: dict[str, list[Task]]
) -> list[TimingSample]:
    for contender in contenders.values():
        warm_up(contender)
    total = len(contenders) * sum(map(len, tasks.values()))
    return list(tqdm(compare(contenders, tasks), total=total, disable=None, leave=False))
