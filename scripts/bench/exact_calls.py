"""Counts exact calls on all single-tool tasks, with the same prompt tokens and schema for all.

Nothing is timed, so each engine runs apart. Its answers are saved as they come, in
build/bench/MODEL/exact-calls/, and a later run asks only for those that are missing. Each run ends
with a table of all that is saved there.

    python scripts/bench/exact_calls.py BUNDLE --engine llama.cpp
    python scripts/bench/exact_calls.py BUNDLE --engine edge-decode --without fast_forward
"""

import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

import click
from contenders.install import EDGE_DECODE, ROOT, HubModel, Setup
from contenders.worker import WorkerError
from options import COUNT, DATA, PEERS, SWITCHES, declare_command, read_tasks
from public_tasks import is_valid
from tqdm import tqdm

from edge_decode import EdgeDecodeError, Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.model.loader import BundleSession
from edge_decode.tools.bench.harness import Contender, EngineContender, TimedAnswer, format_table
from edge_decode.tools.bench.tasks import Task, score_keys

DECLINE, ANY_ORDER = "decline", "any_key_order"

Answers = dict[str, TimedAnswer]
"""One engine's answers, by the digest of the request."""


def digest_request(setup: Setup, task: Task) -> str:
    request = json.dumps([setup.tokenize(task), task.schema, task.max_tokens])
    return sha256(request.encode()).hexdigest()


def name_own_run(bundle: Bundle, without: list[str]) -> str:
    """The name has the commit, so that the answers of older code are never taken for new ones."""
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty"], cwd=ROOT)
    name = f"{EDGE_DECODE} {commit.decode().strip()}, {bundle.path.name}"
    return f"{name}, without {' and '.join(sorted(without))}" if without else name


def start_own(setup: Setup, without: list[str]) -> AbstractContextManager[Contender]:
    options = DecodeOptions(**{name: False for name in without if name in SWITCHES})
    engine = Engine(setup.bundle, BundleSession(setup.bundle, "cpu", setup.threads), options)
    return nullcontext(EngineContender(engine, DECLINE not in without, ANY_ORDER in without))


def read_answers(file: Path) -> Answers:
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return {digest: TimedAnswer(**answer) for digest, answer in map(json.loads, lines)}


def answer_missing(contender: Contender, tasks: Mapping[str, Task], file: Path) -> None:
    """Adds the answers that `file` lacks. A request that the engine refuses gets an empty one."""
    saved = read_answers(file)
    with file.open("a", encoding="utf-8") as out:
        for digest in tqdm([it for it in tasks if it not in saved], disable=None, leave=False):
            try:
                answer = contender.answer(tasks[digest])
            except (EdgeDecodeError, WorkerError, click.ClickException) as error:
                click.echo(f"No answer to {tasks[digest].text!r}: {error}", err=True)
                answer = TimedAnswer("", 0, 0, 0, 0)
            print(json.dumps([digest, asdict(answer)]), file=out, flush=True)


def tabulate(runs: Mapping[str, Answers], tasks: Mapping[str, Task]) -> Iterator[list[str]]:
    """Yields a row for each run, which is compared with the best peer on the tasks of both."""
    verdicts = {
        name: {
            digest: score_keys(answers[digest].text, task.expected) == 1
            for digest, task in tasks.items()
            if digest in answers
        }
        for name, answers in runs.items()
    }
    peers = [name for name in verdicts if name in PEERS]
    best = max(peers, key=lambda name: sum(verdicts[name].values()), default=None)
    rival = verdicts[best] if best else {}
    yield ["Engine", "Exact", "Share", "Valid", "Declined", f"Won, lost to {best or 'a peer'}"]
    for name, exact in verdicts.items():
        if not exact:
            continue
        answers, right = runs[name], sum(exact.values())
        margins = [exact[it] - rival[it] for it in exact.keys() & rival]
        yield [
            name,
            f"{right} of {len(exact)}",
            f"{right / len(exact):.1%}",
            str(sum(is_valid(answers[it].text, tasks[it].schema) for it in exact)),
            str(sum(answers[it].declined for it in exact)),
            f"{margins.count(1)}, {margins.count(-1)}" if margins and name != best else "",
        ]


@declare_command(__doc__, DATA)
@click.argument("path", metavar="BUNDLE", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--engine", type=click.Choice([EDGE_DECODE, *PEERS]), help="Without it, only the table."
)
@click.option(
    "--without",
    type=click.Choice([*SWITCHES, DECLINE, ANY_ORDER]),
    multiple=True,
    help=f"A part of {EDGE_DECODE}.",
)
@click.option("--tasks", "count", type=COUNT, help="Only an even sample of this many.")
@click.option("--threads", type=COUNT, default=1)
def main(
    data: Path, path: Path, engine: str | None, without: list[str], count: int | None, threads: int
) -> None:
    if without and engine != EDGE_DECODE:
        raise click.UsageError(f"--without needs --engine {EDGE_DECODE}")
    bundle = Bundle.open(path)
    setup = Setup(HubModel(bundle.manifest.model), bundle, threads)
    tasks = {digest_request(setup, task): task for task in read_tasks(data, "tools", count)}
    folder = setup.model.folder / "exact-calls"
    folder.mkdir(parents=True, exist_ok=True)
    if engine:
        is_own = engine == EDGE_DECODE
        name = name_own_run(bundle, without) if is_own else engine
        with start_own(setup, without) if is_own else PEERS[engine](setup) as contender:
            answer_missing(contender, tasks, folder / f"{name}.jsonl")
    runs = {file.stem: read_answers(file) for file in sorted(folder.glob("*.jsonl"))}
    click.echo(f"{setup.model.name}, {len(tasks)} tasks\n")
    click.echo(format_table(list(tabulate(runs, tasks))))


if __name__ == "__main__":
    main()
