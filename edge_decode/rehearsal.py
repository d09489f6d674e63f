"""Calls every kernel once, so that all are in the cache before a device is sealed.

A kernel is compiled for the types that it is called with, so the calls are made by a real engine.
Only its model is a stand-in, which needs neither a bundle of the user's nor ONNX Runtime.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tokenizers

from edge_automata import EdgeDecodeError, JsonSchema, compile_grammar
from edge_automata.grammar import compiled_for
from edge_automata.kernels import cache, earley, masks
from edge_automata.parse import Parse
from edge_automata.tables.layout import FIRST
from edge_decode.bundle import Bundle
from edge_decode.decoding.levers import Levers
from edge_decode.engine import Engine
from edge_decode.graphs import Logits, Read
from edge_decode.manifest import Manifest
from edge_decode.sampling import Sampling
from edge_decode.session import Session
from edge_decode.storage.checksums import describe

_TOKENS = 257  # the bytes, and an end token
_CONTEXT = 1024
_SCHEMA = JsonSchema(
    {
        "properties": {
            "room": {"enum": ["hall", "kitchen"]},
            "code": {"type": "string", "pattern": "^[aé]+$", "minLength": 2, "maxLength": 9},
            "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
        },
        "required": ["room", "code"],
        "type": "object",
    },
    extra_keys=True,
)
_SAMPLINGS = (Sampling(), Sampling(1.0, 0, top_k=9, top_p=0.9, repetition_penalty=1.1, stop=["}"]))


def cache_kernels() -> set[Path]:
    """Returns the files of the cache that hold them."""
    with tempfile.TemporaryDirectory() as folder:
        _rehearse(Engine(_empty_bundle(Path(folder)), _Noise(), Levers(prefixes=False)))
    if cache.unsaved:
        raise EdgeDecodeError(
            f"{cache.folders()[0]}: the kernels cannot be written there. Run this as a user who "
            "may write there, or set NUMBA_CACHE_DIR to another folder."
        )
    return cache.used


def _rehearse(engine: Engine) -> None:
    grammar = compile_grammar(_SCHEMA, engine.vocabulary)
    for sampling in _SAMPLINGS:
        engine.generate("the hall", None, 4, sampling)
        answer = engine.generate(
            "the hall", grammar, 48, sampling, describe=False, ban=["x"], on_length="steer"
        )
    grammar.accepts(answer.text)
    matcher, mask = grammar.matcher(), np.zeros(-(-_TOKENS // 32), np.int32)
    matcher.forced_bytes()
    matcher.fill_mask(mask)
    if not matcher.is_accepting:
        matcher.advance(0)
    # What a matcher calls only when a row is missing or its chart is full.
    tables = compiled_for(grammar, engine.vocabulary).tables
    Parse(tables).run_with_rows(masks.fill_mask, FIRST, mask)
    Parse(tables).run(earley.advance, FIRST, tables.lexicon.trie, 0)


def _empty_bundle(folder: Path) -> Bundle:
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({letter: token for token, letter in enumerate(alphabet)}, [])
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<end>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<end>"}')
    with (folder / "tokenizer.json").open("rb") as file:
        files = {"tokenizer.json": describe(file)}
    Manifest("noise", "none", _CONTEXT, _TOKENS, (), files).write(folder)
    return Bundle.open(folder)


class _Noise(Session):
    def __init__(self) -> None:
        self.device, self.context, self.width, self.length = "cpu", _CONTEXT, _TOKENS, 0
        self.few, self.can_save = 8, False
        self._dice = np.random.default_rng(0)

    def read(self, tokens: Sequence[int], reads: Sequence[Read]) -> Logits:
        self.length += len(tokens)
        return self._dice.random((len(reads), self.width), np.float32)
