"""A bundle loaded on a device, which answers requests."""

from __future__ import annotations

import json
from dataclasses import replace
from os import PathLike
from threading import Lock
from time import perf_counter
from typing import Any

from edge_automata.specs import pydantic_model_of
from edge_automata.vocabulary import Vocabulary
from edge_decode.answers import Answer, FreeAnswer, GrammarAnswer
from edge_decode.bundle import Bundle
from edge_decode.errors import AnswerError, DeviceError, LengthError
from edge_decode.forms import Forms, GrammarLike, as_spec
from edge_decode.kernels import BadLogits
from edge_decode.loop import decode
from edge_decode.manifest import damaged
from edge_decode.pointers import pointer_at
from edge_decode.prompt import PromptEncoder
from edge_decode.request import OnLength, Prompt, Request
from edge_decode.result import Result, Stats
from edge_decode.sampling import Sampling
from edge_decode.session import Session

_GREEDY = Sampling()


class Engine:
    """Made by `load`. Threads may share one; their requests take turns."""

    def __init__(self, bundle: Bundle, session: Session) -> None:
        self.vocabulary = Vocabulary.load(bundle.path)
        unscored = set(range(session.width, len(self.vocabulary))) - self.vocabulary.control_tokens
        if any(self.vocabulary.token_bytes[token] for token in unscored):
            raise damaged(bundle.path, "its tokenizer has text tokens that its model lacks")
        self.device = session.device
        self._session = session
        self._prompts = PromptEncoder(bundle.path, self.vocabulary)
        self._forms = Forms(bundle, self.vocabulary)
        self._turn = Lock()

    @classmethod
    def load(
        cls, bundle: str | PathLike[str], device: str = "auto", threads: int | None = None
    ) -> Engine:
        """`device` is "auto", "cpu" or "cuda". One that is named and missing is an error."""
        opened = Bundle.open(bundle)
        return cls(opened, Session(opened, device, threads))

    def generate(
        self,
        prompt: Prompt,
        grammar: GrammarLike | None = None,
        max_tokens: int = 256,
        sampling: Sampling = _GREEDY,
        describe: bool = True,
        *,
        system: str | None = None,
        on_length: OnLength | None = None,
    ) -> Result:
        """Answers a prompt or a list of messages, in the form of `grammar`.

        `grammar` is a spec, a Pydantic model, a compiled grammar or the name of one in the bundle.
        """
        start = perf_counter()
        spec = None if grammar is None else as_spec(grammar)
        form = None if spec is None else self._forms.get(spec)
        request = Request(prompt, form, max_tokens, sampling, describe, system, on_length)
        result = self._answer(request, start)
        if form and form.is_json:
            result = _with_json(result)
        if result.finish_reason == "length" and on_length == "error":
            raise LengthError(
                f"the answer was cut short after {len(result.token_ids)} tokens. Raise max_tokens, "
                "or shorten the prompt if it fills the context",
                result,
            )
        model = None if spec is None else pydantic_model_of(spec)
        return _with_instance(result, model) if model else result

    def _answer(self, request: Request, start: float) -> Result:
        prompt = request.encode(self._prompts, self._session.context)
        budget = min(int(request.max_tokens), self._session.context - len(prompt))
        form = request.form
        answer: Answer = (
            GrammarAnswer(form.tables, self.vocabulary, budget, request.sampling)
            if form
            else FreeAnswer(self.vocabulary, budget, request.sampling)
        )
        with self._turn:
            turn_start = perf_counter()
            try:
                passes = decode(self._session, prompt, answer)
            except BadLogits:
                raise DeviceError(
                    f"the model gave NaN or infinite logits after {len(answer.tokens)} tokens on "
                    f"device {self.device}. Export it again, at a higher precision"
                ) from None
        turn_seconds = perf_counter() - turn_start
        data = answer.data
        text = data.decode(errors="replace")  # only an answer without a grammar can be broken UTF-8
        is_json = form is not None and form.is_json
        steered = [pointer_at(data, cut) if is_json else "" for cut in answer.cuts]
        return Result(
            text=text,
            value=text,
            finish_reason="length" if steered else "stop",
            steered=tuple(dict.fromkeys(steered)),
            token_ids=answer.tokens,
            stats=Stats(
                prompt_tokens=len(prompt),
                output_tokens=len(answer.tokens),
                forced_tokens=answer.forced_tokens,
                forward_passes=len(passes),
                model_seconds=sum(passes, 0.0),
                prefill_seconds=sum(passes[:1], 0.0),
                constraint_seconds=turn_seconds - sum(passes),
                total_seconds=perf_counter() - start,
            ),
        )


def _with_json(result: Result) -> Result:
    try:
        return replace(result, value=json.loads(result.text))
    except RecursionError:
        raise AnswerError(
            "the answer is valid, but nests too deeply for Python to parse. Bound the schema's "
            "recursion, or lower max_tokens",
            result,
        ) from None


def _with_instance(result: Result, model: Any) -> Result:
    try:
        return replace(result, value=model.model_validate_json(result.text))
    except ValueError as error:
        raise AnswerError(
            f"the answer follows the schema of {model.__name__}, but fails a check that the schema "
            f"does not state: {error}",
            result,
        ) from error
