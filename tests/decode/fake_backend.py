"""An engine whose model is a Python function, for tests that choose what the model says."""

import numpy as np

from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.model.backends.base import ArrayKVStore
from edge_decode.model.session import Session


class FakeBackend:
    """A backend whose logits after a list of token ids are `logits_after(tokens)`.

    Its KV cache holds the token ids themselves, and `logits_after` sees what the cache holds. So
    the prefix cache and beam search really run, and a wrong trim or restore gives wrong logits.
    """

    def __init__(self, logits_after, context, can_save=True):
        self.logits_after = logits_after
        self.passes = []
        """The tokens that each forward pass ran, without those that were cached."""
        self.halted = False
        self._tokens = np.zeros(context, np.int64)
        self.kv_cache = ArrayKVStore(self._tokens.reshape(1, 1, context, 1)) if can_save else None

    def forward(self, tokens, past, positions, out):
        self.passes.append(tokens.tolist())
        self._tokens[past : past + len(tokens)] = tokens
        for row, position in zip(out, positions, strict=True):
            row[:] = self.logits_after(self._tokens[: past + position + 1].tolist())
        if self.halted:
            raise RuntimeError("the forward pass was halted")


def fake_engine(bundle_path, logits_after, *, context=None, can_save=True, **options):
    """Returns an engine with the bundle's tokenizer and grammars, and a `FakeBackend` as its model.

    `engine.backend` is that backend. `options` are the fields of `DecodeOptions`. With
    `can_save=False` the KV cache cannot be copied, as on a GPU.
    """
    bundle = Bundle.open(bundle_path)
    context = context or bundle.manifest.context
    backend = FakeBackend(logits_after, context, can_save)
    session = Session(backend, context, bundle.manifest.logits_width)
    engine = Engine(bundle, session, DecodeOptions(**options))
    engine.backend = backend
    return engine
