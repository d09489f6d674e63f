"""One result a line, for each engine and suite. A later line replaces an earlier one."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peers.install import ROOT

Result = dict[str, Any]
"""`id`, `outcome`, `version` and `seconds`; a `reason` where the schema did not compile; and
`valid_refused` and `invalid_accepted`, the indices of the instances that were misjudged."""


def read_results(engine: str, suite: str) -> dict[str, Result]:
    path = _path(engine, suite)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {result["id"]: result for result in map(json.loads, lines)}


@contextmanager
def record_results(engine: str, suite: str) -> Iterator[Callable[[Result], None]]:
    """Writes each result at once, so that an interrupted run loses nothing."""
    path = _path(engine, suite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        yield lambda result: print(json.dumps(result), file=file, flush=True)


def _path(engine: str, suite: str) -> Path:
    return ROOT / "build" / "coverage" / engine / f"{suite}.jsonl"
