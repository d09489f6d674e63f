"""The decode loop."""

from collections.abc import Iterator

from edge_decode.decoding.answer import Answer
from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.drafting.drafter import Drafter


def decode(
    model: Model, prompt: list[int], answer: Answer, drafter: Drafter, meter: Meter
) -> Iterator[None]:
    """Writes `answer`, and yields after each pass of the model.

    The model is asked only where there is a choice. A pass also reads a draft of the next steps,
    and so has the logits for as many choices as the draft gets right. Each token is picked from
    the model's own logits all the same: a draft changes how many passes it takes, and nothing else.
    """
    answer.take_forced()
    while not answer.is_over:
        draft = drafter.draft(answer, len(prompt) + len(answer.tokens))
        rows = model.read(prompt + answer.tokens + draft.tokens, draft.reads, meter)
        meter.drafted_tokens += len(draft.tokens)
        for logits, guessed in zip(rows, [*draft.steps, None], strict=True):
            written = answer.take_next(logits) + answer.take_forced()
            if answer.is_over or written != guessed:
                break
        yield
    drafter.finish(answer)
