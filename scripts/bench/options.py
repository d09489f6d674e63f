"""The command-line options that the timing scripts share, and the tasks that they select."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
from contenders import genai, llama, openvino_peer
from contenders.install import DEFAULT_MODEL, ROOT, HubModel, Setup
from contenders.interface import Start
from public_tasks import read_intent_tasks, read_tool_tasks, sample_evenly
from tqdm import tqdm

from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.tools.bench.harness import Contender, TimingSample, compare
from edge_decode.tools.bench.tasks import Task
from edge_decode.tools.bench.workloads import make_extraction_tasks
from edge_devices import get_default_threads

PEERS: dict[str, Start] = {
    genai.NAME: genai.start,
    llama.NAME: llama.start,
    openvino_peer.NAME: openvino_peer.start,
}
SWITCHES = [it.name for it in fields(DecodeOptions) if it.name != "batching"]
"""The speed-ups of a lone request that can be switched off."""
COUNT = click.IntRange(min=1)

_FOLDER = click.Path(file_okay=False, path_type=Path)
_DATA_SETS = {
    "tools": (read_tool_tasks, "tool_calls.jsonl"),
    "intents": (read_intent_tasks, "voice_intents.jsonl"),
}
_EXTRACTION = "extraction"


def declare_list(flag: str, names: Iterable[str]) -> click.Option:
    """Returns an option for some of `names`, separated by commas. The default is all of them."""
    known = click.Choice(list(names))

    def parse(context: click.Context, option: click.Parameter, given: str) -> list[str]:
        return [known.convert(it.strip(), option, context) for it in given.split(",")]

    return click.Option([flag], default=",".join(known.choices), callback=parse)


DATA = click.Option(
    ["--data"], type=_FOLDER, default=ROOT.parent / "shared" / "data", help="The data sets' folder."
)
DECLARED_ORDER = click.Option(
    ["--declared-order"], is_flag=True, help="Keep our keys in the schema's order, as the peers do."
)
SETUP_OPTIONS: list[click.Parameter] = [
    click.Option(["--model"], default=DEFAULT_MODEL, help="Its name on the Hugging Face Hub."),
    click.Option(["--bundle"], type=_FOLDER, help="That model in int8, to save exporting it."),
    click.Option(["--threads"], type=COUNT, default=get_default_threads()),
]
"""The arguments of `open_setup`."""
WORKLOAD_OPTIONS: list[click.Parameter] = [
    DATA,
    declare_list("--workloads", [*_DATA_SETS, _EXTRACTION]),
    click.Option(["--tasks"], type=COUNT, default=30, help="Tools, or intents, in each mode."),
    click.Option(["--extraction-tasks"], type=COUNT, default=30, help="Orders in each mode."),
]
"""The fields of `Workloads`."""


def declare_command(
    help: str | None, *options: click.Parameter
) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(help=help, params=list(options), context_settings={"show_default": True})


def open_setup(model: str, bundle: Path | None, threads: int) -> Setup:
    """Exports the model, unless `bundle` is given."""
    hub_model = HubModel(model)
    return Setup(hub_model, hub_model.open_bundle(bundle), threads)


def read_tasks(data: Path, workload: str, count: int | None = None) -> list[Task]:
    """Returns an even sample of "tools" or "intents", or all of them."""
    read, name = _DATA_SETS[workload]
    try:
        return sample_evenly(read(data / name), count)
    except FileNotFoundError:
        raise click.UsageError(f"{data / name} is missing. Name its folder with --data") from None


@dataclass(frozen=True)
class Workloads:
    data: Path
    workloads: list[str]
    tasks: int
    extraction_tasks: int

    def load(self) -> dict[str, list[Task]]:
        """Returns each workload's tasks, half of them for each mode."""
        return {
            name: make_extraction_tasks(2 * self.extraction_tasks)
            if name == _EXTRACTION
            else read_tasks(self.data, name, 2 * self.tasks)
            for name in self.workloads
        }


def compare_with_progress(
    contenders: Mapping[str, Contender], tasks: dict[str, list[Task]]
) -> Iterator[TimingSample]:
    total = len(contenders) * sum(map(len, tasks.values()))
    yield from tqdm(compare(contenders, tasks), total=total, disable=None, leave=False)
