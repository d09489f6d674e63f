"""The log-probabilities of whole answers to one prompt. What they share is run once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from edge_decode.decoding.meter import Meter
from edge_decode.decoding.model import Model
from edge_decode.kernels.pick import Floats
from edge_decode.scoring.logprobs import distributions, log_total

END = -1
"""As the last token of an answer: whichever end token."""

Tokens = tuple[int, ...]


@dataclass
class _Node:
    """A prefix of some answers."""

    children: dict[int, "_Node"] = field(default_factory=dict)
    logprob: float = 0.0
    is_read: bool = False
    """Whether its children have their log-probabilities."""

    def path(self, tokens: Tokens) -> list["_Node"]:
        nodes = [self]
        for token in tokens:
            nodes.append(nodes[-1].children.setdefault(token, _Node()))
        return nodes

    def read(self, row: Floats, ends: Sequence[int]) -> None:
        self.is_read = True
        for token, child in self.children.items():
            own = log_total(row[list(ends)]) if token == END else float(row[token])
            child.logprob = self.logprob + own


def totals(
    model: Model, prompt: list[int], answers: Iterable[Tokens], ends: Sequence[int], meter: Meter
) -> dict[Tokens, float]:
    """Needs a turn at the model."""
    root = _Node()
    # In this order each answer finds in the cache all that it shares with any earlier one.
    paths = {answer: root.path(answer) for answer in sorted(answers, reverse=True)}
    for answer, nodes in paths.items():
        places = range(sum(node.is_read for node in nodes[:-1]), len(answer))
        rows = distributions(model, prompt, list(answer), places, meter)
        for place, row in zip(places, rows, strict=True):
            nodes[place].read(row, ends)
    return {answer: nodes[-1].logprob for answer, nodes in paths.items()}
