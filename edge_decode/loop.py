"""The decode loop."""

from time import perf_counter

from edge_decode.answers import Answer
from edge_decode.session import Session


def decode(model: Session, prompt: list[int], answer: Answer) -> list[float]:
    """Writes `answer`, and returns the seconds of each forward pass.

    The model runs only where there is a choice, and then on all the tokens that it has not seen.
    """
    passes = []
    model.trim(0)
    unseen = prompt + answer.take_forced()
    while not answer.is_over:
        start = perf_counter()
        logits = model.forward(unseen)
        passes.append(perf_counter() - start)
        unseen = answer.take_next(logits)
        if unseen:
            unseen += answer.take_forced()
    return passes
