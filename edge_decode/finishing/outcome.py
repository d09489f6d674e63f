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
    """With no value yet. An interrupted text stops before a character that is not whole."""
    data = bytes(answer.data)
    # Only an answer without a grammar can be broken UTF-8.
    text, _ = codecs.utf_8_decode(data, "replace", reason is None)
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
    """Raises AnswerError, whose result holds what can be read of the text as plain data."""
    if result.finish_reason not in ("stop", "length"):
        return result
    on_length = job.request.on_length or (job.form.on_length if job.form else "steer")
    if result.finish_reason == "length" and on_length == "error":
        raise LengthError(
            f"the answer was cut short after {len(result.token_ids)} tokens. Raise max_tokens, "
            "or shorten the prompt if it fills the context",
            replace(result, value=job.reader.partial(result.text)),
        )
    try:
        return replace(result, value=job.reader.value(result.text))
    except UnreadableError as error:
        plain = replace(result, value=job.reader.partial(result.text))
        raise AnswerError(str(error), plain) from error.__cause__
