"""Measures how closely logits agree with a reference, however the text is cut into passes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from edge_decode.model.backends import Logits
from edge_decode.model.session import Session

MAX_SAMPLE_TOKENS = 600

_MIXED_LENGTHS = (1, 1, 2, 3, 1, 4, 7, 8, 12, 16, 17)
_REJECTED_TOKENS = 2  # added to every other short pass and trimmed again, like a rejected draft
_COMPARED_LENGTHS = (1, 2, 3, 7, 12, 16)
_COMPARED_TOKENS = 48

# The lowest top-1 agreement and highest KL divergence for each precision. They catch a wrong graph
# or a model that quantizes badly, and leave room for near ties, which rounding flips.
_LIMITS = {"fp32": (0.97, 0.001), "fp16": (0.95, 0.005), "int8": (0.9, 0.03), "int4": (0.5, 0.5)}


@dataclass(frozen=True)
class Agreement:
    top1: float
    """The share of positions at which both sets of logits have the same top token."""
    kl: float
    """The mean KL divergence of the next-token distribution from the reference's, in nats."""
    positions: int

    def describe_failure(self, *precisions: str) -> str | None:
        """Says how this misses the limits of the coarsest precision, or returns None. NaN fails."""
        min_top1, max_kl = min(_LIMITS[precision] for precision in precisions)
        if self.top1 >= min_top1 and self.kl <= max_kl:
            return None
        return (
            f"top-1 agreement {self.top1:.1%} (at least {min_top1:.0%} wanted), KL divergence "
            f"{self.kl:.2g} (at most {max_kl} wanted)"
        )

    def __str__(self) -> str:
        return f"top-1 agreement {self.top1:.1%}, KL divergence {self.kl:.2g}"


def read_sample_text() -> str:
    """Returns a mix of prose, code and JSON that no quantization is calibrated on."""
    return files(__package__).joinpath("check_text.txt").read_text(encoding="utf-8")


def score_in_mixed_passes(session: Session, tokens: Sequence[int]) -> Logits:
    """Returns the logits after each token, from `run_mixed_passes`."""
    return np.concatenate(list(run_mixed_passes(session, tokens)))


def run_mixed_passes(session: Session, tokens: Sequence[int]) -> Iterator[Logits]:
    """Yields the logits of consecutive passes, which use the KV cache as decoding does.

    A prefill comes first, then short passes of which some are partly trimmed, then a long pass.
    """
    session.trim(0)
    yield session.score(tokens[: len(tokens) // 2])
    for index, count in enumerate(_MIXED_LENGTHS):
        start = session.length
        if start + count + _REJECTED_TOKENS > len(tokens):
            break
        rejected = tokens[: index % 2 * _REJECTED_TOKENS]
        yield session.score([*tokens[start : start + count], *rejected])[:count]
        session.trim(start + count)
    yield session.score(tokens[session.length :])


def compare_pass_lengths(session: Session, tokens: Sequence[int]) -> dict[int, Agreement]:
    """Compares short forward passes of each length with one long pass, over the last tokens.

    Each length may have kernels or a CUDA graph of its own. A mean over a whole text would hide a
    fault in one of them.
    """
    start = len(tokens) - min(_COMPARED_TOKENS, len(tokens) // 2)
    tail = tokens[start:]
    session.trim(0)
    session.forward(tokens[:start], [])
    expected = session.score(tail)
    agreements = {}
    for length in _COMPARED_LENGTHS:
        # Fill the KV cache with wrong rows first, to expose a pass that fails to write its own.
        session.trim(start)
        session.forward(tail[::-1], [])
        session.trim(start)
        rows = [session.score(tail[at : at + length]) for at in range(0, len(tail), length)]
        agreements[length] = compare_logits(expected, np.concatenate(rows))
    return agreements


def compare_logits(expected: Logits, actual: Logits) -> Agreement:
    """Compares two arrays of [positions, logits width]."""
    total = 0.0
    for rows in zip(expected, actual, strict=True):
        p, q = map(log_softmax, rows)
        total += float(np.exp(p) @ (p - q))
    top1 = float(np.mean(expected.argmax(axis=1) == actual.argmax(axis=1)))
    return Agreement(top1, total / len(expected), len(expected))


def log_softmax(row: Logits) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        shifted: NDArray[np.float64] = row.astype(np.float64) - row.max()
    return shifted - float(np.log(np.exp(shifted).sum()))
