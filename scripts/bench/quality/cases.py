"""The public tasks in one format, split into a tuning part and a held-out part."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

from public_tasks import read_intent_tasks, read_records

from edge_decode.tools.bench.tasks import Json, Task, close_schema, make_object_schema

Kind = Literal["calls", "intents"]

_TUNING_ONE_IN = 3


@dataclass(frozen=True)
class AccuracyCase:
    id: str
    task: Task
    """The task, with a system prompt as a user would write it and the schema of a whole answer."""
    tools: tuple[Json, ...] = ()
    example_answer: Json | None = None
    """The right answer, where there is only one, for use as a worked example."""

    @property
    def kind(self) -> Kind:
        return "calls" if self.tools else "intents"

    @property
    def selector(self) -> str:
        """The key that says which tool or intent an answer is for."""
        return "name" if self.tools else "intent"

    @property
    def branches(self) -> dict[str, Json]:
        """The schema of an answer, for each tool or intent."""
        branches = self.task.schema["anyOf"]
        return {branch["properties"][self.selector]["const"]: branch for branch in branches}

    @property
    def digest(self) -> int:
        return int.from_bytes(sha256(self.id.encode()).digest(), "big")

    @property
    def is_held_out(self) -> bool:
        return self.digest % _TUNING_ONE_IN != 0


def read_cases(folder: Path) -> list[AccuracyCase]:
    """Returns the cases sorted by digest, so that the first n of any part are a random sample."""
    cases = [
        *_read_calls(folder / "tool_calls.jsonl"),
        *_read_intents(folder / "voice_intents.jsonl"),
    ]
    return sorted(cases, key=lambda case: case.digest)


def _read_calls(file: Path) -> Iterator[AccuracyCase]:
    for record in read_records(file):
        tools = tuple(tool["function"] for tool in record["tools"])
        listing = "\n".join(map(json.dumps, tools))
        system = (
            f"You have these tools:\n{listing}\nCall the tool that does what the user asks. Answer "
            'with JSON alone, with the keys "name" and "arguments".'
        )
        calls = [
            make_object_schema(name={"const": t["name"]}, arguments=t["parameters"]) for t in tools
        ]
        expected = {key: [right] for key, right in record["answer"].items()}
        task = Task(system, record["prompt"], close_schema({"anyOf": calls}), expected)
        yield AccuracyCase(record["id"], task, tools)


def _read_intents(file: Path) -> Iterator[AccuracyCase]:
    for record, task in zip(read_records(file), read_intent_tasks(file), strict=True):
        system = f'{task.system}\nUse the key "intent", and a key for each slot.'
        example_answer = {"intent": record["intent"], **record["slots"]}
        yield AccuracyCase(
            record["id"], replace(task, system=system), example_answer=example_answer
        )
