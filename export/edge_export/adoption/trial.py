"""Runs an adopted graph as a device will. With no PyTorch model, it is its own yardstick."""

import math
from dataclasses import dataclass

import numpy as np

from edge_automata import Vocabulary
from edge_automata.errors import EdgeDecodeError
from edge_automata.vocabulary.marked import MarkedTextEncoder
from edge_decode.bundle import Bundle
from edge_decode.qualifying.agreement import Agreement, check_text, compare, log_softmax, walk
from edge_decode.session import Session
from edge_devices.runtime import gist

_TOKENS = 128
_MOST_LEAK = 0.001  # of the logits' spread


class Failed(Exception):
    """The graph failed its trial. The message completes "the graph ...", remedy and all."""


@dataclass(frozen=True)
class Trial:
    agreement: Agreement
    """Of a text that was fed in several passes with the same text in one."""
    loss: float
    """On that text, in nats a token."""
    chance: float
    """The loss of a model that knows nothing."""


def trial_tokens(vocabulary: Vocabulary) -> list[int]:
    opening = MarkedTextEncoder(vocabulary).leading_tokens
    return (opening + vocabulary.encode(check_text()))[:_TOKENS]


def try_graph(bundle: Bundle, tokens: list[int], rescales: bool) -> Trial:
    """`rescales` says that the graph rounds all the tokens of a pass with one scale."""
    graph = bundle.manifest.graphs[0]
    try:
        session = Session(bundle, "cpu")
        whole = session.score(tokens)
        pieces = walk(session, tokens)
        # Fused attention masks by itself, and through a shared scale every token reaches the rest.
        leaks = graph.interface != "tuned" and not rescales and _sees_ahead(session, tokens)
    except EdgeDecodeError as error:
        cause = gist(str(error.__cause__ or error))
        raise Failed(
            f"does not run on the CPU ({cause}). Upgrade ONNX Runtime, or make the graph again, "
            "for the CPU or at another precision."
        ) from error
    if not (np.isfinite(whole).all() and np.isfinite(pieces).all()):
        raise Failed("gives NaN or infinite logits. Use one of a higher precision.")

    if leaks:
        raise Failed("lets a token see those after it. Export it again with a current exporter.")

    agreement = compare(whole, pieces)
    # Both sides have the same weights, so 4-bit ones are no excuse. A shared scale is.
    precision = graph.precision.replace("int4", "int8")
    if shortfall := agreement.shortfall("int4" if rescales else precision):
        raise Failed(
            f"gives other logits for a text in several passes than in one: {shortfall}. Export it "
            "again with a current exporter, or at a higher precision."
        )
    losses = [-log_softmax(row)[token] for row, token in zip(whole, tokens[1:], strict=False)]
    return Trial(agreement, float(np.mean(losses)), math.log(session.width))


def _sees_ahead(session: Session, tokens: list[int]) -> bool:
    """Passes of one shape round alike, so this finds a lost mask that rounding could hide."""
    for past in (2, 0):
        rows = []
        for later in (tokens[3:9], tokens[9:15]):
            session.trim(past)
            rows.append(session.score([tokens[2], *later])[0])
        if (rows[0] - rows[1]).std() > _MOST_LEAK * rows[0].std():
            return True
    return False
