"""The results as Markdown tables."""

from collections import Counter

from scoring.cases import Case
from scoring.results import Result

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


def print_report(suite: str, cases: list[Case], results: dict[str, dict[str, Result]]) -> None:
    for part in sorted({case.part for case in cases}):
        ids = [case.id for case in cases if case.part == part]
        print(f"\n{suite}, {part}: {len(ids):,} schemas\n")
        print(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
        for engine, kept in results.items():
            if found := [kept[name] for name in ids if name in kept]:
                print(f"| {' | '.join(_row(engine, found))} |")


def _row(engine: str, results: list[Result]) -> list[str]:
    outcomes = Counter(result["outcome"] for result in results)
    versions = " and ".join(sorted({result["version"] for result in results}))
    counts = [len(results), outcomes["pass"], len(results) - outcomes["pass"], outcomes["refused"]]
    return [
        f"{engine} {versions}",
        *(f"{count:,}" for count in counts),
        _misjudged(results, "valid_refused"),
        _misjudged(results, "invalid_accepted"),
        f"{outcomes['timeout']:,}",
        f"{outcomes['crash']:,}",
    ]


def _misjudged(results: list[Result], kind: str) -> str:
    counts = [len(result[kind]) for result in results if result.get(kind)]
    return f"{len(counts):,} ({sum(counts):,})"
