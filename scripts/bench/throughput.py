"""Measures answers a second for a queue of requests, against llama-server.

The requests are voice commands with one system prompt and schema. In each round, every way of
answering gets the same new commands, in turns. Each has its own engine, so none has seen them
before. Run it on idle cores.

    python scripts/bench/throughput.py [--bundle BUNDLE]
"""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import click
from contenders import llama
from contenders.edge_server import ServerContender, run_server
from contenders.install import EDGE_DECODE, Setup
from options import COUNT, DATA, SETUP_OPTIONS, declare_command, open_setup, read_tasks
from public_tasks import is_valid

from edge_decode import AnswerError, EdgeDecodeError, Engine
from edge_decode.tools.bench.harness import (
    Contender,
    EngineContender,
    TimedAnswer,
    format_table,
    interleave,
    make_arguments,
    record_result,
)
from edge_decode.tools.bench.tasks import Json, Task

CLIENTS = 8
SINGLE_STREAM = "Engine.generate, one at a time"
JSONL = f"{EDGE_DECODE} run --jsonl"
PEER = "llama-server"
PEER_SETTINGS = ("--flash-attn on --no-kv-unified",)
"""Flash attention off is a fifth slower. A unified KV cache and smaller batches gain nothing."""


class Drained(NamedTuple):
    """A queue that was answered. A reply's seconds are 0 where no client waited for it alone."""

    seconds: float
    replies: list[TimedAnswer]


Drain = Callable[[Sequence[Task]], Drained]


def send_from_clients(contender: Contender, clients: int, tasks: Sequence[Task]) -> Drained:
    """Each client sends its next request as soon as it has an answer."""
    with ThreadPoolExecutor(clients) as pool:
        start = perf_counter()
        replies = list(pool.map(contender.answer, tasks))
        return Drained(perf_counter() - start, replies)


def call_batch(engine: Engine, tasks: Sequence[Task]) -> Drained:
    start = perf_counter()
    outcomes = engine.batch(map(make_arguments, tasks))
    seconds, replies = perf_counter() - start, []
    for outcome in outcomes:
        result = outcome.result if isinstance(outcome, AnswerError) else outcome
        if isinstance(result, EdgeDecodeError):
            raise click.ClickException(f"Engine.batch failed: {result}")
        replies.append(record_result(result, 0))
    return Drained(seconds, replies)


def run_jsonl(setup: Setup, tasks: Sequence[Task]) -> Drained:
    """Times the command on a file, less its time on an empty file, which is its start and exit."""
    with TemporaryDirectory() as folder:
        schema, lines, task = Path(folder, "schema.json"), Path(folder, "lines.txt"), tasks[0]
        schema.write_text(json.dumps(task.schema), encoding="utf-8")
        command = [str(Path(sys.executable).with_name(EDGE_DECODE)), "run", str(setup.bundle.path)]
        command += ["--jsonl", "--json", "--device", "cpu", "--threads", str(setup.threads)]
        command += ["--grammar", str(schema), "--system", task.system, "--no-describe"]
        command += ["--max-tokens", str(task.max_tokens)]

        def time_command(texts: list[str]) -> tuple[float, bytes]:
            lines.write_text("".join(" ".join(it.splitlines()) + "\n" for it in texts), "utf-8")
            with lines.open("rb") as file:
                start = perf_counter()
                output = subprocess.check_output(command, stdin=file)
                return perf_counter() - start, output

        idle, _ = time_command([])
        seconds, output = time_command([each.text for each in tasks])
    records = map(json.loads, output.splitlines())
    return Drained(seconds - idle, [_read_record(each, task) for each in records])


def _read_record(record: Json, task: Task) -> TimedAnswer:
    """An answer that ran out of tokens has only an error."""
    tokens = record["stats"]["output_tokens"] if "stats" in record else task.max_tokens
    return TimedAnswer(record.get("text", ""), 0, tokens, 0, 0, "refusal" in record)


def start_all(
    stack: ExitStack, setup: Setup, peer_settings: Sequence[str], untimed: Task
) -> dict[str, Drain]:
    """Returns each way of answering, with the system prompt of `untimed` in its cache."""
    load = partial(Engine.load, setup.bundle.path, "cpu", setup.threads)
    drains: dict[str, Drain] = {
        SINGLE_STREAM: partial(send_from_clients, EngineContender(load()), 1),
        "Engine.batch": partial(call_batch, load()),
        JSONL: partial(run_jsonl, setup),
    }
    for clients in (1, CLIENTS):
        server = ServerContender(stack.enter_context(run_server(setup.bundle.path, setup.threads)))
        name = f"{EDGE_DECODE} serve, clients: {clients}"
        drains[name] = partial(send_from_clients, server, clients)
    peer = stack.enter_context(llama.start(setup))
    drains[f"{PEER}, clients: 1"] = partial(send_from_clients, peer, 1)
    for settings in peer_settings:
        peer = stack.enter_context(llama.start(setup, shlex.split(settings), CLIENTS))
        peer.fill_slots(untimed, CLIENTS)
        drains[f"{PEER}, clients: {CLIENTS}, {settings}"] = partial(
            send_from_clients, peer, CLIENTS
        )
    for name in drains.keys() - {JSONL}:  # that one starts a new process each time
        drains[name]([untimed])
    return drains


def format_rounds(rounds: list[dict[str, Drained]], schema: Json) -> str:
    replies = {name: [it for each in rounds for it in each[name].replies] for name in rounds[0]}
    rates = {
        name: len(answers) / sum(each[name].seconds for each in rounds)
        for name, answers in replies.items()
    }
    peer = max(rate for name, rate in rates.items() if name.startswith(PEER))
    speeds = ("Answers a second", "Over one at a time", f"Over the best {PEER}")
    rows: list[tuple[str, ...]] = [
        ("", *speeds, "Median, ms", "Slowest, ms", "Tokens", "Valid", "Declined")
    ]
    for name, answers in replies.items():
        rate, waits = rates[name], [1000 * each.seconds for each in answers]
        rows.append(
            (
                name,
                *(f"{it:.2f}" for it in (rate, rate / rates[SINGLE_STREAM], rate / peer)),
                *(f"{it:.0f}" if it else "" for it in (median(waits), max(waits))),
                f"{fmean(each.tokens for each in answers):.1f}",
                f"{sum(is_valid(each.text, schema) for each in answers)} of {len(answers)}",
                str(sum(each.declined for each in answers)),
            )
        )
    return format_table(rows)


@declare_command(__doc__, *SETUP_OPTIONS, DATA)
@click.option("--tasks", "count", type=COUNT, default=32, help="Requests in each round.")
@click.option("--rounds", type=COUNT, default=2)
@click.option(
    "--peer-settings",
    multiple=True,
    default=PEER_SETTINGS,
    help=f"Arguments for {PEER} with {CLIENTS} slots. Repeat it to compare several.",
)
def main(data: Path, count: int, rounds: int, peer_settings: list[str], **given: Any) -> None:
    untimed, *tasks = read_tasks(data, "intents", 1 + count * rounds)
    Random(0).shuffle(tasks)
    setup = open_setup(**given)
    with ExitStack() as stack:
        drains = start_all(stack, setup, peer_settings, untimed)
        queues = [tasks[at : at + count] for at in range(0, len(tasks), count)]
        results = list(interleave(drains, queues))
    click.echo(f"{setup}\n\n{format_rounds(results, tasks[0].schema)}")


if __name__ == "__main__":
    main()
