"""Classification: the probability of each label as the model's whole answer."""

from collections.abc import Iterable, Mapping
from math import exp

from edge_automata import Choice, Vocabulary
from edge_decode.errors import RequestError
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.runner import ModelRunner
from edge_decode.scoring.logprobs import END, TokenIds, score_answers

MAX_LABELS = 1000
"""Each label takes a forward pass."""
MAX_TOKENS = 256


def make_choice(labels: Iterable[str]) -> Choice:
    choice = Choice(labels)
    if not 0 < len(choice.options) <= MAX_LABELS:
        raise RequestError(
            f"there are {len(choice.options):,} labels. Give 1 to {MAX_LABELS:,}, or search a "
            "longer list with generate(prompt, Choice(labels), beams=8)"
        )
    return choice


def tokenize_labels(choice: Choice, vocabulary: Vocabulary) -> dict[str, TokenIds]:
    """Returns each label's tokens. Call it before `prepare`, whose error would blame max_tokens."""
    answers = {}
    for label in choice.options:
        tokens = vocabulary.encode(label)
        if b"".join(vocabulary.token_bytes[token] for token in tokens) != label.encode():
            raise RequestError(
                f"the model has no tokens to spell the label {label!r:.80}. Reword it"
            )
        if len(tokens) > MAX_TOKENS:
            raise RequestError(
                f"the label {label!r:.80} takes {len(tokens)} tokens, but the limit is "
                f"{MAX_TOKENS}. Shorten it"
            )
        answers[label] = (*tokens, END)
    return answers


def score_labels(
    model: ModelRunner, prepared: PreparedRequest, answers: Mapping[str, TokenIds]
) -> dict[str, float]:
    """Returns each label's probability, given that the answer is one. Raises Interrupted."""
    for label, (*tokens, _) in answers.items():
        if len(tokens) > prepared.budget:
            raise RequestError(
                f"the label {label!r:.80} takes {len(tokens)} tokens, but there is room for "
                f"{prepared.budget}. Shorten it, or the prompt"
            )
    with model.turn(prepared.tracker):
        logs = score_answers(model, prepared, answers.values())
    most = max(logs.values())
    weights = {label: exp(logs[answer] - most) for label, answer in answers.items()}
    whole = sum(weights.values())
    return {label: weights[label] / whole for label in sorted(weights, key=lambda x: -weights[x])}
