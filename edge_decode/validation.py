"""Parses a finished answer's value, validates it, and prepares a retry if it is refused."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from edge_automata.runtime import is_pydantic_model
from edge_decode.arguments import require_finished
from edge_decode.errors import AnswerError, LengthError, RequestError
from edge_decode.inputs.describe import RETRY
from edge_decode.inputs.prepare import PreparedRequest, RequestPreparer
from edge_decode.parsers import ParseError
from edge_decode.result import Result

_MAX_REASON_CHARACTERS = 400
"""The model is shown this much of the reason why its answer was refused."""


def parse_value(prepared: PreparedRequest, result: Result) -> Result:
    """Returns the result with its value. An interrupted result has none, and is returned as it is.

    Raises LengthError for a cut answer, and AnswerError if the grammar's Pydantic model refuses it.
    """
    if result.finish_reason not in ("stop", "length"):
        return result
    if result.finish_reason == "length" and prepared.on_length == "error":
        raise LengthError(_explain_cut(prepared, result), result)
    try:
        return replace(result, value=prepared.parser.parse(result.text))
    except ParseError as error:
        plain = replace(result, value=prepared.parser.parse_partial(result.text))
        raise AnswerError(str(error), plain) from error.__cause__


def pick_valid(prepared: PreparedRequest, result: Result) -> Result:
    """Returns the result, parsed and validated, or else the best of its alternatives that is.

    If none is valid, it raises the first one's AnswerError. Nothing replaces an answer that was cut
    short, since the model meant that one.
    """
    others = _keep_valid(prepared, result.alternatives)
    try:
        best = _validate(prepared, replace(result, alternatives=()))
    except AnswerError as error:
        if isinstance(error, LengthError) or (runner_up := next(others, None)) is None:
            raise
        best = replace(runner_up, stats=result.stats)
    return replace(best, alternatives=tuple(others))


def prepare_retry(
    preparer: RequestPreparer, prepared: PreparedRequest, error: AnswerError
) -> PreparedRequest | None:
    """Returns the request again, with the refused answer and the reason added to its conversation.

    Returns None if no retry is left, the context has no room, or there is no reason to give: only a
    validator's refusal has a cause.
    """
    if error.__cause__ is None or prepared.tracker.attempts > prepared.request.retries:
        return None
    reason = _describe_refusal(error.__cause__).encode(errors="replace").decode()
    feedback = {"role": "user", "content": RETRY.format(reason[:_MAX_REASON_CHARACTERS])}
    for role in ("assistant", "user"):  # a model without a chat template has no assistant's turn
        answered = {"role": role, "content": error.result.text}
        with suppress(RequestError):
            retry = preparer.with_messages(prepared, [*prepared.messages, answered, feedback])
            retry.tracker.attempts += 1
            return retry
    return None


def _keep_valid(prepared: PreparedRequest, results: Iterable[Result]) -> Iterator[Result]:
    for result in results:
        with suppress(AnswerError):
            yield _validate(prepared, result)


def _validate(prepared: PreparedRequest, unparsed: Result) -> Result:
    result = parse_value(prepared, unparsed)
    validate: Any = prepared.request.validate
    if validate is None or result.finish_reason not in ("stop", "length"):
        return result
    try:
        if is_pydantic_model(validate):
            validate.model_validate_json(json.dumps(prepared.parser.parse_partial(result.text)))
        else:
            require_finished(verdict := validate(result.value), "validate")
            if isinstance(verdict, bool | np.bool_) and not verdict:  # None and all else pass
                raise ValueError
    except (ValueError, AssertionError) as error:
        reason = _describe_refusal(error)
        raise AnswerError(f"validate refused the answer: {reason}", result) from error
    return result


def _describe_refusal(refusal: Any) -> str:
    """Pydantic's own message ends with types and links, which would only confuse a model."""
    if not hasattr(refusal, "error_count"):
        return str(refusal) or "it is not acceptable"
    faults = ((".".join(map(str, each["loc"])), each["msg"]) for each in refusal.errors())
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults)


def _explain_cut(prepared: PreparedRequest, result: Result) -> str:
    place = f" at {result.steered[0]}" if result.steered[0] else ""
    if prepared.request.require:
        place += ', perhaps for want of a required phrase, which on_length="steer" would write'
    if prepared.budget == prepared.request.max_tokens:
        return f"the answer was cut short{place}: max_tokens is {prepared.budget}. Raise max_tokens"
    return (
        f"the answer was cut short{place}: the prompt takes {len(prepared.prompt)} of the "
        f"context's {prepared.context} tokens, which leaves {prepared.budget}. Shorten the prompt"
    )
