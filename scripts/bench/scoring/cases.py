"""The schemas and instances of each suite."""

import gzip
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

SUITES = {"maskbench": "maskbench.jsonl.gz", "official": "schema_test_suite.jsonl"}

_DRAFTS = {
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft6": "http://json-schema.org/draft-06/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


@dataclass(frozen=True)
class Case:
    id: str
    part: str
    """The heading under which it is counted."""
    schema: Any
    tests: list[dict[str, Any]]


def load_cases(data: Path, suite: str, sample: int | None) -> list[Case]:
    """A smaller sample lies within a larger one, so that their results can be combined."""
    path = data / SUITES[suite]
    if not path.is_file():
        raise click.UsageError(f"{path} is missing; name the folder that holds it")
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    if sample:
        rows = sorted(rows, key=lambda row: hashlib.sha256(row["id"].encode()).digest())[:sample]
    if suite == "official":
        return [_official_case(row) for row in rows]
    return [Case(row["id"], "all", row["schema"], row["tests"]) for row in rows]


def _official_case(row: dict[str, Any]) -> Case:
    draft, _, file = row["id"].partition("/")
    schema = row["schema"]
    if isinstance(schema, dict):
        schema = {"$schema": _DRAFTS[draft], **schema}
    # format.json expects formats to be ignored, and vocabulary.json needs remote meta-schemas.
    is_apart = file.startswith(("optional/", "vocabulary.json", "format.json"))
    part = f"{draft}, optional/, format and vocabulary" if is_apart else draft
    return Case(row["id"], part, schema, row["tests"])
