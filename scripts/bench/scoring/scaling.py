"""How edge-decode's costs grow with the output, the nesting and the catalog."""

import json
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random
from time import perf_counter

import numpy as np

from edge_automata import Choice, Grammar, JsonSchema, Vocabulary, compile_grammar
from edge_automata.specs import Spec
from scoring.racers import EdgeDecode
from scoring.timer import time_steps

_TOKENS = 20_000
_CATALOG_SIZES = (1_000, 100_000, 1_000_000)

_Workload = tuple[Spec, list[str]]


def catalog(size: int, vocabulary: Vocabulary) -> list[str]:
    """Names such as `river table 4821`, from the vocabulary's own words."""
    rng = Random(size)
    words = [text[1:].decode() for text in vocabulary.token_bytes if _is_word(text)]
    names: dict[str, None] = {}
    while len(names) < size:
        names[f"{rng.choice(words)} {rng.choice(words)} {rng.randrange(10_000)}"] = None
    return list(names)


def _is_word(token: bytes) -> bool:
    return len(token) > 4 and token.startswith(b" ") and token[1:].isalpha()


def _records(count: int) -> _Workload:
    fields = {"id": {"type": "integer"}, "name": {"type": "string", "maxLength": 40}}
    schema = {"type": "array", "items": {"type": "object", "properties": fields}}
    return JsonSchema(schema), [json.dumps([{"id": at, "name": "pump"} for at in range(count)])]


def _nest(depth: int) -> _Workload:
    schema = {"type": "object", "properties": {"size": {"type": "integer"}, "part": {"$ref": "#"}}}
    return JsonSchema(schema), ['{"size": 12, "part": ' * depth + "{}" + "}" * depth]


def print_growth(folder: str) -> None:
    vocabulary, racer = Vocabulary.load(folder), EdgeDecode(folder)

    def choice(size: int) -> _Workload:
        names = catalog(size, vocabulary)
        return Choice(names), names[:1_000]

    def microseconds(spec: Spec, texts: list[str]) -> float:
        grammar = compile_grammar(spec, vocabulary)
        instances = list(map(vocabulary.encode, texts))
        times: list[int] = []
        while len(times) < _TOKENS:
            for tokens in instances:
                steps = time_steps(racer.start(grammar), tokens)
                assert steps, "a valid text was refused"
                times += steps
        return float(np.mean(times)) / 1e3

    workloads: dict[str, tuple[Callable[[int], _Workload], int]] = {
        "Records in the output": (_records, 100),
        "Levels of nesting": (_nest, 50),
        "Entries in the catalog": (choice, 10_000),
    }
    print("\n| Mask and advance, mean | Size | µs | At 10 times the size | Ratio |")
    print("|---" * 5 + "|")
    for name, (make, size) in workloads.items():
        small, large = microseconds(*make(size)), microseconds(*make(10 * size))
        print(f"| {name} | {size:,} | {small:.1f} | {large:.1f} | {large / small:.2f} |")


def print_catalogs(folder: str) -> None:
    print("\n| Entries | Compile, s | Without `precompute`, s | Load, s | File, MB | Peak, MB |")
    print("|---" * 6 + "|")
    for size in _CATALOG_SIZES:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for a peak of its own
            print(fresh.submit(_catalog_row, size, folder).result())


def _catalog_row(size: int, folder: str) -> str:
    vocabulary = Vocabulary.load(folder)
    compile_grammar(Choice(catalog(size=100, vocabulary=vocabulary)), vocabulary)
    names = catalog(size, vocabulary)
    marks = [perf_counter()]
    compile_grammar(Choice(names), vocabulary, precompute=False)
    marks.append(perf_counter())
    grammar = compile_grammar(Choice(names), vocabulary)
    marks.append(perf_counter())
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "catalog.grammar")
        grammar.save(path)
        del grammar
        started = perf_counter()
        loaded = Grammar.load(path, vocabulary)
        load, stored = perf_counter() - started, path.stat().st_size / 1e6
        assert loaded.min_tokens and loaded.accepts(names[-1])
    lazy, full = np.diff(marks)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return f"| {size:,} | {full:.3f} | {lazy:.3f} | {load:.3f} | {stored:,.1f} | {peak:,.0f} |"
