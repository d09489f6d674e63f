"""The part of `edge-decode run` that calls the library: a prompt to its record."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from inspect import iscoroutinefunction
from typing import Any

from edge_automata import Choice, GrammarError
from edge_automata.sources.imports import imported
from edge_automata.sources.text import in_file
from edge_automata.terms import TermsError
from edge_decode import Agent, EdgeDecodeError, RequestError
from edge_decode.cli import records
from edge_decode.cli.loading import Loaded
from edge_decode.cli.records import Record
from edge_decode.interrupt import Cancel
from edge_decode.prompting.dropped import dropped_characters
from edge_decode.request import OnLength, Request
from edge_decode.scoring.labels import choice_of


@dataclass(frozen=True)
class RunOptions:
    """Those that `run` has beside the `RequestOptions`."""

    deadline: float | None
    on_length: OnLength | None
    validate: str | None
    retries: int
    beams: int | None
    confidence: bool
    classify: bool
    agent: tuple[str, ...]
    max_turns: int


class Answerer:
    def __init__(self, loaded: Loaded, options: RunOptions, cancel: Cancel | None = None) -> None:
        self._engine = engine = loaded.engine
        self._request = replace(
            loaded.request,
            deadline=options.deadline,
            cancel=cancel,
            on_length=options.on_length,
            validate=None if options.validate is None else _function(options.validate),
            retries=options.retries,
            beams=options.beams,
            confidence=options.confidence,
        )
        self._validators = " or ".join(filter(None, (options.validate, loaded.model)))
        self._labels = _labels(loaded) if options.classify else None
        functions = list(map(_function, options.agent))
        self._agent = Agent(engine, functions, options.max_turns) if functions else None

    def answer(self, prompt: str) -> Record:
        request = replace(self._request, prompt=prompt)
        with self._running_users_code():
            if self._labels:
                return self._classified(prompt, self._labels, request)
            if self._agent:
                options = _without(request, "prompt", "grammar", "describe")
                return records.of_outcome(self._agent.run(prompt, **options))
            return records.of_result(self._engine.generate(**vars(request)))

    def stream(self, prompt: str, show: Callable[[str], None]) -> Record:
        stream = self._engine.stream(prompt, **_without(self._request, "prompt"))
        while True:
            with self._running_users_code():
                piece = next(stream, None)
            if piece is None:
                return records.of_result(stream.result)
            show(piece)

    def rehearse(self) -> None:
        """Starts an answer and drops it, so that whatever would fail on every prompt fails now.

        That also loads the kernels and reads the system prompt, which no deadline should pay for.
        """
        options = _without(self._request, "prompt", "deadline", "validate", "beams", "on_length")
        try:
            next(self._engine.stream("a", **options, on_length="steer"), None)
        except TermsError as error:
            if "source" not in error.place.split(", "):  # a span that a real prompt may have
                raise

    @contextmanager
    def _running_users_code(self) -> Iterator[None]:
        """What it prints goes to stderr, and a fault in a validator fails one answer alone."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except Exception as error:
            if isinstance(error, EdgeDecodeError) or not self._validators:
                raise
            raise RequestError(
                f"{self._validators}: failed with {error!r:.200}. To refuse an answer, raise "
                "ValueError"
            ) from error

    def _classified(self, prompt: str, labels: tuple[str, ...], request: Request) -> Record:
        probabilities = self._engine.classify(
            prompt,
            labels,
            system=request.system,
            describe=request.describe,
            deadline=request.deadline,
            cancel=request.cancel,
        )
        texts = [request.system or "", prompt]
        return records.of_labels(probabilities, dropped_characters(self._engine.vocabulary, texts))


def _without(request: Request, *names: str) -> dict[str, Any]:
    return {name: value for name, value in vars(request).items() if name not in names}


def _labels(loaded: Loaded) -> tuple[str, ...]:
    spec = loaded.spec()
    if not isinstance(spec, Choice):
        raise RequestError(
            "--classify needs labels. Give --grammar a .choices file, "
            "or the name of one in the bundle"
        )
    return choice_of(spec.options).options


def _function(reference: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = imported(reference)
    except GrammarError as error:
        raise in_file(error, reference) from error
    if not callable(function):
        raise RequestError(f"{reference}: is a {type(function).__name__}. Name a function")
    if iscoroutinefunction(function):
        raise RequestError(f"{reference}: is async, and would never run. Name a plain def")
    return function
