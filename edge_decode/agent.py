"""A ReAct agent: the model writes a thought and a call, is shown the result, and goes on."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any

from edge_automata import Template, Tools
from edge_automata.runtime import call_function
from edge_decode.arguments import is_count, require, require_finished
from edge_decode.errors import AnswerError, RequestError
from edge_decode.inputs import describe
from edge_decode.inputs.messages import check_text
from edge_decode.request import freeze_iterators
from edge_decode.result import Result

if TYPE_CHECKING:
    from edge_decode.engine import Engine

MAX_OBSERVATION_CHARACTERS = 2_000
"""A longer result of a function is cut, with a note, or it would fill a small context."""


@dataclass(frozen=True)
class Step:
    """One call that the agent made."""

    thought: str
    name: str
    arguments: dict[str, Any]
    observation: str
    """What the model was told."""
    error: Exception | None
    """What the function raised."""


@dataclass(frozen=True)
class Outcome:
    """The end of an agent's run."""

    answer: str
    steps: tuple[Step, ...]
    ran_out: bool
    """Whether the answer came on the last turn, when no function could be called any more."""
    results: tuple[Result, ...]
    """One for each turn of the model."""


class Agent:
    """Lets the model of `engine` use typed Python functions, for `max_turns` turns at most."""

    def __init__(
        self, engine: Engine, functions: Iterable[Callable[..., Any]], max_turns: int = 6
    ) -> None:
        require(is_count(max_turns, 1), "max_turns", max_turns, "an integer, 1 or more")
        given = list(functions) if isinstance(functions, Iterable) else []
        if not given or not all(callable(f) and not iscoroutinefunction(f) for f in given):
            raise RequestError("functions must be a list of functions, none of them async")
        # As plain definitions, so that a validator's refusal is an observation like any failure.
        tools = Tools(given).tools
        names = [tool["name"] for tool in tools]
        self._finish = describe.FINISH["name"]
        if self._finish in names:
            raise RequestError(f"the agent has a tool named {self._finish} itself. Rename yours")
        self._functions = dict(zip(names, given, strict=True))
        self._engine = engine
        self._max_turns = max_turns
        self._turn, self._last_turn = (
            Template(
                describe.TURN, {"action": Tools([describe.FINISH, *tools], choice, format="json")}
            )
            for choice in ("required", self._finish)
        )

    def run(self, task: str, *, system: str | None = None, **options: Any) -> Outcome:
        """Runs until the model finishes. `options` go to `Engine.generate`, whose errors end it."""
        if own := sorted(options.keys() & {"prompt", "grammar", "describe"}):
            raise RequestError(f"the agent sets {own[0]} itself. Leave it out")
        # Described once, and only ever appended to, so that each turn finds the last in the cache.
        frame = describe.describe_agent(self._turn, system and check_text(system, "system"))
        messages = [{"role": "user", "content": check_text(task, "the task")}]
        options = freeze_iterators(options)
        steps: list[Step] = []
        results: list[Result] = []
        while True:
            is_last = len(results) + 1 == self._max_turns
            grammar = self._last_turn if is_last else self._turn
            result = self._engine.generate(
                messages, grammar, describe=False, system=frame, **options
            )
            results.append(result)
            if result.refusal:
                raise AnswerError(f"turn {len(results)} was declined. {result.refusal}", result)
            if result.value is None:
                raise AnswerError(
                    f"turn {len(results)} was stopped ({result.finish_reason}), so the agent has "
                    "no answer. Allow more time, or run it again",
                    result,
                )
            (action,) = result.value["action"]["calls"]
            if action["name"] == self._finish:
                return Outcome(action["arguments"]["answer"], tuple(steps), is_last, tuple(results))
            steps.append(step := self._act(result.value["thought"], **action))
            messages += [
                {"role": "assistant", "content": result.text},
                {"role": "user", "content": describe.OBSERVATION.format(step.observation)},
            ]

    def _act(self, thought: str, name: str, arguments: dict[str, Any]) -> Step:
        try:
            returned = call_function(self._functions[name], arguments)
        except Exception as error:  # the model may do better once it knows
            return Step(
                thought,
                name,
                arguments,
                _format_observation(describe.describe_failure(error)),
                error,
            )
        require_finished(returned, name)
        return Step(thought, name, arguments, _format_observation(returned), None)


def _format_observation(value: object) -> str:
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError):
        text = str(value)
    if len(text) > MAX_OBSERVATION_CHARACTERS:
        text = text[:MAX_OBSERVATION_CHARACTERS] + describe.CUT
    return describe.escape_surrogates(text)
