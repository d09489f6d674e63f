"""Measures how many real schemas each engine enforces exactly.

Scores MaskBench and the JSON Schema Test Suite, token by token through the masks, for edge-decode,
llguidance and xgrammar. Each peer is installed under build/peers on first use.

    python scripts/bench/schema_coverage.py DATA

Each schema's result is stored in build/coverage/ENGINE/SUITE.jsonl. A peer runs only the schemas
that it has no result for, edge-decode runs them all again, and the report combines the results.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from contenders.install import EDGE_DECODE, ROOT
from huggingface_hub import snapshot_download
from schemas.suites import (
    PEERS,
    SUITES,
    SchemaCase,
    SchemaResult,
    encode_instance,
    get_version,
    load_cases,
    make_worker,
    run_schema,
)
from tqdm import tqdm

from edge_automata import Vocabulary
from edge_decode.tools.bench.harness import format_table

# This file is not named coverage.py, because Numba imports `coverage` and would find it instead.
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENGINES = (EDGE_DECODE, *PEERS)
_COLUMNS = (
    "Engine",
    "Schemas",
    "Pass",
    "Fail",
    "Refused",
    "Valid refused: schemas (instances)",
    "Invalid accepted: schemas (instances)",
    "Timed out",
    "Crashed",
)


def read_results(engine: str, suite: str) -> dict[str, SchemaResult]:
    """Returns the latest stored result of each schema, by its id.

    A result has `id`, `outcome`, `version` and `seconds`. It has a `reason` if the schema did not
    compile. `valid_refused` and `invalid_accepted` list the indices of misjudged instances.
    """
    path = _get_results_path(engine, suite)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {result["id"]: result for result in map(json.loads, lines)}


@contextmanager
def record_results(engine: str, suite: str) -> Iterator[Callable[[SchemaResult], None]]:
    """Yields a function that stores a result at once, so that an interrupted run loses nothing."""
    path = _get_results_path(engine, suite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        yield lambda result: print(json.dumps(result), file=file, flush=True)


def _get_results_path(engine: str, suite: str) -> Path:
    return ROOT / "build" / "coverage" / engine / f"{suite}.jsonl"


def print_report(
    suite: str, cases: list[SchemaCase], results: dict[str, dict[str, SchemaResult]]
) -> None:
    for part in sorted({case.part for case in cases}):
        ids = [case.id for case in cases if case.part == part]
        print(f"\n{suite}, {part}: {len(ids):,} schemas\n")
        rows = [
            _format_row(engine, found)
            for engine, kept in results.items()
            if (found := [kept[name] for name in ids if name in kept])
        ]
        print(format_table([_COLUMNS, *rows]))


def _format_row(engine: str, results: list[SchemaResult]) -> list[str]:
    outcomes = Counter(result["outcome"] for result in results)
    versions = " and ".join(sorted({result["version"] for result in results}))
    counts = [len(results), outcomes["pass"], len(results) - outcomes["pass"], outcomes["refused"]]
    return [
        f"{engine} {versions}",
        *(f"{count:,}" for count in counts),
        _count_misjudged(results, "valid_refused"),
        _count_misjudged(results, "invalid_accepted"),
        f"{outcomes['timeout']:,}",
        f"{outcomes['crash']:,}",
    ]


def _count_misjudged(results: list[SchemaResult], kind: str) -> str:
    counts = [len(result[kind]) for result in results if result.get(kind)]
    return f"{len(counts):,} ({sum(counts):,})"


def parse_names(given: str, known: tuple[str, ...]) -> list[str]:
    names = given.split(",")
    if unknown := [name for name in names if name not in known]:
        raise click.UsageError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return names


def run(engine: str, suite: str, cases: list[SchemaCase], timeout: float) -> None:
    version = get_version(engine)
    if engine != EDGE_DECODE:
        kept = read_results(engine, suite)
        cases = [case for case in cases if kept.get(case.id, {}).get("version") != version]
    if not cases:
        return
    folder = snapshot_download(TOKENIZER, allow_patterns=["*.json", "merges.txt"])
    vocabulary = Vocabulary.load(folder)
    worker = make_worker(engine, "schemas.coverage_worker", folder, timeout)
    with worker, record_results(engine, suite) as record:
        for case in tqdm(cases, desc=f"{engine}, {suite}", disable=None):
            tests = [(test["valid"], encode_instance(test, vocabulary)) for test in case.tests]
            result = run_schema(worker, schema=case.schema, tests=tests)
            record({"id": case.id, **result, "version": version})


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--engines", default=",".join(ENGINES), show_default=True)
@click.option("--suites", default=",".join(SUITES), show_default=True)
@click.option("--sample", type=click.IntRange(1), help="Run a fixed sample of each suite.")
@click.option("--timeout", default=60.0, show_default=True, help="Seconds for one schema.")
@click.option("--report", is_flag=True, help="Run nothing; report the stored results.")
def main(
    data: Path, engines: str, suites: str, sample: int | None, timeout: float, report: bool
) -> None:
    chosen = parse_names(engines, ENGINES)
    for suite in parse_names(suites, tuple(SUITES)):
        cases = load_cases(data, suite, sample)
        for engine in [] if report else chosen:
            run(engine, suite, cases, timeout)
        print_report(suite, cases, {engine: read_results(engine, suite) for engine in chosen})


if __name__ == "__main__":
    main()
