"""The model's own log-probabilities of given tokens, with no mask, bias or temperature."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edge_automata.runtime import BudgetMatcher
from edge_decode.errors import NonFiniteLogits
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.backends import Logits
from edge_decode.model.runner import ForwardInput, ModelRunner
from edge_decode.model.stats import StatsTracker
from edge_decode.result import TokenLogprob

END = -1
"""As the last token of an answer, it stands for any end token."""

TokenIds = tuple[int, ...]

_MAX_ROWS = 32
"""The most rows of logits in one pass. Each is as wide as the vocabulary."""


def score_tokens(
    model: ModelRunner,
    prompt: list[int],
    tokens: list[int],
    tracker: StatsTracker,
    start: int = 0,
    top: int = 0,
) -> tuple[TokenLogprob, ...]:
    """Scores an answer's tokens from index `start` on, each with the `top` likeliest there."""
    with model.turn(tracker):
        rows = compute_logprobs(model, prompt, tokens, range(start, len(tokens)), tracker)
        return tuple(
            TokenLogprob(token, float(row[token]), _find_top(row, top))
            for token, row in zip(tokens[start:], rows, strict=True)
        )


def score_answers(
    model: ModelRunner, prepared: PreparedRequest, answers: Iterable[TokenIds]
) -> dict[TokenIds, float]:
    """Returns the log-probability of each whole answer. The caller has its turn at the model.

    The prompt, and any tokens that answers start with in common, are run once.
    """
    root = _PrefixNode()
    ends = list(prepared.vocabulary.end_tokens)
    # In this order each answer finds in the KV cache all that it shares with any earlier one.
    paths = {answer: root.walk(answer) for answer in sorted(answers, reverse=True)}
    for answer, nodes in paths.items():
        places = range(sum(node.is_scored for node in nodes[:-1]), len(answer))
        rows = compute_logprobs(model, prepared.prompt, list(answer), places, prepared.tracker)
        for place, row in zip(places, rows, strict=True):
            nodes[place].score_children(row, ends)
    return {answer: nodes[-1].logprob for answer, nodes in paths.items()}


def compute_logprobs(
    model: ModelRunner,
    prompt: list[int],
    tokens: list[int],
    places: Sequence[int],
    tracker: StatsTracker,
) -> Iterator[Logits]:
    """Yields, for each place, the log-probabilities of the token after `tokens[:place]`.

    The caller has its turn at the model.
    """
    for first in range(0, len(places), _MAX_ROWS):
        some = places[first : first + _MAX_ROWS]
        positions = [len(prompt) + place - 1 for place in some]
        logits = model.forward(ForwardInput(prompt + tokens[: some[-1]], positions, tracker))
        yield from map(log_softmax, logits)


def list_allowed(matcher: BudgetMatcher, width: int) -> NDArray[np.intp]:
    """Returns the ids that the grammar allows next, among the `width` that the model scores."""
    mask = matcher.compute_mask()
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")[:width])


def log_softmax(logits: Logits) -> Logits:
    normalised: Logits = logits - np.float32(logsumexp(logits))
    return normalised


def logsumexp(values: Logits) -> float:
    most = values.max()
    if not np.isfinite(most):
        raise NonFiniteLogits
    return float(most + np.log(np.exp(values - most).sum()))


def _find_top(row: Logits, count: int) -> list[tuple[int, float]]:
    tokens = np.argpartition(-row, min(count, len(row)) - 1)[:count].tolist() if count else []
    return sorted(((token, float(row[token])) for token in tokens), key=lambda pair: -pair[1])


@dataclass
class _PrefixNode:
    """A node in the trie of the answers that are being scored."""

    children: dict[int, "_PrefixNode"] = field(default_factory=dict)
    logprob: float = 0.0
    is_scored: bool = False
    """Whether its children have their log-probabilities."""

    def walk(self, tokens: TokenIds) -> list["_PrefixNode"]:
        nodes = [self]
        for token in tokens:
            nodes.append(nodes[-1].children.setdefault(token, _PrefixNode()))
        return nodes

    def score_children(self, row: Logits, ends: list[int]) -> None:
        self.is_scored = True
        for token, child in self.children.items():
            own = logsumexp(row[ends]) if token == END else float(row[token])
            child.logprob = self.logprob + own
