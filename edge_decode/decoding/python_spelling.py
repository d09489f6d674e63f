"""A logits processor that counts Python's spelling of a value towards JSON's.

A model often wants `['a']`, `True` or `None`. The mask alone would leave it with whatever comes
next, such as `[]` or `false`, which means something else.
"""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from edge_automata import Vocabulary
from edge_automata.runtime import Mask
from edge_decode.decoding.kernels import Floats

_WORDS = {b"True": b"true", b"False": b"false", b"None": b"null"}

_PAIRS: WeakKeyDictionary[Vocabulary, NDArray[np.intp]] = WeakKeyDictionary()


def merge_python_spellings(logits: Floats, mask: Mask, vocabulary: Vocabulary) -> None:
    """Moves, in place, the probability of each forbidden Python token to its allowed JSON twin."""
    if vocabulary not in _PAIRS:
        _PAIRS[vocabulary] = _find_pairs(vocabulary, len(logits))
    pairs = _PAIRS[vocabulary]
    is_allowed = mask[pairs // 32] >> pairs % 32 & 1
    python, json = pairs[
        :, (is_allowed[1] > is_allowed[0]) & np.isfinite(logits[pairs]).all(axis=0)
    ]
    logits[json] = np.logaddexp(logits[json], logits[python])
    logits[python] = -np.inf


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
