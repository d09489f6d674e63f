"""How near one graph's logits are to a reference's, over every way of using the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from edge_decode.graphs import Logits
from edge_decode.session import Session

MAX_TOKENS = 600

_SHORT_PASSES = (1, 1, 2, 3, 1, 4, 7, 8, 12, 16, 17)
_REJECTED = 2  # tokens at the end of each short pass that are trimmed again, as a draft's may be

# The least top-1 agreement and the most KL divergence, from the finest precision on. They catch a
# wrong graph or a model that quantizes badly, and leave room for near ties, which rounding flips.
_LIMITS = {"fp32": (0.97, 0.001), "fp16": (0.95, 0.005), "int8": (0.8, 0.05), "int4": (0.4, 0.8)}


@dataclass(frozen=True)
class Agreement:
    top1: float
    """The share of positions at which both prefer the same token."""
    kl: float
    """Of the next-token distribution from the reference's: the mean, in nats."""
    positions: int

    def shortfall(self, *precisions: str) -> str | None:
        """How it misses the limits of the coarsest of these, if it does. NaN misses them."""
        least_top1, most_kl = min(_LIMITS[precision] for precision in precisions)
        if self.top1 >= least_top1 and self.kl <= most_kl:
            return None
        return (
            f"top-1 agreement {self.top1:.1%} (at least {least_top1:.0%} wanted), KL divergence "
            f"{self.kl:.2g} (at most {most_kl} wanted)"
        )

    def __str__(self) -> str:
        return f"top-1 agreement {self.top1:.1%}, KL divergence {self.kl:.2g}"


def check_text() -> str:
    """Prose, code and JSON, on which no graph is calibrated."""
    return files(__package__).joinpath("check_text.txt").read_text(encoding="utf-8")


def walk(session: Session, tokens: Sequence[int]) -> Logits:
    """The logits after each token, from a prompt, short passes with trims, and a long pass."""
    session.trim(0)
    rows = [session.score(tokens[: len(tokens) // 2])]
    for turn, count in enumerate(_SHORT_PASSES):
        start = session.length
        if start + count + _REJECTED > len(tokens):
            break
        rejected = tokens[: turn % 2 * _REJECTED]
        rows.append(session.score([*tokens[start : start + count], *rejected])[:count])
        session.trim(start + count)
    rows.append(session.score(tokens[session.length :]))
    return np.concatenate(rows)


def compare(expected: Logits, actual: Logits) -> Agreement:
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
