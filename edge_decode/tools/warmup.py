"""`edge-decode cache-kernels`: compiles every Numba kernel into the on-disk cache.

Numba compiles a kernel for the argument types that it is called with, so a real engine makes the
calls. Only its backend is fake, so this needs neither a user's bundle nor ONNX Runtime.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_automata import EdgeDecodeError, JsonSchema, compile_grammar
from edge_automata.runtime import kernel_cache as cache
from edge_automata.runtime import warm_up_matcher
from edge_decode.bundle.integrity import hash_file
from edge_decode.bundle.manifest import Manifest
from edge_decode.bundle.reader import Bundle
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.engine import Engine
from edge_decode.examples.example import Example
from edge_decode.examples.fitting import Dataset
from edge_decode.model.backends import Logits, TokenArray
from edge_decode.model.cpu.backend import compile_kernel
from edge_decode.model.cpu.simd import CAN_COMPILE
from edge_decode.model.session import Session
from edge_decode.sampling import Sampling
from edge_decode.tools.byte_tokenizer import build_byte_tokenizer
from edge_devices.profile import KV_CACHE_TYPES

_VOCABULARY_SIZE = 257  # the bytes, and an end token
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
    """Calls every kernel once, and returns the cache files that hold the compiled code."""
    session = Session(_RandomBackend(), _CONTEXT, _VOCABULARY_SIZE)
    with tempfile.TemporaryDirectory() as folder:
        bundle = _write_tokenizer_bundle(Path(folder))
        _run_requests(Engine(bundle, session, DecodeOptions(prefix_cache=False)))
    _fit_tagger()
    for cache_type in KV_CACHE_TYPES if CAN_COMPILE else ():  # for any CPU that gets this cache
        compile_kernel(cache_type)
    if cache.unsaved:
        raise EdgeDecodeError(
            f"{cache.list_folders()[0]}: the kernels cannot be written there. Run this as a user "
            "who may write there, or set NUMBA_CACHE_DIR to another folder."
        )
    return cache.used


def _run_requests(engine: Engine) -> None:
    """Runs requests that together reach every kernel."""
    grammar = compile_grammar(_SCHEMA, engine.vocabulary)
    for sampling in _SAMPLINGS:
        engine.generate("the hall", None, 4, sampling)
        answer = engine.generate(
            "the hall",
            grammar,
            48,
            sampling,
            describe=False,
            ban=["x"],
            on_length="steer",
            decline=False,
        )
    warm_up_matcher(grammar, engine.vocabulary, answer.text)


def _fit_tagger() -> None:
    examples = [Example(f"in the {room}", {"code": room}) for room in ("hall", "kitchen")]
    Dataset(_SCHEMA, examples, None).fit(range(len(examples)))


def _write_tokenizer_bundle(folder: Path) -> Bundle:
    """Writes and opens a bundle that has a byte-level tokenizer and no graph."""
    tokenizer = build_byte_tokenizer()
    tokenizer.add_special_tokens(["<end>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<end>"}')
    with (folder / "tokenizer.json").open("rb") as file:
        files = {"tokenizer.json": hash_file(file)}
    Manifest("warmup", "none", _CONTEXT, _VOCABULARY_SIZE, (), files).write(folder)
    return Bundle.open(folder)


class _RandomBackend:
    """A backend whose logits are random."""

    kv_cache = None
    halted = False

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def forward(self, tokens: TokenArray, past: int, positions: Sequence[int], out: Logits) -> None:
        out[:] = self._random.random(out.shape, np.float32)
