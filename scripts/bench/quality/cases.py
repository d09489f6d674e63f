"""The public tasks in one shape, and their split into a tuning part and a held-out part."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

from public_tasks import intent_tasks, read_records

from edge_decode.bench.tasks import Json, Task, closed, object_of

Kind = Literal["calls", "intents"]

_TUNING_SHARE = 3
"""One task in so many is for tuning."""


@dataclass(frozen=True)
class Case:
    id: str
    task: Task
    """With a system prompt as a user would write it, and the schema of a whole answer."""
    tools: tuple[Json, ...] = ()
    shown: Json | None = None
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
        return self.digest % _TUNING_SHARE != 0


def read_cases(folder: Path) -> list[Case]:
    """In the order of their digests, so that the first n of any part are a random sample."""
    cases = [*_calls(folder / "tool_calls.jsonl"), *_intents(folder / "voice_intents.jsonl")]
    return sorted(cases, key=lambda case: case.digest)


def _calls(file: Path) -> Iterator[Case]:
    for record in read_records(file):
        tools = tuple(tool["function"] for tool in record["tools"])
        listing = "\n".join(map(json.dumps, tools))
        system = (
            f"You have these tools:\n{listing}\nCall the tool that does what the user asks. Answer "
            'with JSON alone, with the keys "name" and "arguments".'
        )
        calls = [object_of(name={"const": t["name"]}, arguments=t["parameters"]) for t in tools]
        expected = {key: [right] for key, right in record["answer"].items()}
        task = Task(system, record["prompt"], closed({"anyOf": calls}), expected)
        yield Case(record["id"], task, tools)


def _intents(file: Path) -> Iterator[Case]:
    for record, task in zip(read_records(file), intent_tasks(file), strict=True):
        system = f'{task.system}\nUse the key "intent", and a key for each slot.'
        shown = {"intent": record["intent"], **record["slots"]}
        yield Case(record["id"], replace(task, system=system), shown=shown)
