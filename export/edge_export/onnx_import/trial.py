"""Runs an imported graph as a device will, and checks that it agrees with itself.

There is no PyTorch model to compare with, so one long forward pass is compared with many short
ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from edge_automata import Vocabulary
from edge_automata.errors import EdgeDecodeError
from edge_automata.vocabulary.chat_tokenizer import ChatTokenizer
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_decode.tools.qualify.agreement import (
    Agreement,
    compare_logits,
    log_softmax,
    read_sample_text,
    score_in_mixed_passes,
)
from edge_devices.errors import extract_cause

_TRIAL_TOKENS = 128
_MAX_LEAK = 0.001  # a share of the logits' standard deviation


class TrialError(Exception):
    """The graph failed its trial run. The message continues "the graph ...", and has a remedy."""


@dataclass(frozen=True)
class TrialResult:
    agreement: Agreement
    """How closely the logits of several passes match those of a single pass."""
    loss: float
    """The cross-entropy on the trial text, in nats per token."""
    chance: float
    """The loss of a uniform distribution over the vocabulary."""


def encode_trial_text(vocabulary: Vocabulary) -> list[int]:
    prefix = ChatTokenizer(vocabulary).leading_tokens
    return (prefix + vocabulary.encode(read_sample_text()))[:_TRIAL_TOKENS]


def run_trial(bundle: Bundle, tokens: list[int], dynamic_quantization: bool) -> TrialResult:
    """Runs the bundle's graph on the CPU. Raises TrialError if it fails or is inconsistent."""
    graph = bundle.manifest.graphs[0]
    try:
        session = BundleSession(bundle, "cpu")
        one_pass = session.score(tokens)
        many_passes = score_in_mixed_passes(session, tokens)
        # Fused attention applies its own causal mask. With dynamic quantization, later tokens
        # always have some effect, through the scale that they share.
        leaks = (
            graph.interface != "tuned"
            and not dynamic_quantization
            and _sees_later_tokens(session, tokens)
        )
    except EdgeDecodeError as error:
        cause = extract_cause(str(error.__cause__ or error))
        raise TrialError(
            f"does not run on the CPU ({cause}). Upgrade ONNX Runtime, or make the graph again, "
            "for the CPU or at another precision."
        ) from error
    if not (np.isfinite(one_pass).all() and np.isfinite(many_passes).all()):
        raise TrialError("gives NaN or infinite logits. Use one of a higher precision.")

    if leaks:
        raise TrialError("lets a token attend to later ones. Export it with a current exporter.")

    agreement = compare_logits(one_pass, many_passes)
    # Both runs use the same weights, so int4 gets int8's limits. Only dynamic quantization, which
    # does depend on the passes, gets the looser ones.
    precision = graph.precision.replace("int4", "int8")
    if shortfall := agreement.describe_failure("int4" if dynamic_quantization else precision):
        raise TrialError(
            f"gives other logits for a text in several passes than in one: {shortfall}. Export it "
            "again with a current exporter, or at a higher precision."
        )
    losses = [-log_softmax(row)[token] for row, token in zip(one_pass, tokens[1:], strict=False)]
    return TrialResult(agreement, float(np.mean(losses)), math.log(session.width))


def _sees_later_tokens(session: BundleSession, tokens: list[int]) -> bool:
    """Whether a token's logits depend on the tokens after it, because the causal mask is missing.

    Passes of the same shape round alike, so this finds a leak that is small enough to look like
    rounding.
    """
    for past in (2, 0):
        rows = []
        for later in (tokens[3:9], tokens[9:15]):
            session.trim(past)
            rows.append(session.score([tokens[2], *later])[0])
        if (rows[0] - rows[1]).std() > _MAX_LEAK * rows[0].std():
            return True
    return False
