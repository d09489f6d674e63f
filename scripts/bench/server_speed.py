"""Measures the server's overhead over the library.

It also times /health under load, and checks that memory stays flat. It fails if the server adds 5%
or more, or memory grows. Run it on idle cores.

    python scripts/bench/server_speed.py [--bundle BUNDLE]
"""

import json
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from time import perf_counter, sleep

import click
from contenders.edge_server import (
    CHAT_ROUTE,
    ServerContender,
    call,
    make_chat_request,
    run_server,
    send,
)
from contenders.install import DEFAULT_MODEL, ROOT, HubModel

from edge_decode import Engine
from edge_decode.tools.bench.device import describe_processor
from edge_decode.tools.bench.harness import (
    Contender,
    EngineContender,
    format_table,
    interleave,
    warm_up,
)
from edge_decode.tools.bench.tasks import Json, Task
from edge_decode.tools.bench.workloads import build_workloads
from edge_devices import get_default_threads

MAX_OVERHEAD = 0.05
MAX_GROWTH_MIB = 8.0
"""The limit for the second half of the soak test. The first half fills the caches."""
PARTS = ("overhead", "health", "memory")
SOAK_CLIENTS = 32
_WIDE_SCHEMA = {"properties": {f"k{n}": {"type": "integer", "maximum": n} for n in range(1000)}}
HEAVY_REQUESTS = {
    "a long prompt": make_chat_request("The sea is wide. " * 200, max_tokens=1),
    "a long stream": make_chat_request(
        "Hi", structured_outputs={"regex": "([a-z]+ ){100}"}, max_tokens=220
    )
    | {"stream": True, "seed": 1, "on_length": "steer"},
    "a grammar past the limit": make_chat_request(
        "Hi", structured_outputs={"regex": "[ab]*a[ab]{24}"}
    ),
    "a schema of 1,000 keys": make_chat_request(
        "Hi", json_schema=_WIDE_SCHEMA, max_tokens=8, on_length="steer"
    ),
    "a prompt of 0.3 MB": make_chat_request("The sea is wide. " * 18_000),
    "a prompt of 1.9 MB": make_chat_request("The sea is wide. " * 110_000),
}

_SAMPLES = 10
_PROBE_SECONDS = 0.02


def probe_health(port: int, request: Json) -> tuple[int, float, list[float]]:
    """Polls /health during a request. Returns the request's status and seconds, and each poll's."""
    waits: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        began, heavy = perf_counter(), pool.submit(call, port, CHAT_ROUTE, request)
        while not (waits and heavy.done()):
            start = perf_counter()
            call(port, "/health")
            waits.append(perf_counter() - start)
            sleep(_PROBE_SECONDS)
    return heavy.result()[0], perf_counter() - began, waits


def run_soak(port: int, requests: int) -> list[float]:
    """Sends requests from many clients, and returns the server's resident MiB after each tenth."""
    resident = []
    with ThreadPoolExecutor(SOAK_CLIENTS) as pool:
        for sample in range(_SAMPLES):
            numbers = range(sample, requests, _SAMPLES)
            list(pool.map(partial(_send_soak_request, port), numbers))
            metrics = dict(re.findall(r"^(\w+) (\S+)$", call(port, "/metrics")[1], re.MULTILINE))
            resident.append(float(metrics["process_resident_memory_bytes"]) / (1 << 20))
    return resident


def _send_soak_request(port: int, number: int) -> None:
    """Sends a request with a unique grammar, which may stream, disconnect early or be invalid."""
    rng, pattern = Random(number), f"{number}:[a-z]{{8}}"
    request = make_chat_request(f"I am {number}", structured_outputs={"regex": pattern})
    kind = rng.choice(["whole", "whole", "stream", "leave", "err"])
    if kind == "leave":
        with closing(send(port, CHAT_ROUTE, request | {"n": 16, "stream": rng.random() < 0.5})):
            sleep(rng.random() / 4)
        return
    extra: dict[str, Json] = {"stream": {"stream": True}, "err": {"top_p": 7}}
    status, body = call(port, CHAT_ROUTE, request | extra.get(kind, {}))
    text = "".join(map(json.loads, re.findall(r'"content":("[^"]*")', body)))
    if not (status == 400 if kind == "err" else re.fullmatch(pattern, text)):
        raise click.ClickException(f"request {number} got {status}: {body}")


def check_overhead(bundle: Path, threads: int, tasks: list[Task]) -> bool:
    """Times the library and the server in turns. Returns whether the overhead is in the limit."""
    with run_server(bundle, threads) as port:
        sides: dict[str, Contender] = {
            "library": EngineContender(Engine.load(bundle, "cpu", threads)),
            "server": ServerContender(port),
        }
        for side in sides.values():
            warm_up(side)
        rounds = interleave({name: side.answer for name, side in sides.items()}, tasks * 2)
        pairs = [(answers["library"], answers["server"]) for answers in rounds]
    added = median(served.seconds / own.seconds for own, served in pairs) - 1
    click.echo(
        f"Overhead, medians of {len(pairs)} pairs: {added:+.1%}, or "
        f"{1000 * median(served.seconds - own.seconds for own, served in pairs):+.1f} ms on the "
        f"library's {1000 * median(own.seconds for own, _ in pairs):.0f} ms. "
        f"{sum(own.text == served.text for own, served in pairs)} pairs have the same text."
    )
    return added < MAX_OVERHEAD


def measure_health(bundle: Path, threads: int) -> Iterator[list[str]]:
    yield ["/health during", "status", "request ms", "median ms", "slowest ms"]
    with run_server(bundle, threads) as port:
        for name, request in HEAVY_REQUESTS.items():
            status, seconds, waits = probe_health(port, request)
            figures = (seconds, median(waits), max(waits))
            yield [name, str(status), *(f"{1000 * figure:.1f}" for figure in figures)]


def check_memory(requests: int) -> bool:
    """Returns whether memory stays flat, with a model so small that a leak shows."""
    with run_server(ROOT / "tests" / "fixtures" / "bundle-v1", 1) as port:
        resident = run_soak(port, requests)
    growth = resident[-1] - resident[len(resident) // 2 - 1]
    click.echo(
        f"Resident MiB over {requests:,} requests of {SOAK_CLIENTS} clients: "
        f"{', '.join(f'{each:.1f}' for each in resident)}. Second half: {growth:+.1f}."
    )
    return growth <= MAX_GROWTH_MIB


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "name", default=DEFAULT_MODEL, help="Its name on the Hugging Face Hub.")
@click.option("--bundle", "ready", type=Path, help="That model in int8, to save exporting it.")
@click.option("--threads", type=click.IntRange(min=1), default=get_default_threads())
@click.option("--tasks", "count", type=click.IntRange(min=1), help="Run only the first N tasks.")
@click.option("--requests", type=click.IntRange(min=100), default=3000, help="For the memory test.")
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(
    name: str, ready: Path | None, threads: int, count: int | None, requests: int, parts: list[str]
) -> None:
    model = HubModel(name)
    bundle = model.open_bundle(ready).path
    tasks = [task for workload in build_workloads().values() for task in workload][:count]
    click.echo(
        f"{name}, 8-bit weights, {len(tasks)} tasks, threads: {threads}, {describe_processor()}"
    )
    passed = "overhead" not in parts or check_overhead(bundle, threads, tasks)
    if "health" in parts:
        click.echo(format_table(list(measure_health(bundle, threads))))
    passed &= "memory" not in parts or check_memory(requests)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
