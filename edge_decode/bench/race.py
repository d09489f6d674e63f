"""Times engines on the same requests, with a new system prompt and with a fixed one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter, sleep
from typing import Literal, Protocol

from edge_automata import JsonSchema
from edge_decode.bench.tasks import Task, closed, object_of
from edge_decode.engine import Engine

Mode = Literal["new", "fixed"]

SETTLE_SECONDS = 0.1
"""An engine's threads spin for a while after its last pass, and would slow the next engine."""


@dataclass(frozen=True)
class Reply:
    text: str
    seconds: float
    tokens: int
    """Those written, without the end token."""
    passes: int
    cached_tokens: int
    """Those of the prompt that no pass had to read."""


class Contender(Protocol):
    def answer(self, task: Task) -> Reply:
        """Greedily, with whatever it has kept from earlier requests."""


@dataclass(frozen=True)
class Sample:
    workload: str
    mode: Mode
    engine: str
    task: Task
    reply: Reply


@dataclass(frozen=True)
class Ours:
    engine: Engine

    def answer(self, task: Task) -> Reply:
        start = perf_counter()
        result = self.engine.generate(
            task.text,
            JsonSchema(task.schema),
            task.max_tokens,
            describe=False,
            system=task.system,
            on_length="steer",
        )
        seconds, stats = perf_counter() - start, result.stats
        return Reply(
            result.text, seconds, stats.output_tokens, stats.forward_passes, stats.cached_tokens
        )


def race(
    contenders: Mapping[str, Contender], workloads: Mapping[str, Sequence[Task]]
) -> Iterator[Sample]:
    """Takes tasks in pairs, one for each mode, so that no engine is timed on a text it has seen.

    The engines take turns at each pair, so that whatever else slows the machine slows them alike.
    """
    pairs = [
        (workload, pair)
        for workload, tasks in workloads.items()
        for pair in zip(tasks[::2], tasks[1::2], strict=False)
    ]
    turns = list(contenders.items())
    for number, (workload, pair) in enumerate(pairs, start=1):
        new, fixed = (_unseen(task, number) for task in pair)
        for name, contender in turns:
            sleep(SETTLE_SECONDS)
            yield Sample(workload, "new", name, new, contender.answer(new))
            if (fixed.system, fixed.schema) != (new.system, new.schema):
                contender.answer(replace(fixed, text=new.text))
            yield Sample(workload, "fixed", name, fixed, contender.answer(fixed))
        turns.append(turns.pop(0))


def warm_up(contender: Contender) -> Reply:
    """Loads what an engine loads once, such as its kernels, with a request of no workload."""
    schema = closed(object_of(word={"type": "string"}))
    return contender.answer(Task("Answer in JSON.", "Say hello.", schema, {}, max_tokens=24))


def _unseen(task: Task, number: int) -> Task:
    """The number keeps the system prompt and the schema out of every engine's caches."""
    return replace(
        task, system=f"{number}. {task.system}", schema=task.schema | {"title": str(number)}
    )
