"""Logits processors for a model that spells JSON in a way that the grammar forbids.

It often wants `['a']`, `True`, `None`, or a new line after `{`. The mask alone would leave it with
whatever comes next, such as `[]`, `false` or `{}`, which means something else.
"""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from edge_automata import Vocabulary
from edge_automata.runtime import Mask
from edge_decode.decoding.kernels import Floats

_WORDS = {b"True": b"true", b"False": b"false", b"None": b"null"}
_CLOSING_PENALTY = 30.0

_BY_START: WeakKeyDictionary[Vocabulary, dict[bytes, NDArray[np.intp]]] = WeakKeyDictionary()
_PAIRS: WeakKeyDictionary[Vocabulary, NDArray[np.intp]] = WeakKeyDictionary()


def merge_python_spellings(logits: Floats, mask: Mask, vocabulary: Vocabulary) -> None:
    """Moves, in place, the probability of each forbidden Python token to its allowed JSON twin."""
    if vocabulary not in _PAIRS:
        _PAIRS[vocabulary] = _find_pairs(vocabulary, len(logits))
    pairs = _PAIRS[vocabulary]
    is_allowed = mask[pairs // 32] >> pairs % 32 & 1
    if not (is_respelled := is_allowed[1] > is_allowed[0]).any():
        return
    python, json = pairs[:, is_respelled & np.isfinite(logits[pairs]).all(axis=0)]
    logits[json] = np.logaddexp(logits[json], logits[python])
    logits[python] = -np.inf


def keep_open(logits: Floats, data: bytearray, vocabulary: Vocabulary) -> None:
    """Lowers, in place, the tokens that close a bracket in which the model wants a new line."""
    if not data.endswith((b"{", b"[")):
        return
    texts, best = vocabulary.token_bytes, int(logits.argmax())
    if best < len(texts) and texts[best].isspace():
        closers = find_tokens_starting(b"}]", vocabulary)
        logits[closers[closers < len(logits)]] -= _CLOSING_PENALTY


def find_tokens_starting(starts: bytes, vocabulary: Vocabulary) -> NDArray[np.intp]:
    """Returns the ids of the tokens whose first byte is one of these."""
    found = _BY_START.setdefault(vocabulary, {})
    if starts not in found:
        found[starts] = np.flatnonzero(
            [text[:1] in starts and text != b"" for text in vocabulary.token_bytes]
        )
    return found[starts]


def _find_pairs(vocabulary: Vocabulary, width: int) -> NDArray[np.intp]:
    """Returns [2, pairs]: the ids of Python's tokens, and of JSON's."""
    texts = vocabulary.token_bytes[:width]
    wanted = {}
    for token, text in enumerate(texts):
        if (word := text.lstrip(b" ")) in _WORDS:
            wanted[text.replace(word, _WORDS[word])] = token
        elif text.endswith(b"'") and not text[:-1].strip(b" [{:,"):
            wanted[text[:-1] + b'"'] = token
    pairs = [(wanted[text], token) for token, text in enumerate(texts) if text in wanted]
    return np.array(pairs, np.intp).reshape(-1, 2).T
