"""Checking an answer above its grammar, and asking again with what was wrong."""

from collections.abc import Callable
from functools import partial

from edge_decode.errors import AnswerError, LengthError, RequestError
from edge_decode.jobs import Job, Jobs
from edge_decode.meter import Meter
from edge_decode.outcome import with_value
from edge_decode.result import Result
from edge_decode.scoring.ranking import first_passing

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
            if meter.attempts > job.request.retries or error.__cause__ is None:
                raise
            meter.attempts += 1
            job = _told(jobs, job, error)


def _checked(job: Job, written: Result) -> Result:
    result, validate = with_value(job, written), job.request.validate
    if validate and result.finish_reason in ("stop", "length"):
        try:
            _call(validate, result.value)
        except (ValueError, AssertionError) as error:
            raise AnswerError(f"validate refused the answer: {error}", result) from error
    return result


def _call(validate: Callable[[object], object], value: object) -> None:
    """Takes a false verdict, numpy's too, as a refusal. Anything else that it returns passes."""
    verdict = validate(value)
    if type(verdict).__name__ in ("bool", "bool_") and not verdict:
        raise ValueError("it is not acceptable")


def _told(jobs: Jobs, job: Job, error: AnswerError) -> Job:
    """As one more turn or, for a model that takes no turns, as more of the prompt."""
    complaint = _complaint(error.__cause__).encode(errors="replace").decode()[:_MOST_CHARACTERS]
    feedback = {"role": "user", "content": f"That answer is wrong: {complaint}\nAnswer again."}
    for role in ("assistant", "user"):
        answered = {"role": role, "content": error.result.text}
        try:
            return jobs.reprompted(job, [*job.messages, answered, feedback])
        except RequestError:
            continue
    raise error  # the context has no room for another attempt


def _complaint(cause: BaseException | None) -> str:
    """Pydantic's own message ends with types and links, which would only confuse a model."""
    if callable(errors := getattr(cause, "errors", None)):
        return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in errors())
    return str(cause)
