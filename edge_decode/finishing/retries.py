"""Checking an answer above its grammar, and asking again with what was wrong."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from edge_automata.specs import is_pydantic_model
from edge_decode.arguments import require_finished
from edge_decode.decoding.meter import Meter
from edge_decode.errors import AnswerError, LengthError, RequestError
from edge_decode.finishing.outcome import with_value
from edge_decode.finishing.ranking import first_passing
from edge_decode.preparing.jobs import Job, Jobs
from edge_decode.prompting.describe import RETRY
from edge_decode.result import Result

_MOST_CHARACTERS = 400
"""Of a complaint, as the model is told it."""


def validated(jobs: Jobs, job: Job, meter: Meter, write: Callable[[Job, Meter], Result]) -> Result:
    """The first answer that passes. Raises the last one's AnswerError."""
    while True:
        try:
            return first_passing(write(job, meter), partial(_checked, job))
        except LengthError:
            raise
        except AnswerError as error:
            # Only a validator's refusal has a cause, and so something to tell the model.
            may_retry = meter.attempts <= job.request.retries and error.__cause__ is not None
            if not may_retry or (told := _told(jobs, job, error)) is None:
                raise
            job = told
            meter.attempts += 1


def _checked(job: Job, written: Result) -> Result:
    result = with_value(job, written)
    if job.request.validate is not None and result.finish_reason in ("stop", "length"):
        try:
            _validate(job, job.request.validate, result)
        except (ValueError, AssertionError) as error:
            reason = _complaint(error)
            raise AnswerError(f"validate refused the answer: {reason}", result) from error
    return result


def _validate(job: Job, validate: Any, result: Result) -> None:
    """A false verdict is a refusal. Anything else that a function returns passes."""
    if is_pydantic_model(validate):
        validate.model_validate_json(json.dumps(job.reader.partial(result.text)))
        return
    require_finished(verdict := validate(result.value), "validate")
    if isinstance(verdict, bool | np.bool_) and not verdict:
        raise ValueError


def _told(jobs: Jobs, job: Job, error: AnswerError) -> Job | None:
    """As one more turn or, for a model that takes no turns, as more of the prompt.

    None if the context has no room for another attempt.
    """
    complaint = _complaint(error.__cause__).encode(errors="replace").decode()[:_MOST_CHARACTERS]
    feedback = {"role": "user", "content": RETRY.format(complaint)}
    for role in ("assistant", "user"):
        answered = {"role": role, "content": error.result.text}
        try:
            return jobs.reprompted(job, [*job.messages, answered, feedback])
        except RequestError:
            continue
    return None


def _complaint(cause: BaseException | None) -> str:
    """Pydantic's own message ends with types and links, which would only confuse a model."""
    refusal: Any = cause
    if not hasattr(refusal, "error_count"):
        return str(refusal) or "it is not acceptable"
    faults = ((".".join(map(str, each["loc"])), each["msg"]) for each in refusal.errors())
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults)
