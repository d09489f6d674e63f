"""Checks that memory stays flat over many requests, each with its own grammar and prompt.

python scripts/bench/memory_soak.py tests/fixtures/bundle-v1 [--requests 10000]
"""

import json
import mmap
import sys
from pathlib import Path
from random import Random
from string import ascii_lowercase

import click

from edge_automata import Choice, Gbnf, JsonSchema, Regex
from edge_decode import Engine, Sampling
from edge_decode.request import GrammarLike

SAMPLES = 10
MAX_GROWTH_MIB = 8.0
"""The limit for the second half of the run. The first half fills the caches."""


def read_resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / (1 << 20)


def send_request(engine: Engine, number: int) -> None:
    rng = Random(number)
    a, b, c, d = ("".join(rng.choices(ascii_lowercase, k=rng.randint(3, 8))) for _ in range(4))
    fields = {a: {"type": "string", "maxLength": 1 + number % 40}, b: {"enum": [c, d, number]}}
    listed = JsonSchema({"type": "string", "x-edge-list": "names"})
    grammars: list[GrammarLike] = [
        JsonSchema({"type": "object", "properties": fields, "required": list(fields)}),
        JsonSchema({"type": "array", "items": {"type": "integer", "maximum": number}}),
        Regex(f"{a}[0-9]{{1,{2 + number % 50}}}({b}|{c})*"),
        Gbnf(f'root ::= "{a}" | "(" root "{b}" ")"'),
        Choice([a, b, c]),
        listed,
    ]
    grammar = rng.choice(grammars)
    engine.generate(
        f"{a} {b} {number}",
        grammar,
        max_tokens=48,
        sampling=Sampling(temperature=1.0, seed=number),
        describe=False,
        on_length="steer",
        system=f"{d} " * 8,
        lists={"names": [a, b, c]} if grammar is listed else None,
    )


@click.command(help=__doc__)
@click.argument("bundle", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--requests", type=click.IntRange(SAMPLES), default=10_000, show_default=True)
def main(bundle: Path, requests: int) -> None:
    engine = Engine.load(bundle, "cpu", threads=1)
    resident = []
    for sample in range(SAMPLES):
        start, stop = (requests * n // SAMPLES for n in (sample, sample + 1))
        for number in range(start, stop):
            send_request(engine, number)
        resident.append(read_resident_mib())
        print(json.dumps({"requests": stop, "resident_mib": round(resident[-1], 1)}), flush=True)
    growth = resident[-1] - resident[SAMPLES // 2 - 1]
    print(json.dumps({"growth_in_second_half_mib": round(growth, 1)}))
    sys.exit(growth > MAX_GROWTH_MIB)


if __name__ == "__main__":
    main()
