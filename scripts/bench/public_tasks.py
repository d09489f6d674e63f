"""The public sets of tool calls and voice intents, as records and as tasks."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import jsonschema

from edge_decode.bench.tasks import Json, Task, intent_task, is_right, tool_task

T = TypeVar("T")


def read_records(file: Path) -> list[Json]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def single_tool_records(file: Path) -> list[Json]:
    return [record for record in read_records(file) if len(record["tools"]) == 1]


def tool_tasks(file: Path) -> list[Task]:
    return [
        tool_task(record["tools"][0]["function"], record["prompt"], record["answer"]["arguments"])
        for record in single_tool_records(file)
    ]


def intent_tasks(file: Path) -> list[Task]:
    """One schema for all: each intent with the slots that the set gives it, commonest first."""
    records = read_records(file)
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        seen[record["intent"]].update(record["slots"].keys())
    intents = {intent: [slot for slot, _ in seen[intent].most_common()] for intent in seen}
    return [
        intent_task(intents, record["text"], {"intent": record["intent"], **record["slots"]})
        for record in records
    ]


def spread(items: Sequence[T], count: int | None) -> list[T]:
    """At most `count` of them, evenly spaced: the sets are sorted by kind."""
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
