"""Probabilities over whole labels."""

from collections.abc import Iterable, Mapping
from math import exp

from edge_automata.specs import Choice
from edge_automata.vocabulary import Vocabulary
from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.errors import RequestError
from edge_decode.preparing.jobs import Job
from edge_decode.scoring.totals import END, Tokens, totals

MAX_LABELS = 1000
"""Each takes a pass of the model."""
MAX_LABEL_TOKENS = 256


def choice_of(labels: Iterable[str]) -> Choice:
    choice = Choice(labels)
    if not 0 < len(choice.options) <= MAX_LABELS:
        raise RequestError(
            f"there are {len(choice.options):,} labels. Give 1 to {MAX_LABELS:,}, or search a "
            "longer list with generate(prompt, Choice(labels), beams=8)"
        )
    return choice


def answers_of(choice: Choice, vocabulary: Vocabulary) -> dict[str, Tokens]:
    """By label. Before the job is made, whose own refusal would speak of `max_tokens`."""
    answers = {}
    for label in choice.options:
        tokens = vocabulary.encode(label)
        if b"".join(vocabulary.token_bytes[token] for token in tokens) != label.encode():
            raise RequestError(
                f"the model has no tokens to spell the label {label!r:.80}. Reword it"
            )
        if len(tokens) > MAX_LABEL_TOKENS:
            raise RequestError(
                f"the label {label!r:.80} takes {len(tokens)} tokens, but the limit is "
                f"{MAX_LABEL_TOKENS}. Shorten it"
            )
        answers[label] = (*tokens, END)
    return answers


def probabilities(
    model: Model, job: Job, answers: Mapping[str, Tokens], meter: Meter
) -> dict[str, float]:
    """That the whole answer is each label, given that it is one of them. Raises Interrupted."""
    for label, (*tokens, _) in answers.items():
        if len(tokens) > job.budget:
            raise RequestError(
                f"the label {label!r:.80} takes {len(tokens)} tokens, but there is room for "
                f"{job.budget}. Shorten it, or the prompt"
            )
    with model.turn(meter):
        logs = totals(model, job.prompt, answers.values(), job.vocabulary.end_tokens, meter)
    most = max(logs.values())
    weights = {label: exp(logs[answer] - most) for label, answer in answers.items()}
    whole = sum(weights.values())
    return {label: weights[label] / whole for label in sorted(weights, key=lambda x: -weights[x])}
