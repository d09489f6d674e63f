"""From a written answer to its result."""

import codecs
from dataclasses import replace

from edge_decode.decoding.answer import Answer
from edge_decode.decoding.meter import Meter
from edge_decode.errors import AnswerError, LengthError
from edge_decode.interrupt import Reason
from edge_decode.preparing.jobs import Job
from edge_decode.prompting.dropped import dropped_characters
from edge_decode.readers import UnreadableError
from edge_decode.result import Result


def result_of(job: Job, answer: Answer, meter: Meter, reason: Reason | None = None) -> Result:
    """With no value yet. An unfinished text stops before a character that is not whole."""
    data = bytes(answer.data)
    # Only an answer without a grammar can be broken UTF-8.
    text, _ = codecs.utf_8_decode(data, "replace", not (reason or answer.is_cut_off))
    steered = () if reason else dict.fromkeys(job.reader.field_at(data, cut) for cut in answer.cuts)
    given = [job.request.system or "", *(message["content"] for message in job.messages)]
    return Result(
        text=text,
        value=None,
        finish_reason=reason or ("length" if steered else "stop"),
        steered=tuple(steered),
        token_ids=answer.tokens,
        stats=meter.stats(len(job.prompt), len(answer.tokens), answer.forced_tokens),
        dropped=dropped_characters(job.vocabulary, given),
    )


def unstarted(meter: Meter, reason: Reason) -> Result:
    """For a request that was interrupted before it reached the model."""
    stats = meter.stats(0, 0, 0)
    return Result(text="", value=None, finish_reason=reason, steered=(), token_ids=[], stats=stats)


def with_value(job: Job, result: Result) -> Result:
    """Raises AnswerError. Its result has the value as plain data, unless the answer was cut."""
    if result.finish_reason not in ("stop", "length"):
        return result
    if result.finish_reason == "length" and job.on_length == "error":
        raise LengthError(_why_cut(job, result), result)
    try:
        return replace(result, value=job.reader.value(result.text))
    except UnreadableError as error:
        plain = replace(result, value=job.reader.partial(result.text))
        raise AnswerError(str(error), plain) from error.__cause__


def _why_cut(job: Job, result: Result) -> str:
    place = f" at {result.steered[0]}" if result.steered[0] else ""
    if job.budget == job.request.max_tokens:
        return f"the answer was cut short{place}: max_tokens is {job.budget}. Raise max_tokens"
    return (
        f"the answer was cut short{place}: the prompt takes {len(job.prompt)} of the context's "
        f"{job.context} tokens, which leaves {job.budget}. Shorten the prompt"
    )
