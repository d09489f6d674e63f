"""How likely the model was to write each field as it stands, had there been no mask.

A field's confidence is a product over the tokens that overlap it. At each, any token counts that
spells the same text, so a value is not blamed for how it was split. What leads up to the value (a
key, a space, the opening quote) is taken as given, and it may be closed in any way.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate
from math import exp

from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.interrupt import Interrupted
from edge_decode.kernels.pick import Floats
from edge_decode.preparing.jobs import Job
from edge_decode.result import Result
from edge_decode.scoring.logprobs import distributions, log_total
from edge_decode.scoring.spellings import Selection, Spellings, spellings_of


@dataclass(frozen=True)
class _Field:
    pointer: str
    start: int
    end: int
    is_quoted: bool
    """Then `start` is after the opening quote, and `end` after the closing one."""


def with_confidence(model: Model, job: Job, result: Result, meter: Meter) -> Result:
    """If it was asked for. An answer that has no time left for it counts as interrupted."""
    if not job.request.confidence or result.finish_reason not in ("stop", "length"):
        return result
    try:
        result = replace(result, confidence=_by_pointer(model, job, result, meter))
    except Interrupted as interrupted:
        result = replace(result, finish_reason=interrupted.reason, steered=())
    stats = meter.stats(len(job.prompt), len(result.token_ids), result.stats.forced_tokens)
    return replace(result, stats=stats)


def _by_pointer(model: Model, job: Job, result: Result, meter: Meter) -> dict[str, float]:
    texts = [job.vocabulary.token_bytes[token] for token in result.token_ids]
    offsets = [0, *accumulate(map(len, texts))]
    data = b"".join(texts)  # which may go on into a stop string
    spans = job.reader.fields(data[: len(result.text.encode())])
    fields = [_field(data, pointer, *span) for pointer, span in spans.items()]
    touched: dict[int, list[_Field]] = defaultdict(list)
    for field in fields:
        # With no quote to end it, a value ends only when the model writes something else.
        last = (bisect_left if field.is_quoted else bisect_right)(offsets, field.end)
        for place in range(bisect_right(offsets, field.start) - 1, last):
            touched[place].append(field)
    places = range(min(touched, default=0), max(touched, default=-1) + 1)
    spellings = spellings_of(job.vocabulary)
    logs = {field.pointer: 0.0 for field in fields}
    with model.turn(meter):
        rows = distributions(model, job.prompt, result.token_ids, places, meter)
        for place, row in zip(places, rows, strict=True):
            for field in touched[place]:
                logs[field.pointer] += _logprob(row, spellings, data, offsets[place], field)
    return {pointer: exp(min(log, 0.0)) for pointer, log in logs.items()}


def _field(data: bytes, pointer: str, start: int, end: int) -> _Field:
    is_quoted = end - start > 1 and data[start] == data[end - 1] == ord('"')
    return _Field(pointer, start + is_quoted, end, is_quoted)


def _logprob(row: Floats, spellings: Spellings, data: bytes, at: int, field: _Field) -> float:
    """That the token at byte `at` goes on with the field, given that it leads up to it."""
    lead = data[at : field.start]
    given = spellings.starting_with(lead)
    agreeing = given & _agreeing(spellings, data, at, field)
    return _log_mass(row, agreeing) - (_log_mass(row, given) if lead else 0.0)


def _agreeing(spellings: Spellings, data: bytes, at: int, field: _Field) -> Selection:
    ahead = data[at : at + spellings.longest]
    agreeing = spellings.starts_of(ahead)
    size = field.end - at
    if field.is_quoted:
        return agreeing | spellings.starting_with(ahead[:size])
    if size:
        return agreeing
    if data[at - 1 : at].isdigit():
        return agreeing | (spellings.breaks & ~spellings.starting_with(b"."))
    return agreeing | spellings.breaks


def _log_mass(row: Floats, selection: Selection) -> float:
    """The model's logits may be more or fewer than the vocabulary's tokens."""
    return log_total(row[: len(selection)][selection[: len(row)]])
