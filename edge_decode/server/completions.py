"""Runs a client's request on the engine. These calls block, so the queue's threads make them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from time import monotonic
from typing import Any

from edge_decode.cancellation import Cancel, Interrupt
from edge_decode.engine import Engine
from edge_decode.errors import StoppedError
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.stats import StatsTracker
from edge_decode.request import Prompt, Request
from edge_decode.result import Delta, ToolCall
from edge_decode.server.errors import ApiError, log, translate_errors
from edge_decode.server.grammars import AnswerFormat
from edge_decode.server.limits import ServerLimits
from edge_decode.server.requests import CompletionRequest
from edge_decode.server.tools import read_custom_input, write_custom_arguments


@dataclass(frozen=True)
class _TimedCancel:
    """A `Cancel` that is also set from the time `end`."""

    end: float
    cancel: Cancel

    def is_set(self) -> bool:
        return self.cancel.is_set() or monotonic() >= self.end


@dataclass(frozen=True)
class _ModelTimeLimit:
    """A `Cancel` that is also set once the model has spent `seconds` on the answers of `start`.

    Waiting does not count, nor does the others' part of a shared pass.
    """

    seconds: float
    cancel: Cancel
    trackers: list[StatsTracker] = field(default_factory=list)

    def start(self, prepared: PreparedRequest, index: int) -> PreparedRequest:
        started = prepared.repeat(index, Interrupt(cancel=self))
        self.trackers.extend(each.tracker for each in (started, started.fallback) if each)
        return started

    def is_set(self) -> bool:
        return self.cancel.is_set() or sum(it.own_seconds for it in self.trackers) >= self.seconds


@dataclass(frozen=True)
class PreparedPrompt:
    answer: PreparedRequest
    inputs: Mapping[str, PreparedRequest]
    """For each custom tool with a grammar: the request that writes its input again."""


@dataclass(frozen=True)
class CompletionRunner:
    """Prepares and runs one request, within the server's time limits."""

    engine: Engine
    limits: ServerLimits
    request: CompletionRequest
    cancel: Cancel
    """Set when the client disconnects."""

    def prepare(self) -> list[PreparedPrompt]:
        """Prepares each prompt. A bad request fails here, before any response has started."""
        cancel = _TimedCancel(monotonic() + self.limits.compile_seconds, self.cancel)
        custom = {name: it for name, it in self.request.custom_tools.items() if it.grammar}
        prepared = []
        for prompt in self.request.prompts:
            # These come first, so that a bad grammar is reported at its own parameter.
            inputs = {name: self._prepare(prompt, each, cancel) for name, each in custom.items()}
            first, *rest = (self._prepare(prompt, each, cancel) for each in self.request.formats)
            answer = replace(first, fallback=rest[0]) if rest else first
            prepared.append(PreparedPrompt(answer, inputs))
        return prepared

    def run(self, prompts: Sequence[PreparedPrompt]) -> Iterator[tuple[int, Delta]]:
        """Decodes the choices one after another, and yields each delta with its choice's index."""
        limit = _ModelTimeLimit(self.limits.answer_seconds, self.cancel)
        for choice, (prompt, index) in enumerate(product(prompts, range(self.request.n))):
            for delta in self.engine.run(limit.start(prompt.answer, index)):
                for at, call in enumerate(delta.calls):
                    if delta.calls and (writer := prompt.inputs.get(call.name)):
                        delta = self._check_input(delta, at, limit.start(writer, index))
                if self.cancel.is_set():
                    return
                yield choice, self._translate_timeout(prompt.answer, delta)

    def _check_input(self, called: Delta, at: int, writer: PreparedRequest) -> Delta:
        """Writes an input again if its grammar refuses it. A cut or declined one leaves no call."""
        call = called.calls[at]
        assert writer.constraint
        if writer.constraint.grammar.accepts(read_custom_input(call), writer.terms):
            return called
        *_, written = self.engine.run(writer)
        first, result = called.result, written.result
        assert first and result
        is_steered = result.finish_reason == "length" and writer.on_length == "steer"
        is_whole = result.finish_reason == "stop" or is_steered
        again = ToolCall(call.name, write_custom_arguments(result.text))
        calls = (*called.calls[:at], again, *called.calls[at + 1 :]) if is_whole else ()
        stats = replace(
            result.stats,
            prompt_tokens=first.stats.prompt_tokens + result.stats.prompt_tokens,
            cached_tokens=first.stats.cached_tokens + result.stats.cached_tokens,
        )
        reason = first.finish_reason if result.finish_reason == "stop" else result.finish_reason
        return replace(
            called, calls=calls, result=replace(result, stats=stats, finish_reason=reason)
        )

    def _prepare(self, prompt: Prompt, format: AnswerFormat, cancel: Cancel) -> PreparedRequest:
        request = self.request
        try:
            with translate_errors(format.param, request.prompt_param):
                engine_request = Request(
                    prompt,
                    format.grammar,
                    min(request.max_tokens, self.limits.max_tokens),
                    request.sampling,
                    format.describe,
                    system=format.description,
                    on_length=request.on_length,
                    decline=request.decline,
                    cancel=cancel,
                    lists=self._select_lists(format, cancel),
                    stream=request.stream,
                    logprobs=request.top_logprobs,
                    raw_prompt=not request.is_chat,
                    continue_final_message=request.continue_final_message,
                    chat_template_kwargs=request.chat_template_kwargs,
                    allow_any_budget=True,
                )
                return self.engine.prepare(engine_request)
        except StoppedError:
            raise ApiError(
                f"the grammar took over {self.limits.compile_seconds:g} s to compile. Simplify it, "
                "or compile it into the bundle and give its grammar_name",
                format.param,
                "compile_timeout",
            ) from None

    def _select_lists(self, format: AnswerFormat, cancel: Cancel) -> dict[str, Any] | None:
        """Returns the request's `lists`, without those that only its other grammar has slots for.

        A list that no grammar has a slot for stays with the last one, so the engine rejects it.
        """
        lists = self.request.lists or {}
        is_last = format is self.request.formats[-1]
        unused = lists.keys() & format.tool_lists if is_last else set(lists)
        if not unused or format.grammar is None:
            return self.request.lists
        unused -= self.engine.compile(format.grammar, cancel).lists
        return {name: values for name, values in lists.items() if name not in unused}

    def _translate_timeout(self, prepared: PreparedRequest, delta: Delta) -> Delta:
        """Gives an answer that hit the time limit the finish reason "length".

        With `on_length="steer"` the client expects a valid answer, so that is an error instead.
        """
        if delta.result is None or delta.result.finish_reason != "cancelled":
            return delta
        seconds = self.limits.answer_seconds
        if prepared.constraint and prepared.on_length == "steer":
            raise ApiError(
                f"the answer took over {seconds:g} s. Lower max_tokens, or raise the server's "
                "--answer-seconds",
                code="answer_timeout",
            )
        log.warning("An answer was cut short after %g s (--answer-seconds)", seconds)
        return replace(delta, result=replace(delta.result, finish_reason="length"))
