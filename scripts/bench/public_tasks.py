"""Reads the public data sets of tool calls and voice intents, as records and as tasks."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import jsonschema

from edge_decode.tools.bench.tasks import Json, Task, is_right, make_intent_task, make_tool_task

T = TypeVar("T")


def read_records(file: Path) -> list[Json]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_single_tool_records(file: Path) -> list[Json]:
    return [record for record in read_records(file) if len(record["tools"]) == 1]


def read_tool_tasks(file: Path) -> list[Task]:
    return [
        make_tool_task(
            record["tools"][0]["function"], record["prompt"], record["answer"]["arguments"]
        )
        for record in read_single_tool_records(file)
    ]


def read_intent_tasks(file: Path) -> list[Task]:
    """Returns tasks that share one schema, with each intent's slots in order of frequency."""
    records = read_records(file)
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        seen[record["intent"]].update(record["slots"].keys())
    intents = {intent: [slot for slot, _ in seen[intent].most_common()] for intent in seen}
    return [
        make_intent_task(intents, record["text"], {"intent": record["intent"], **record["slots"]})
        for record in records
    ]


def sample_evenly(items: Sequence[T], count: int | None) -> list[T]:
    """Returns at most `count` items, evenly spaced, because the data sets are sorted by kind."""
    count = min(count or len(items), len(items))
    return [items[i * len(items) // count] for i in range(count)]


def is_valid(text: str, schema: Json) -> bool:
    try:
        jsonschema.validate(json.loads(text), schema, format_checker=jsonschema.FormatChecker())
    except (ValueError, jsonschema.ValidationError):
        return False
    return True


def is_right_call(name: str, arguments: object, record: Json) -> bool:
    answer = record["answer"]
    return name == answer["name"] and is_right(arguments, answer["arguments"])
