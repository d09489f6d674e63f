"""The server under strain: one heavy request, or many clients of whom some leave or err."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from random import Random
from time import perf_counter, sleep

import click

from edge_decode.bench.tasks import Json
from serving.client import CHAT, call, chat, sent

CLIENTS = 32
_WIDE = {"properties": {f"k{n}": {"type": "integer", "maximum": n} for n in range(1000)}}
HEAVY = {
    "a long prompt": chat("The sea is wide. " * 200, max_tokens=1),
    "a long stream": chat("Hi", structured_outputs={"regex": "([a-z]+ ){100}"}, max_tokens=220)
    | {"stream": True, "seed": 1},
    "a grammar past the limit": chat("Hi", structured_outputs={"regex": "[ab]*a[ab]{24}"}),
    "a schema of 1,000 keys": chat("Hi", json_schema=_WIDE, max_tokens=8),
    "a prompt of 0.3 MB": chat("The sea is wide. " * 18_000),
    "a prompt of 1.9 MB": chat("The sea is wide. " * 110_000),
}

_SAMPLES = 10
_PROBE_SECONDS = 0.02


def health_during(port: int, request: Json) -> tuple[int, float, list[float]]:
    """The request's status and seconds, and those that each probe of /health took meanwhile."""
    waits: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        began, heavy = perf_counter(), pool.submit(call, port, CHAT, request)
        while not (waits and heavy.done()):
            start = perf_counter()
            call(port, "/health")
            waits.append(perf_counter() - start)
            sleep(_PROBE_SECONDS)
    return heavy.result()[0], perf_counter() - began, waits


def soak(port: int, requests: int) -> list[float]:
    """The server's resident MiB after each tenth of the requests."""
    resident = []
    with ThreadPoolExecutor(CLIENTS) as pool:
        for sample in range(_SAMPLES):
            numbers = range(sample, requests, _SAMPLES)
            list(pool.map(partial(_visit, port), numbers))
            metrics = dict(re.findall(r"^(\w+) (\S+)$", call(port, "/metrics")[1], re.MULTILINE))
            resident.append(float(metrics["process_resident_memory_bytes"]) / (1 << 20))
    return resident


def _visit(port: int, number: int) -> None:
    """Each has a grammar of its own, which only its own answer matches."""
    rng, pattern = Random(number), f"{number}:[a-z]{{8}}"
    request = chat(f"I am {number}", structured_outputs={"regex": pattern})
    kind = rng.choice(["whole", "whole", "stream", "leave", "err"])
    if kind == "leave":
        with closing(sent(port, CHAT, request | {"n": 16, "stream": rng.random() < 0.5})):
            sleep(rng.random() / 4)
        return
    extra: dict[str, Json] = {"stream": {"stream": True}, "err": {"top_p": 7}}
    status, body = call(port, CHAT, request | extra.get(kind, {}))
    text = "".join(map(json.loads, re.findall(r'"content":("[^"]*")', body)))
    if not (status == 400 if kind == "err" else re.fullmatch(pattern, text)):
        raise click.ClickException(f"request {number} got {status}: {body}")
