"""What does the server add to the library's time, and how does it compare with llama-server?

It also times /health under load, and checks that memory stays flat. It fails if the server adds
5% or more, or memory grows. Run it on idle cores.

    python scripts/bench/server_speed.py [--bundle BUNDLE]
"""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

import click
from peers import llama
from peers.install import ROOT
from peers.models import DEFAULT_MODEL, OURS, Model
from serving import strain
from serving.client import Served, running

from edge_automata import Vocabulary
from edge_decode import Engine
from edge_decode.bench.machine import processor
from edge_decode.bench.race import SETTLE_SECONDS, Contender, Ours, Reply, warm_up
from edge_decode.bench.summary import table
from edge_decode.bench.tasks import Task
from edge_decode.bench.workloads import built_in_workloads
from edge_decode.prompting.encoder import PromptEncoder
from edge_devices import default_threads

MAX_OVERHEAD = 0.05
MAX_GROWTH_MIB = 8.0
"""Over the second half of the soak. The first half fills the caches."""
CLIENTS = (1, 8)
PARTS = ("overhead", "clients", "health", "memory")


def overhead(bundle: Path, threads: int, tasks: list[Task]) -> bool:
    """Both sides see the same tasks in the same order, and take turns at going first."""
    with running(bundle, threads) as port:
        sides: dict[str, Contender] = {
            "library": Ours(Engine.load(bundle, "cpu", threads)),
            "server": Served(port),
        }
        replies: dict[str, list[Reply]] = {name: [] for name in sides}
        for side in sides.values():
            warm_up(side)
        for number, task in enumerate(tasks * 2):
            for name in sorted(sides, reverse=bool(number % 2)):
                sleep(SETTLE_SECONDS)
                replies[name].append(sides[name].answer(task))
    pairs = list(zip(replies["library"], replies["server"], strict=True))
    added = median(served.seconds / own.seconds for own, served in pairs) - 1
    click.echo(
        f"Overhead, medians of {len(pairs)} pairs: {added:+.1%}, or "
        f"{1000 * median(served.seconds - own.seconds for own, served in pairs):+.1f} ms on the "
        f"library's {1000 * median(own.seconds for own, _ in pairs):.0f} ms. "
        f"{sum(own.text == served.text for own, served in pairs)} pairs have the same text."
    )
    return added < MAX_OVERHEAD


def comparison(model: Model, bundle: Path, threads: int, tasks: list[Task]) -> Iterator[list[str]]:
    """A fresh server for each row. llama-server has a slot for each client."""
    vocabulary = Vocabulary.load(bundle)
    peer = partial(llama.Llama, prompts=PromptEncoder(bundle, vocabulary), vocabulary=vocabulary)
    yield ["server", "clients", "answers/s", "median ms", "slowest ms", "tokens/answer"]
    for clients in CLIENTS:
        yield [OURS, *_rate(running(bundle, threads), Served, clients, tasks)]
        yield [llama.NAME, *_rate(llama.serving(model, threads, clients), peer, clients, tasks)]


def _rate(
    server: AbstractContextManager[int],
    connect: Callable[[int], Contender],
    clients: int,
    tasks: list[Task],
) -> list[str]:
    with server as port, ThreadPoolExecutor(clients) as pool:
        contender = connect(port)
        warm_up(contender)
        start = perf_counter()
        replies = list(pool.map(contender.answer, tasks))
        rate = len(tasks) / (perf_counter() - start)
    waits = [1000 * reply.seconds for reply in replies]
    tokens = sum(reply.tokens for reply in replies) / len(replies)
    figures = (f"{rate:.2f}", f"{median(waits):.0f}", f"{max(waits):.0f}", f"{tokens:.1f}")
    return [str(clients), *figures]


def health(bundle: Path, threads: int) -> Iterator[list[str]]:
    yield ["/health during", "status", "which took ms", "median ms", "slowest ms"]
    with running(bundle, threads) as port:
        for name, request in strain.HEAVY.items():
            status, seconds, waits = strain.health_during(port, request)
            figures = (seconds, median(waits), max(waits))
            yield [name, str(status), *(f"{1000 * figure:.1f}" for figure in figures)]


def memory(requests: int) -> bool:
    """On the tiny bundle, where a leak of the server's is not lost beside the model."""
    with running(ROOT / "tests" / "fixtures" / "bundle-v1", 1) as port:
        resident = strain.soak(port, requests)
    growth = resident[-1] - resident[len(resident) // 2 - 1]
    click.echo(
        f"Resident MiB over {requests:,} requests of {strain.CLIENTS} clients: "
        f"{', '.join(f'{each:.1f}' for each in resident)}. Second half: {growth:+.1f}."
    )
    return growth <= MAX_GROWTH_MIB


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "name", default=DEFAULT_MODEL, help="Its name on the Hugging Face Hub.")
@click.option("--bundle", "ready", type=Path, help="That model in int8, to save exporting it.")
@click.option("--threads", type=click.IntRange(min=1), default=default_threads())
@click.option("--tasks", "count", type=click.IntRange(min=1), help="Take only the first so many.")
@click.option("--requests", type=click.IntRange(min=100), default=3000, help="For the memory.")
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(
    name: str, ready: Path | None, threads: int, count: int | None, requests: int, parts: list[str]
) -> None:
    model = Model(name)
    bundle = model.bundle(ready).path
    tasks = [task for workload in built_in_workloads().values() for task in workload][:count]
    click.echo(f"{name}, 8-bit weights, {len(tasks)} tasks, threads: {threads}, {processor()}")
    passed = "overhead" not in parts or overhead(bundle, threads, tasks)
    if "clients" in parts:
        click.echo(table(list(comparison(model, bundle, threads, tasks))))
    if "health" in parts:
        click.echo(table(list(health(bundle, threads))))
    passed &= "memory" not in parts or memory(requests)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
