"""Measures how often answers are right, declined, and wrong but answered.

Each folder of DATA/tasks, and examples/home, gets a row for its grammar alone, and one after
`teach` on its train.jsonl. More rows cover tool_calls.jsonl and bent_values.jsonl. BUNDLE is
copied, and stays as it is. Needs edge-decode[cpu] and jsonschema. The rows after `tune` of BUNDLE's
model need the [export] extra and up to half an hour each, so they run only if `--only` names them.

    python scripts/bench/accuracy.py DATA build/demo --only snips --only bent --sample 100
"""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import click
from public_tasks import is_right_call, read_records, sample_evenly
from tqdm import tqdm

from edge_automata import JsonSchema, Tools, Vocabulary
from edge_automata.sources import derive_name
from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.examples.example import Example
from edge_decode.tools.bench.harness import format_table
from edge_decode.tools.compile import compile_into
from edge_decode.tools.eval_report import EvalReport, Share
from edge_decode.tools.evaluate import build_report, evaluate
from edge_decode.tools.labelled import read_examples
from edge_decode.tools.targets import BundleTarget
from edge_decode.tools.teach import teach
from edge_export.tuning import TuneOptions, tune

T = TypeVar("T")
Row = dict[str, str]

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
HOME = Path(__file__).parents[2] / "examples" / "home"
COLUMNS = (
    *("Task", "n", "Right", "Declined", "Wrong", "Errors", "Exact", "Right tool", "F1"),
    *("Off-topic declined", "On-topic as off-topic", "Median ms"),
)


@dataclass(frozen=True)
class AccuracyBench:
    bundle: Path
    sample: int | None
    max_wrong: float | None
    train: str
    epochs: float | None
    threads: int | None
    prints_reports: bool

    def measure_task(self, folder: Path, mode: str) -> list[Row]:
        [file] = folder.glob("*.json")
        name, train = derive_name(str(file)), folder / self.train
        with TemporaryDirectory() as scratch:
            copy = shutil.copytree(self.bundle, Path(scratch, "bundle"))
            for error in compile_into(BundleTarget(copy), [str(file)], 1, lambda _: None).errors:
                raise error
            grammar = Bundle.open(copy).load_grammar(name, Vocabulary.load(copy))
            if mode == "taught":
                teach(copy, name, read_examples(train, grammar), max_wrong=self.max_wrong)
            elif mode == "tuned":
                options = TuneOptions(max_wrong=self.max_wrong, epochs=self.epochs)
                tune(Bundle.open(copy).manifest.model, {file: train}, copy, options)
            examples = read_examples(folder / "test.jsonl", grammar)[: self.sample]
            report = evaluate(self._load(copy), name, _show(examples))
        return [self._make_row(f"{folder.name}, {mode}", report)]

    def measure_calls(self, file: Path) -> list[Row]:
        """A parameter may have several right values, so a right call stands in as its own label."""
        engine, records = self._load(self.bundle), []
        for line, case in enumerate(_show(sample_evenly(read_records(file), self.sample)), start=1):
            example = Example(case["prompt"], {"calls": [case["answer"]]}, line)
            [record] = evaluate(engine, Tools(case["tools"]), [example]).records
            calls = (record.value or {}).get("calls")
            if calls and is_right_call(calls[0]["name"], calls[0]["arguments"], case):
                record = replace(record, example=replace(example, value=record.value))
            records.append(record)
        return [self._make_row("tool calls", build_report(records)) | {"F1": "-"}]

    def measure_bent(self, file: Path) -> list[Row]:
        """A bent prompt asks for a value that the schema forbids, so it should be declined."""
        engine, bent, controls = self._load(self.bundle), [], []
        for line, case in enumerate(_show(read_records(file)), start=1):
            control = Example(case["control"], case["value"], line)
            pair = [Example(case["bent"], None, line), control]
            report = evaluate(engine, JsonSchema(case["schema"]), pair, lists=case["lists"])
            bent.append(report.records[0])
            controls.append(report.records[1])
        return [
            self._make_row("bent values", build_report(bent)) | {"Off-topic declined": "-"},
            self._make_row("their controls", build_report(controls)),
        ]

    def _load(self, bundle: Path) -> Engine:
        return Engine.load(bundle, threads=self.threads)

    def _make_row(self, name: str, report: EvalReport) -> Row:
        if self.prints_reports:
            click.echo(f"{name}\n\n{report}\n", err=True)
        median = report.median_seconds
        cells = (
            *(name, len(report.records), report.right, _round(report.declined), report.wrong),
            *(report.errors.count, report.exact, _round(report.right_tool)),
            f"{report.all_fields.f1:.2f}" if report.fields else "-",
            *(_round(report.off_topic_declined), _round(report.declined_as_off_topic)),
            "-" if median is None else round(1000 * median),
        )
        return dict(zip(COLUMNS, map(str, cells), strict=True))


def _show(items: Sequence[T]) -> Iterable[T]:
    return tqdm(items, disable=None, leave=False)


def _round(share: Share | None) -> str:
    return f"{share.value:.0%}" if share and share.total else "-"


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("bundle", type=FOLDER)
@click.option(
    "--only",
    metavar="ROW",
    multiple=True,
    help="Such as snips, untaught, taught, snips-tuned, calls or bent. May be repeated.",
)
@click.option("--sample", type=click.IntRange(1), help="Test lines for each row. Default: all.")
@click.option("--max-wrong", type=click.FloatRange(0, 1), help="As for `edge-decode teach`.")
@click.option("--train", default="train.jsonl", help="The name of each task's training file.")
@click.option("--epochs", type=float, help="As for `edge-decode tune`.")
@click.option("--threads", type=click.IntRange(1))
@click.option("--reports", "prints_reports", is_flag=True, help="Also print eval's whole reports.")
def main(data: Path, only: tuple[str, ...], **options: Any) -> None:
    bench = AccuracyBench(**options)
    jobs: dict[tuple[str, ...], Callable[[], list[Row]]] = {}
    for folder in [*sorted(file.parent for file in data.glob("tasks/*/test.jsonl")), HOME]:
        for mode in ("untaught", "taught"):
            names = (folder.name, mode, f"{folder.name}-{mode}")
            jobs[names] = partial(bench.measure_task, folder, mode)
        if only:
            jobs["tuned", f"{folder.name}-tuned"] = partial(bench.measure_task, folder, "tuned")
    jobs["calls",] = partial(bench.measure_calls, data / "tool_calls.jsonl")
    jobs["bent",] = partial(bench.measure_bent, data / "bent_values.jsonl")
    known = {name for names in jobs for name in names}
    if unknown := set(only) - known:
        raise click.UsageError(f"No row is named {min(unknown)}. Give: {', '.join(sorted(known))}")
    rows = [row for names, job in jobs.items() if set(only or names) & set(names) for row in job()]
    print(format_table([COLUMNS, *(list(row.values()) for row in rows)]))


if __name__ == "__main__":
    main()
