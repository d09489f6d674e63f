"""The work of `edge-decode run`: answers a prompt, makes a record of the result, and prints it."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, replace
from functools import partial
from inspect import iscoroutinefunction
from itertools import count, takewhile
from typing import Any

import click

from edge_automata import Choice, GrammarError
from edge_automata.runtime import TermsError
from edge_automata.sources import attach_file, import_reference
from edge_decode import Agent, AnswerError, EdgeDecodeError, RequestError
from edge_decode.agent import Outcome
from edge_decode.cancellation import Cancel
from edge_decode.cli import stdio
from edge_decode.cli.loader import LoadedRequest
from edge_decode.cli.reports import print_warnings
from edge_decode.read_ahead import PendingResult, value_or_error
from edge_decode.request import Keywords, OnLength, Request
from edge_decode.result import Result
from edge_decode.scoring.labels import make_choice
from edge_decode.signals import SigtermWatcher

Record = dict[str, Any]
"""The JSON object that --json prints for one prompt."""

_EXIT_CUT_SHORT = 3
_EXIT_DECLINED = 4
_DETAIL_KEYS = ("text", "steered", "token_ids", "stats", "results", "probability")
"""The keys of a record that --jsonl prints only with --json."""


@dataclass(frozen=True)
class RunOptions:
    """The options that `run` has in addition to the `RequestOptions`."""

    deadline: float | None
    on_length: OnLength | None
    validate: str | None
    retries: int
    beams: int | None
    confidence: bool
    classify: bool
    agent: tuple[str, ...]
    max_turns: int


class PromptRunner:
    """Answers any number of prompts with the same options, by generation, --classify or --agent."""

    def __init__(
        self, loaded: LoadedRequest, options: RunOptions, cancel: Cancel | None = None
    ) -> None:
        self._engine = engine = loaded.engine
        self._request = replace(
            loaded.request,
            deadline=options.deadline,
            cancel=cancel,
            on_length=options.on_length,
            validate=None if options.validate is None else _import_function(options.validate),
            retries=options.retries,
            beams=options.beams,
            confidence=options.confidence,
        )
        self._validator_names = " or ".join(filter(None, (options.validate, loaded.pydantic_model)))
        self.has_streamed = False
        self._labels = _get_labels(loaded) if options.classify else None
        functions = list(map(_import_function, options.agent))
        self._agent = Agent(engine, functions, options.max_turns) if functions else None

    def answer(self, prompt: str) -> Record:
        request = replace(self._request, prompt=prompt)
        with self._isolate_user_code():
            if self._labels:
                return self._classify(prompt, self._labels)
            if self._agent:
                names = ("max_tokens", "sampling", *Keywords.__annotations__)
                options = {name: getattr(request, name) for name in names}
                return _record_agent_run(self._agent.run(prompt, **options))
            return _record_result(self._engine.answer(request))

    def answer_lines(self, lines: Iterable[bytes]) -> Iterator[Record]:
        """Yields each line's record, or its error, in order. Plain requests share passes."""
        requests = (value_or_error(partial(self._read_request, line)) for line in lines)
        if self._labels or self._agent:
            answers = (partial(self._answer_alone, request) for request in requests)
        else:
            answers = (partial(self._await, it) for it in self._engine.answer_in_order(requests))
        for record in map(value_or_error, answers):
            yield {"error": str(record)} if isinstance(record, EdgeDecodeError) else record

    def stream(self, prompt: str, write: Callable[[str], None]) -> Record:
        """Answers a prompt, and passes each piece of text to `write` as it is decoded."""
        stream = self._engine.open_stream(replace(self._request, prompt=prompt))
        while True:
            with self._isolate_user_code():
                piece = next(stream, None)
            if piece is None:
                return _record_result(stream.result)
            write(piece)
            self.has_streamed = True

    def warm_up(self) -> None:
        """Starts an answer and drops it, so that whatever would fail on every prompt fails now.

        It also loads the kernels and prefills the system prompt, outside any prompt's deadline.
        """
        trial = replace(self._request, prompt="a", deadline=None, validate=None, beams=None)
        try:
            next(self._engine.open_stream(replace(trial, on_length="steer", decline=False)), None)
        except TermsError as error:
            # The "source" slot is filled from the prompt, so a real prompt may still satisfy it.
            if not error.involves_source:
                raise

    @contextmanager
    def _isolate_user_code(self) -> Iterator[None]:
        """Sends user code's prints to stderr, and lets a validator's bug fail just one answer."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except Exception as error:
            if isinstance(error, EdgeDecodeError) or not self._validator_names:
                raise
            raise RequestError(
                f"{self._validator_names}: failed with {error!r:.200}. To refuse an answer, raise "
                "ValueError"
            ) from error

    def _read_request(self, line: bytes) -> Request:
        return replace(self._request, prompt=stdio.decode_line(line))

    def _answer_alone(self, request: Request | EdgeDecodeError) -> Record | EdgeDecodeError:
        return self.answer(str(request.prompt)) if isinstance(request, Request) else request

    def _await(self, wait: PendingResult) -> Record | EdgeDecodeError:
        with self._isolate_user_code():
            result = wait()
        return _record_result(result) if isinstance(result, Result) else result

    def _classify(self, prompt: str, labels: tuple[str, ...]) -> Record:
        request = self._request
        probabilities = self._engine.classify(
            prompt,
            labels,
            system=request.system,
            describe=request.describe,
            deadline=request.deadline,
            cancel=request.cancel,
        )
        dropped = self._engine.vocabulary.dropped_characters([request.system or "", prompt])
        return _record_value(json.dumps(probabilities, ensure_ascii=False), probabilities, dropped)


def print_answer(runner: PromptRunner, prompt: str, *, as_json: bool, stream: bool) -> None:
    """Prints the answer to one prompt, and exits with status 3 if it was cut, 4 if declined."""
    if stream:
        try:
            record = runner.stream(prompt, stdio.write)
        except AnswerError:
            stdio.write_line("")
            raise
        if "refusal" not in record or runner.has_streamed:
            stdio.write_line("")
    else:
        record = runner.answer(prompt)
        if as_json or "refusal" not in record:
            stdio.write_line(_to_json(record) if as_json else record["text"])
    print_warnings(_find_warnings(record))
    if "refusal" in record:
        click.echo(f"Declined: {record['refusal']}", err=True)
        sys.exit(_EXIT_DECLINED)
    if record["finish_reason"] != "stop":
        sys.exit(_EXIT_CUT_SHORT)


def print_jsonl_answers(runner: PromptRunner, sigterm: SigtermWatcher, *, as_json: bool) -> None:
    """Prints a line of JSON for each line of stdin. An error fails only its own line."""
    runner.warm_up()
    sigterm.exit_if_set()  # a library that was loading may have swallowed the SystemExit
    numbers = count(1)
    for group in stdio.read_line_groups():
        lines = {n: it for it, n in zip(group, numbers, strict=False) if not stdio.is_blank(it)}
        with sigterm.defer_exit():  # the lines that are under way are cancelled, and get records
            started = takewhile(lambda _: not sigterm.is_set(), lines.values())
            for number, record in zip(lines, runner.answer_lines(started), strict=False):
                shown = record if as_json else _drop_details(record)
                stdio.write_line(_to_json_line(number, shown))


def _to_json_line(number: int, record: Record) -> str:
    try:
        return _to_json({"line": number, **record})
    except EdgeDecodeError as error:
        return _to_json({"line": number, "error": str(error)})


def _get_labels(loaded: LoadedRequest) -> tuple[str, ...]:
    spec = loaded.get_spec()
    if not isinstance(spec, Choice):
        raise RequestError(
            "--classify needs labels. Give --grammar a .choices file, "
            "or the name of one in the bundle"
        )
    return make_choice(spec.options).options


def _import_function(reference: str) -> Callable[..., Any]:
    """Imports the synchronous callable that `module:name` refers to."""
    try:
        function: Callable[..., Any] = import_reference(reference)
    except GrammarError as error:
        raise attach_file(error, reference) from error
    if not callable(function):
        raise RequestError(f"{reference}: is a {type(function).__name__}. Name a function")
    if iscoroutinefunction(function):
        raise RequestError(f"{reference}: is async, and would never run. Name a plain def")
    return function


def _record_result(result: Result) -> Record:
    optional = {
        "refusal": result.refusal,
        "probability": result.probability,
        "dropped": result.dropped or None,
        "confidence": result.confidence,
        "score": result.score,
        "alternatives": list(map(_record_result, result.alternatives)) or None,
    }
    return {
        "text": result.text,
        "value": result.value,
        "finish_reason": result.finish_reason,
        **{name: value for name, value in optional.items() if value is not None},
        "steered": result.steered,
        "token_ids": result.token_ids,
        "stats": asdict(result.stats),
    }


def _record_agent_run(outcome: Outcome) -> Record:
    last = outcome.results[-1]
    return _record_value(outcome.answer, outcome.answer, last.dropped) | {
        "finish_reason": last.finish_reason,
        "ran_out": outcome.ran_out,
        "steps": [
            {name: value for name, value in vars(step).items() if name != "error"}
            for step in outcome.steps
        ],
        "results": list(map(_record_result, outcome.results)),
    }


def _record_value(text: str, value: object, dropped: str) -> Record:
    record = {"text": text, "value": value, "finish_reason": "stop"}
    return record | {"dropped": dropped} if dropped else record


def _drop_details(record: Record) -> Record:
    kept = {name: value for name, value in record.items() if name not in _DETAIL_KEYS}
    if "alternatives" in kept:
        kept["alternatives"] = list(map(_drop_details, kept["alternatives"]))
    return kept


def _find_warnings(record: Record) -> Iterator[str]:
    if dropped := record.get("dropped"):
        codes = ", ".join(f"U+{ord(character):04X}" for character in dropped[:8])
        more = f" and {len(dropped) - 8} more" if dropped[8:] else ""
        yield f"the model has no tokens for {codes}{more}, and did not see all the prompt."
    if record.get("ran_out"):
        yield "the agent had to answer on its last turn. Raise --max-turns."
    if record["finish_reason"] == "length":
        where = ", ".join(pointer or "its end" for pointer in record.get("steered") or [""])
        yield (
            f"the answer was cut short at {where}. "
            "Raise --max-tokens, or shorten the prompt if it fills the context."
        )
    if record["finish_reason"] == "deadline":
        yield "the deadline passed, so this is only the start of an answer."


def _to_json(record: Record) -> str:
    try:
        return json.dumps(record, ensure_ascii=False)
    except RecursionError:
        message = "the answer is nested too deeply to print as JSON. Lower --max-tokens"
        raise EdgeDecodeError(message) from None
