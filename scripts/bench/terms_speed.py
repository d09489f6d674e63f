"""Times the binding of terms to a stored grammar of twenty tools, and the masks of one answer.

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
from edge_decode.tools.bench.harness import format_table

TOOLS = 20
RUNS = 5
UTTERANCE = "tell Ada Byron that the meeting has moved"
ANSWER = {"name": "tool_3", "arguments": {"to": "Ada Byron", "text": "the meeting has moved"}}


def make_tool(number: int) -> dict[str, object]:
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


def make_words(rng: Random, count: int) -> list[str]:
    return ["".join(rng.choices(ascii_lowercase, k=rng.randint(5, 9))) for _ in range(count)]


def make_terms(
    rng: Random, contacts: int = 1, rooms: int = 1, source_words: int = 0, banned: int = 0
) -> Terms:
    """Returns terms that differ on every call, so that no cache has them."""
    names = [" ".join(make_words(rng, 2)).title() for _ in range(contacts - 1)]
    lists = {"contacts": ["Ada Byron", *names], "rooms": make_words(rng, rooms)}
    return Terms(
        lists,
        ban=make_words(rng, banned),
        source=[UTTERANCE, " ".join(make_words(rng, source_words))],
    )


CASES: dict[str, Callable[[Random], Terms]] = {
    "1,000 values": lambda rng: make_terms(rng, contacts=1_000),
    "1,000 values and an empty list": lambda rng: make_terms(rng, contacts=1_000, rooms=0),
    "a source of 1,000 words": lambda rng: make_terms(rng, source_words=1_000),
    "10 banned words": lambda rng: make_terms(rng, banned=10),
    "300 banned words": lambda rng: make_terms(rng, banned=300),
}


def time_terms(grammar: Grammar, terms: Terms, vocabulary: Vocabulary) -> tuple[float, float]:
    """Returns the milliseconds to bind the terms, and to compute the masks of one answer."""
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
    spec = JsonSchema({"anyOf": [make_tool(number) for number in range(TOOLS)]})
    rng = Random(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tools.grammar")
        compile_grammar(spec, vocabulary).save(path)
        time_terms(Grammar.load(path, vocabulary), make_terms(rng), vocabulary)  # loads the kernels
        rows = [["Terms", f"Bind, ms (median of {RUNS})", "Masks of one answer, ms"]]
        for name, make in CASES.items():
            runs = [
                time_terms(Grammar.load(path, vocabulary), make(rng), vocabulary)
                for _ in range(RUNS)
            ]
            bind, masks = map(statistics.median, zip(*runs, strict=True))
            rows.append([name, f"{bind:.0f}", f"{masks:.1f}"])
    print(format_table(rows))


if __name__ == "__main__":
    main()
