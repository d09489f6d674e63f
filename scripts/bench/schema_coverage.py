"""How many real schemas does each engine enforce exactly?

Scores MaskBench and the JSON Schema Test Suite, token by token through the masks, for edge-decode,
llguidance and xgrammar. Each peer is installed under build/peers on first use.

    python scripts/bench/schema_coverage.py DATA

Each schema's result is kept in build/coverage/ENGINE/SUITE.jsonl. A peer runs only the schemas that
it has no result for, edge-decode runs them all again, and the report combines what is kept.
"""

# Not named coverage.py: Numba imports `coverage`, and would find it from every script beside it.

import json
from pathlib import Path

import click
from huggingface_hub import snapshot_download
from scoring.cases import SUITES, Case, load_cases
from scoring.peers import OURS, PEERS, version_of
from scoring.report import print_report
from scoring.results import read_results, record_results
from scoring.supervisor import Supervisor
from tqdm import tqdm

from edge_automata.vocabulary import Vocabulary

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENGINES = (OURS, *PEERS)


def names_among(given: str, known: tuple[str, ...]) -> list[str]:
    names = given.split(",")
    if unknown := [name for name in names if name not in known]:
        raise click.UsageError(f"{unknown[0]!r} is none of {', '.join(known)}")
    return names


def run(engine: str, suite: str, cases: list[Case], timeout: float) -> None:
    version = version_of(engine)
    if engine != OURS:
        kept = read_results(engine, suite)
        cases = [case for case in cases if kept.get(case.id, {}).get("version") != version]
    if not cases:
        return
    folder = snapshot_download(TOKENIZER, allow_patterns=["*.json", "merges.txt"])
    vocabulary = Vocabulary.load(folder)
    with Supervisor(engine, folder, timeout) as supervisor, record_results(engine, suite) as record:
        for case in tqdm(cases, desc=f"{engine}, {suite}", disable=None):
            tests = [
                (test["valid"], vocabulary.encode(json.dumps(test["data"], ensure_ascii=False)))
                for test in case.tests
            ]
            record({"id": case.id, **supervisor.score(case.schema, tests), "version": version})


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--engines", default=",".join(ENGINES), show_default=True)
@click.option("--suites", default=",".join(SUITES), show_default=True)
@click.option("--sample", type=click.IntRange(1), help="This many of each suite, always the same.")
@click.option("--timeout", default=60.0, show_default=True, help="Seconds for one schema.")
@click.option("--report", is_flag=True, help="Run nothing; report the results that are kept.")
def main(
    data: Path, engines: str, suites: str, sample: int | None, timeout: float, report: bool
) -> None:
    chosen = names_among(engines, ENGINES)
    for suite in names_among(suites, tuple(SUITES)):
        cases = load_cases(data, suite, sample)
        for engine in [] if report else chosen:
            run(engine, suite, cases, timeout)
        print_report(suite, cases, {engine: read_results(engine, suite) for engine in chosen})


if __name__ == "__main__":
    main()
