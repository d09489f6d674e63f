"""The decode loop."""

from dataclasses import dataclass
from time import perf_counter

from edge_decode.answers import Answer
from edge_decode.session import Session


@dataclass
class Meter:
    passes: int = 0
    model_seconds: float = 0.0
    seconds: float = 0.0


def decode(model: Session, prompt: list[int], answer: Answer) -> Meter:
    """Writes `answer`. The model runs only where there is a choice, on all that it has not seen."""
    meter, start = Meter(), perf_counter()
    model.trim(0)
    unseen = prompt + answer.take_forced()
    while not answer.is_over:
        before = perf_counter()
        logits = model.forward(unseen)
        meter.model_seconds += perf_counter() - before
        meter.passes += 1
        unseen = answer.take_next(logits)
        if unseen:
            unseen += answer.take_forced()
    meter.seconds = perf_counter() - start
    return meter
