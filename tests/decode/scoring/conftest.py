import numpy as np
import pytest

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_decode.request import Request


@pytest.fixture
def oracle(tiny_bundle):
    """Log-probabilities before each token and after the last, from one pass with no cache."""
    session = BundleSession(Bundle.open(tiny_bundle), "cpu", 1)

    def rows(prompt, tokens):
        session.trim(0)
        logits = session.score([*prompt, *tokens])[len(prompt) - 1 :].astype(np.float64)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    return rows


@pytest.fixture
def whole(tiny, oracle):
    """The log-probability of a text and then an end token, as the answer to a bare prompt."""

    def logprob(prompt, text):
        tokens = tiny.vocabulary.encode(text)
        job = tiny.prepare(Request(prompt))
        rows = oracle(job.prompt, tokens)
        ending = np.logaddexp.reduce(rows[-1, list(tiny.vocabulary.end_tokens)])
        return sum(row[token] for row, token in zip(rows, tokens, strict=False)) + ending

    return logprob
