"""The schema suites, and the workers that run each engine on them."""

import gzip
import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import click
from contenders.install import EDGE_DECODE, ROOT, install_environment
from contenders.worker import Worker, WorkerError

from edge_automata import Vocabulary

SUITES = {"maskbench": "maskbench.jsonl.gz", "official": "schema_test_suite.jsonl"}
PEERS = {
    # One pip call each. With PyTorch pinned first, pip takes a CPU build where it is offered one.
    "llguidance": (["numpy", "llguidance==1.9.1"],),
    "xgrammar": (["torch==2.13.0"], ["transformers==4.57.6", "xgrammar==0.2.8"]),
}

os.environ["TOKENIZERS_PARALLELISM"] = "false"  # the workers inherit it

SchemaResult = dict[str, Any]
"""What a worker returns for one schema. It always has `outcome` and `seconds`."""

_DRAFTS = {
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft6": "http://json-schema.org/draft-06/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


@dataclass(frozen=True)
class SchemaCase:
    id: str
    part: str
    """The heading under which the schema is reported."""
    schema: Any
    tests: list[dict[str, Any]]


def load_cases(data: Path, suite: str, sample: int | None) -> list[SchemaCase]:
    """Reads a suite. A smaller sample is a subset of a larger one, so results can be combined."""
    path = data / SUITES[suite]
    if not path.is_file():
        raise click.UsageError(f"{path} is missing; name the folder that holds it")
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    if sample:
        rows = sorted(rows, key=lambda row: hashlib.sha256(row["id"].encode()).digest())[:sample]
    if suite == "official":
        return [_parse_official_case(row) for row in rows]
    return [SchemaCase(row["id"], "all", row["schema"], row["tests"]) for row in rows]


def _parse_official_case(row: dict[str, Any]) -> SchemaCase:
    draft, _, file = row["id"].partition("/")
    schema = row["schema"]
    if isinstance(schema, dict):
        schema = {"$schema": _DRAFTS[draft], **schema}
    # format.json expects formats to be ignored, and vocabulary.json needs remote meta-schemas.
    is_apart = file.startswith(("optional/", "vocabulary.json", "format.json"))
    part = f"{draft}, optional/, format and vocabulary" if is_apart else draft
    return SchemaCase(row["id"], part, schema, row["tests"])


def get_version(engine: str) -> str:
    if engine != EDGE_DECODE:
        return PEERS[engine][-1][-1].partition("==")[2]
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


def make_worker(engine: str, module: str, tokenizer: str, timeout: float) -> Worker:
    """Installs the engine if it is a peer. `timeout` is in seconds for each schema."""
    python = install_environment(engine, *PEERS[engine]) if engine in PEERS else sys.executable
    return Worker(python, module, engine, tokenizer, timeout=timeout)


def run_schema(worker: Worker, **request: object) -> SchemaResult:
    """Sends one schema to a worker. A crash or a hang becomes the outcome of that schema alone."""
    worker.start()
    start = perf_counter()
    try:
        result = worker.ask(**request)
    except TimeoutError:
        result = {"outcome": "timeout"}
    except WorkerError as error:
        result = {"outcome": "crash", "reason": str(error)}
    return {**result, "seconds": round(perf_counter() - start, 3)}


def encode_instance(test: dict[str, Any], vocabulary: Vocabulary) -> list[int]:
    return vocabulary.encode(json.dumps(test["data"], ensure_ascii=False))
