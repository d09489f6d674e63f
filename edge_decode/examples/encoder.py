"""The sentence encoder: a small ONNX model that turns text into vectors, on one CPU thread."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from edge_automata.runtime import delaying_forks
from edge_decode.bundle.onnx_model import find_external_files
from edge_decode.bundle.reader import ENCODER_GRAPH, ENCODER_TOKENIZER, Bundle
from edge_decode.errors import BundleError
from edge_devices import ProviderError, Target, open_graph

Floats = NDArray[np.float32]

_MAX_TOKENS = 256
"""Sentence encoders are trained on no more. The rest of a longer text is not encoded."""
_MAX_CHARACTERS = 16 * _MAX_TOKENS
_CACHED_TEXTS = 4096
_MULTILINGUAL_TOKENS = 100_000
"""An encoder with a larger vocabulary than this is taken to read every language."""
_MAX_UNKNOWN_SHARE = 1 / 3
_ENGLISH_WORDS = {
    "the",
    "and",
    "you",
    "your",
    "my",
    "to",
    "of",
    "for",
    "it",
    "are",
    "that",
    "this",
} | {*("what", "who", "how", "when", "where", "why", "can", "please", "with", "from", "some", "is")}
_FOREIGN_WORDS = {
    "de",
    "la",
    "le",
    "les",
    "el",
    "il",
    "en",
    "et",
    "un",
    "une",
    "una",
    "que",
    "du",
} | {*("der", "das", "den", "ein", "und", "im", "aus", "auf", "ist", "di", "da", "het", "een", "y")}
"""Common words of other languages that an English vocabulary has too."""
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Encoding:
    sentence: Floats
    """[width], of length 1: the mean of the last layer."""
    tokens: Floats
    """[tokens, layers * width]: the layers that the graph gives out, side by side."""
    offsets: list[tuple[int, int]]
    """Where each token starts and ends, in characters."""


class Encoder:
    """Threads may share one. Raises ValueError if the graph or the tokenizer cannot be used."""

    @delaying_forks()
    def __init__(self, graph: bytes, tokenizer: bytes) -> None:
        if find_external_files(graph):
            raise ValueError("its graph takes weights from another file")
        try:
            self._tokenizer = Tokenizer.from_buffer(tokenizer)
            self._session = open_graph(graph, Target("cpu"))
        except ProviderError:
            raise
        except Exception as error:  # tokenizers raises no narrower class
            raise ValueError(str(error)) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.encode_special_tokens = True  # so "[SEP]" in a user's text stays text
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.embed = lru_cache(_CACHED_TEXTS)(self._embed)
        """Returns a sentence's vector, from a cache. It is for texts that many requests share."""

    @delaying_forks()
    def encode(self, text: str) -> Encoding:
        encoded = self._tokenizer.encode(text[:_MAX_CHARACTERS])
        ids = np.array([encoded.ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        layers = self._session.run(None, {name: feed[name] for name in self._inputs})
        mean = layers[0][0].mean(axis=0)
        tokens = np.concatenate([layer[0] for layer in layers], axis=1)
        return Encoding(mean / np.linalg.norm(mean), tokens, encoded.offsets)

    def can_read(self, text: str) -> bool:
        """Whether the text seems to be in a language of the encoder.

        For an English one, the commonest words and the script tell. If they do not, it can read a
        text if it has a token for most of its words.
        """
        if self._tokenizer.get_vocab_size(False) > _MULTILINGUAL_TOKENS:
            return True
        words = _WORD.findall(text[:_MAX_CHARACTERS].lower())
        english = sum(word in _ENGLISH_WORDS for word in words)
        foreign = sum(word in _FOREIGN_WORDS or not word.isascii() for word in words)
        if english != foreign:
            return english > foreign
        return sum(not self._has_token(word) for word in words) <= _MAX_UNKNOWN_SHARE * len(words)

    def _has_token(self, word: str) -> bool:
        spellings = (word, f"▁{word}", f"Ġ{word}")  # WordPiece, SentencePiece and byte-level BPE
        return any(self._tokenizer.token_to_id(spelling) for spelling in spellings)

    def _embed(self, text: str) -> Any:
        return self.encode(text).sentence


def load_encoder(bundle: Bundle) -> Encoder | None:
    """Returns the bundle's encoder, or None if it has none."""
    if ENCODER_GRAPH not in bundle.manifest.added or not bundle.has_added(ENCODER_GRAPH):
        return None
    try:
        return Encoder(bundle.read_added(ENCODER_GRAPH), bundle.read_added(ENCODER_TOKENIZER))
    except (ValueError, ProviderError) as error:
        raise BundleError(
            f"{bundle.path}: its sentence encoder cannot be loaded: {error}. Export it again."
        ) from error
