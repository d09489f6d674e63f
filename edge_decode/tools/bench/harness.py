"""The benchmark harness: times contenders in turns on the same work, and summarizes the times."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from statistics import fmean
from time import perf_counter, sleep
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from edge_automata import JsonSchema
from edge_decode.engine import Engine
from edge_decode.errors import AnswerError
from edge_decode.result import Result
from edge_decode.tools.bench.tasks import Task, close_schema, make_object_schema, score_keys

_Item = TypeVar("_Item")
_Measured = TypeVar("_Measured")

Mode = Literal["new", "fixed"]
"""Whether a request's system prompt and schema are new, or the same as in the request before."""

SUMMARY_HEADINGS = ("Median, ms", "p95, ms", "Tokens", "Passes", "Right", "Keys right")

PAUSE_SECONDS = 0.1
"""An engine's threads spin for a while after its last forward pass, and would slow the next one."""


@dataclass(frozen=True)
class TimedAnswer:
    text: str
    seconds: float
    tokens: int
    """The number of generated tokens, without the end token."""
    passes: int
    cached_tokens: int
    """The number of prompt tokens that came from the prefix cache."""
    declined: bool = False


class Contender(Protocol):
    """An engine under test."""

    def answer(self, task: Task) -> TimedAnswer:
        """Answers a task with greedy decoding, using any caches from earlier requests."""


@dataclass(frozen=True)
class TimingSample:
    workload: str
    mode: Mode
    engine: str
    task: Task
    reply: TimedAnswer


@dataclass(frozen=True)
class EngineContender:
    """An `Engine` in this process. An answer that is declined or cut short counts with its time."""

    engine: Engine
    decline: bool = True
    declared_order: bool = False
    """Whether keys come in the schema's order, which is all that most other engines allow."""

    def answer(self, task: Task) -> TimedAnswer:
        start = perf_counter()
        try:
            result = self.engine.generate(
                **make_arguments(task, self.declared_order), decline=self.decline
            )
        except AnswerError as error:
            result = error.result
        return record_result(result, perf_counter() - start)


def make_arguments(task: Task, declared_order: bool = False) -> dict[str, Any]:
    """Returns a task as arguments of `Engine.generate`.

    All options have their defaults, but `describe`: a task's system prompt describes its schema.
    """
    return {
        "prompt": task.text,
        "grammar": JsonSchema(task.schema, key_order="declared")
        if declared_order
        else JsonSchema(task.schema),
        "max_tokens": task.max_tokens,
        "describe": False,
        "system": task.system,
    }


def record_result(result: Result, seconds: float) -> TimedAnswer:
    stats = result.stats
    counts = stats.output_tokens, stats.forward_passes, stats.cached_tokens
    return TimedAnswer(result.text, seconds, *counts, result.finish_reason == "declined")


def interleave(
    runs: Mapping[str, Callable[[_Item], _Measured]],
    items: Iterable[_Item],
    pause: float = PAUSE_SECONDS,
) -> Iterator[dict[str, _Measured]]:
    """Calls every function in `runs` on each item, and yields each item's results by name.

    The functions take turns, and a different one goes first each time, so that any change in the
    machine's speed affects them all alike. Where there are several, each call waits `pause` seconds
    first.
    """
    order = deque(runs)
    for item in items:
        results = {}
        for name in order:
            sleep(pause if len(runs) > 1 else 0)
            results[name] = runs[name](item)
        yield results
        order.rotate(-1)


def compare(
    contenders: Mapping[str, Contender],
    workloads: Mapping[str, Sequence[Task]],
    pause: float = PAUSE_SECONDS,
) -> Iterator[TimingSample]:
    """Times the contenders on every workload, interleaved, in both modes.

    Tasks are taken in pairs, one for each mode, so that no timed text has been seen before.
    """

    def time_pair(name: str, pair: tuple[str, Task, Task]) -> list[TimingSample]:
        (workload, new, fixed), answer = pair, contenders[name].answer
        first = TimingSample(workload, "new", name, new, answer(new))
        if (fixed.system, fixed.schema) != (new.system, new.schema):
            answer(replace(fixed, text=new.text))  # fills the caches for the fixed mode
        return [first, TimingSample(workload, "fixed", name, fixed, answer(fixed))]

    runs = {name: partial(time_pair, name) for name in contenders}
    for results in interleave(runs, _pair_tasks(workloads), pause):
        yield from chain.from_iterable(results.values())


def warm_up(contender: Contender) -> TimedAnswer:
    """Sends a request that is in no workload, so that one-time loading is not timed later."""
    schema = close_schema(make_object_schema(word={"type": "string"}))
    return contender.answer(Task("Answer in JSON.", "Say hello.", schema, {}, max_tokens=24))


def _pair_tasks(workloads: Mapping[str, Sequence[Task]]) -> Iterator[tuple[str, Task, Task]]:
    """Yields pairs of tasks, numbered so that no cache has their system prompt or schema yet."""
    numbers = count(1)
    for workload, tasks in workloads.items():
        for first, second, number in zip(tasks[::2], tasks[1::2], numbers, strict=False):
            yield workload, _number_task(first, number), _number_task(second, number)


def _number_task(task: Task, number: int) -> Task:
    return replace(
        task, system=f"{number}. {task.system}", schema=task.schema | {"title": str(number)}
    )


@dataclass(frozen=True)
class TimingSummary:
    """The figures of one contender on one workload, in one mode."""

    workload: str
    mode: Mode
    engine: str
    answers: int
    median_seconds: float
    p95_seconds: float
    mean_tokens: float
    mean_passes: float
    right: int
    share_of_keys_right: float

    def format_cells(self) -> tuple[str, ...]:
        """Returns a table cell for each of `SUMMARY_HEADINGS`."""
        return (
            f"{1000 * self.median_seconds:.0f}",
            f"{1000 * self.p95_seconds:.0f}",
            f"{self.mean_tokens:.1f}",
            f"{self.mean_passes:.1f}",
            f"{self.right} of {self.answers}",
            f"{self.share_of_keys_right:.0%}",
        )


def group_samples(samples: Iterable[TimingSample]) -> list[list[TimingSample]]:
    """Groups samples by workload, mode and engine, in order of first appearance."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.workload, sample.mode, sample.engine].append(sample)
    return list(groups.values())


def summarize(group: Sequence[TimingSample]) -> TimingSummary:
    replies = [sample.reply for sample in group]
    shares = [score_keys(sample.reply.text, sample.task.expected) for sample in group]
    median, p95 = np.percentile([reply.seconds for reply in replies], [50, 95])
    return TimingSummary(
        workload=group[0].workload,
        mode=group[0].mode,
        engine=group[0].engine,
        answers=len(group),
        median_seconds=float(median),
        p95_seconds=float(p95),
        mean_tokens=fmean(reply.tokens for reply in replies),
        mean_passes=fmean(reply.passes for reply in replies),
        right=shares.count(1.0),
        share_of_keys_right=fmean(shares),
    )


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Returns a Markdown table, padded to read well in a terminal. The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
