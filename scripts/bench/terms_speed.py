"""How long terms take to bind to a stored grammar of twenty tools, and the first answer's masks.

python scripts/bench/terms_speed.py BUNDLE
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from string import ascii_lowercase

import click
import numpy as np

from edge_automata import Grammar, JsonSchema, Terms, Vocabulary, compile_grammar

TOOLS = 20
RUNS = 5
SAID = "tell Ada Byron that the meeting has moved"
ANSWER = {"name": "tool_3", "arguments": {"to": "Ada Byron", "text": "the meeting has moved"}}


def tool(number: int) -> dict[str, object]:
    fields = {
        "to": {"type": "string", "x-edge-list": "contacts"},
        "text": {"type": "string", "x-edge-extract": True},
        f"room_{number}": {"type": ["string", "null"], "x-edge-list": "rooms"},
        f"level_{number}": {"type": "integer", "minimum": 0, "maximum": 100 + number},
        f"mode_{number}": {"enum": ["on", "off", f"auto_{number}"]},
        "note": {"type": "string"},
    }
    arguments = {"type": "object", "properties": fields, "required": ["to"]}
    call = {"name": {"const": f"tool_{number}"}, "arguments": arguments}
    return {"type": "object", "properties": call, "required": list(call)}


def words(rng: Random, count: int) -> list[str]:
    return ["".join(rng.choices(ascii_lowercase, k=rng.randint(5, 9))) for _ in range(count)]


def request(
    rng: Random, contacts: int = 1, rooms: int = 1, said: int = 0, banned: int = 0
) -> Terms:
    """Never the same twice, so that no cache serves it."""
    names = [" ".join(words(rng, 2)).title() for _ in range(contacts - 1)]
    lists = {"contacts": ["Ada Byron", *names], "rooms": words(rng, rooms)}
    return Terms(lists, ban=words(rng, banned), source=[SAID, " ".join(words(rng, said))])


CASES: dict[str, Callable[[Random], Terms]] = {
    "1,000 values": lambda rng: request(rng, contacts=1_000),
    "1,000 values and an empty list": lambda rng: request(rng, contacts=1_000, rooms=0),
    "a source of 1,000 words": lambda rng: request(rng, said=1_000),
    "10 banned words": lambda rng: request(rng, banned=10),
    "300 banned words": lambda rng: request(rng, banned=300),
}


def timed(grammar: Grammar, terms: Terms, vocabulary: Vocabulary) -> tuple[float, float]:
    """Milliseconds to bind, and for the masks of one answer."""
    tokens = vocabulary.encode(json.dumps(ANSWER))
    mask = np.empty(-(-len(vocabulary) // 32), np.int32)
    start = time.perf_counter()
    matcher = grammar.matcher(terms)
    bound = time.perf_counter()
    for token in tokens:
        matcher.fill_mask(mask)
        if not matcher.advance(token):
            raise click.ClickException("a valid answer was refused")
    return 1e3 * (bound - start), 1e3 * (time.perf_counter() - bound)


@click.command(help=__doc__)
@click.argument("bundle", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(bundle: Path) -> None:
    vocabulary = Vocabulary.load(bundle)
    spec = JsonSchema({"anyOf": [tool(number) for number in range(TOOLS)]})
    rng = Random(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tools.grammar")
        compile_grammar(spec, vocabulary).save(path)
        timed(Grammar.load(path, vocabulary), request(rng), vocabulary)  # loads the kernels
        print(f"| Terms | Bind, ms (median of {RUNS}) | Masks of one answer, ms |\n|---|---|---|")
        for name, make in CASES.items():
            runs = [
                timed(Grammar.load(path, vocabulary), make(rng), vocabulary) for _ in range(RUNS)
            ]
            bind, masks = map(statistics.median, zip(*runs, strict=True))
            print(f"| {name} | {bind:.0f} | {masks:.1f} |", flush=True)


if __name__ == "__main__":
    main()
