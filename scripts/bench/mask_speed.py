"""Times masks and compiles against llguidance and xgrammar.

Times a sample of MaskBench on each engine, schema by schema, and then how edge-decode's costs grow
with the output, the nesting and the catalog. Each peer is installed under build/peers on first use.

    python scripts/bench/mask_speed.py DATA
"""

import json
import resource
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from time import perf_counter
from typing import Any

import click
import numpy as np
from contenders.install import EDGE_DECODE, ROOT
from contenders.worker import Worker
from schemas.suites import (
    PEERS,
    SchemaCase,
    SchemaResult,
    encode_instance,
    get_version,
    load_cases,
    make_worker,
    run_schema,
)
from schemas.timing_worker import FastEdgeDecode, time_steps
from tqdm import tqdm

from edge_automata import Choice, Grammar, JsonSchema, Vocabulary, compile_grammar
from edge_automata.runtime import Spec
from edge_decode.tools.bench.harness import format_table, interleave

PARTS = ("peers", "growth", "catalogs")

_LAZY = f"{EDGE_DECODE} without precompute"
_CONTENDERS = {
    EDGE_DECODE: (EDGE_DECODE, True),
    _LAZY: (EDGE_DECODE, False),
    "llguidance": ("llguidance", False),
    "xgrammar": ("xgrammar", True),
}
"""Each one's engine and `precompute`. Each has its own process, so that they share no cache."""

_MIN_TOKENS = 20_000
_CATALOG_SIZES = (1_000, 100_000, 1_000_000)

_Workload = tuple[Spec, list[str]]


def time_schemas(
    cases: list[SchemaCase], folder: str, timeout: float
) -> list[dict[str, SchemaResult]]:
    """Returns each schema's results by contender."""
    vocabulary = Vocabulary.load(folder)

    def run(worker: Worker, precompute: bool, case: SchemaCase) -> SchemaResult:
        instances = [encode_instance(test, vocabulary) for test in case.tests if test["valid"]]
        return run_schema(worker, schema=case.schema, precompute=precompute, instances=instances)

    with ExitStack() as stack:
        runs = {}
        for name, (engine, precompute) in _CONTENDERS.items():
            worker = make_worker(engine, "schemas.timing_worker", folder, timeout)
            runs[name] = partial(run, stack.enter_context(worker), precompute)
        return list(interleave(runs, tqdm(cases, disable=None), pause=0))


def print_comparison(results: list[dict[str, SchemaResult]]) -> None:
    """Compares the engines on the schemas and instances that all of them accept."""
    shared = [each for each in results if all(it["outcome"] == "timed" for it in each.values())]
    steps = _collect_steps(shared)
    tokens = len(steps[EDGE_DECODE])
    print(f"All engines accept {len(shared)} of {len(results)} schemas, with {tokens:,} tokens")
    for engine in (EDGE_DECODE, *PEERS):
        outcomes = [each[engine]["outcome"] for each in results]
        failed, late = outcomes.count("crash"), outcomes.count("timeout")
        print(f"{engine} {get_version(engine)}: {failed} refused, {late} timed out")

    rows = [["Measure", EDGE_DECODE, *PEERS, "Times as fast as the faster peer"]]
    for own, label in ((EDGE_DECODE, "Mask and advance"), (_LAZY, "Without `precompute`")):
        times = [np.array(steps[name]) / 1e3 for name in (own, *PEERS)]
        rows.append(_format_row(f"{label}, mean, µs", [each.mean() for each in times]))
        for share in (50, 99):
            figures = [np.percentile(each, share) for each in times]
            rows.append(_format_row(f"{label}, p{share}, µs", figures))
    for label, key, names in (
        ("Full compile", "compile", (EDGE_DECODE, None, "xgrammar")),
        ("First mask", "first_mask", (_LAZY, *PEERS)),
    ):
        for share in (50, 90):
            milliseconds = [
                np.percentile([each[name][key] / 1e6 for each in shared], share) if name else None
                for name in names
            ]
            rows.append(_format_row(f"{label}, p{share}, ms", milliseconds))
    print(f"\n{format_table(rows)}")


def _collect_steps(results: list[dict[str, SchemaResult]]) -> dict[str, list[int]]:
    """Returns each contender's nanoseconds for each token of the instances that all accept."""
    steps: dict[str, list[int]] = {name: [] for name in _CONTENDERS}
    for result in results:
        for instance in zip(*(result[name]["steps"] for name in steps), strict=True):
            if None not in instance:
                for name, times in zip(steps, instance, strict=True):
                    steps[name] += times
    return steps


def _format_row(label: str, figures: Sequence[Any]) -> list[str]:
    """Formats edge-decode's figure, the peers' figures or None, and the ratio."""
    own, *peers = (figure for figure in figures if figure is not None)
    cells = ["" if figure is None else f"{figure:,.1f}" for figure in figures]
    return [label, *cells, f"{min(peers) / own:.2f}"]


def make_catalog(size: int, vocabulary: Vocabulary) -> list[str]:
    """Returns distinct names such as `river table 4821`, from the vocabulary's own words."""
    rng = Random(size)
    words = [text[1:].decode() for text in vocabulary.token_bytes if _is_word(text)]
    names: dict[str, None] = {}
    while len(names) < size:
        names[f"{rng.choice(words)} {rng.choice(words)} {rng.randrange(10_000)}"] = None
    return list(names)


def _is_word(token: bytes) -> bool:
    return len(token) > 4 and token.startswith(b" ") and token[1:].isalpha()


def _make_records(count: int) -> _Workload:
    fields = {"id": {"type": "integer"}, "name": {"type": "string", "maxLength": 40}}
    schema = {"type": "array", "items": {"type": "object", "properties": fields}}
    return JsonSchema(schema), [json.dumps([{"id": at, "name": "pump"} for at in range(count)])]


def _make_nested(depth: int) -> _Workload:
    schema = {"type": "object", "properties": {"size": {"type": "integer"}, "part": {"$ref": "#"}}}
    return JsonSchema(schema), ['{"size": 12, "part": ' * depth + "{}" + "}" * depth]


def print_growth(folder: str) -> None:
    vocabulary, engine = Vocabulary.load(folder), FastEdgeDecode(folder)

    def make_choice(size: int) -> _Workload:
        names = make_catalog(size, vocabulary)
        return Choice(names), names[:1_000]

    def time_mean_step(spec: Spec, texts: list[str]) -> float:
        grammar = compile_grammar(spec, vocabulary)
        instances = list(map(vocabulary.encode, texts))
        times: list[int] = []
        while len(times) < _MIN_TOKENS:
            for tokens in instances:
                steps = time_steps(engine.start(grammar), tokens)
                assert steps, "a valid text was refused"
                times += steps
        return float(np.mean(times)) / 1e3

    workloads: dict[str, tuple[Callable[[int], _Workload], int]] = {
        "Records in the output": (_make_records, 100),
        "Levels of nesting": (_make_nested, 50),
        "Entries in the catalog": (make_choice, 10_000),
    }
    rows = [["Mask and advance, mean", "Size", "µs", "At 10 times the size", "Ratio"]]
    for name, (make, size) in workloads.items():
        small, large = time_mean_step(*make(size)), time_mean_step(*make(10 * size))
        rows.append([name, f"{size:,}", f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}"])
    print(f"\n{format_table(rows)}")


def print_catalogs(folder: str) -> None:
    rows = [["Entries", "Compile, s", "Without `precompute`, s", "Load, s", "File, MB", "Peak, MB"]]
    for size in _CATALOG_SIZES:
        # A new process for each size, so that the peak memory is that size's alone.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows.append(process.submit(_measure_catalog, size, folder).result())
    print(f"\n{format_table(rows)}")


def _measure_catalog(size: int, folder: str) -> list[str]:
    vocabulary = Vocabulary.load(folder)
    compile_grammar(Choice(make_catalog(size=100, vocabulary=vocabulary)), vocabulary)
    names = make_catalog(size, vocabulary)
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
    times = [f"{seconds:.3f}" for seconds in (full, lazy, load)]
    return [f"{size:,}", *times, f"{stored:,.1f}", f"{peak:,.0f}"]


def find_tokenizer(family: str) -> str:
    sys.path.append(str(ROOT))
    from tests.families import family_folder

    return str(family_folder(family))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--vocabulary",
    type=click.Choice(["smollm2", "qwen"]),
    default="smollm2",
    show_default=True,
    help="The tokenizer: smollm2 has 49,152 tokens, and qwen 151,665.",
)
@click.option("--sample", type=click.IntRange(1), default=100, show_default=True)
@click.option("--timeout", default=5.0, show_default=True, help="Seconds for one schema.")
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run just this part.")
def main(data: Path, vocabulary: str, sample: int, timeout: float, only: tuple[str, ...]) -> None:
    folder, parts = find_tokenizer(vocabulary), only or PARTS
    if "peers" in parts:
        print_comparison(time_schemas(load_cases(data, "maskbench", sample), folder, timeout))
    if "growth" in parts:
        print_growth(folder)
    if "catalogs" in parts:
        print_catalogs(folder)


if __name__ == "__main__":
    main()
