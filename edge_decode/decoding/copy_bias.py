"""A logits processor that leans a tool's arguments towards the words and numbers of the input.

Most arguments are copied, and a small model often drifts from the copy or makes a value up. The
bias is small, so a model that is sure of another value, such as 0.03 for "3%", still writes it.
"""

import re
from collections import Counter
from functools import lru_cache

import numpy as np

from edge_automata import Vocabulary
from edge_decode.decoding.kernels import Floats
from edge_decode.decoding.spelling import find_tokens_starting
from edge_decode.parsers.mentions import find_numbers

_BIAS = 2.0
_MAX_SOURCE = 2_000
"""Of a longer input, only this many of the last characters count."""
_TAIL_BYTES = 400
_OPEN_STRING = re.compile(r'(?:": |\[|, )"([^"\\]*)\Z')
_OPEN_NUMBER = re.compile(r'(?:":|\[|,)( ?)(-?[\d.]*)\Z')
_PIECE = re.compile(r"\s?(?:\w+|[^\w\s])")
_WORD_START = re.compile(r"(?<![\w@.])\w")
_ARGUMENTS = re.compile(r'"(?:arguments|parameters)": ')
_VALUE = re.compile(r'(?:": |\[|, )(?:"([^"]*)"(?!:)|(-?[\d.]+)(?=[,\]}]))')


class CopyBias:
    def __init__(self, source: str, vocabulary: Vocabulary) -> None:
        self._source = source[-_MAX_SOURCE:]
        self._starts = [match.start() for match in _WORD_START.finditer(self._source)]
        self._numbers = Counter(f"{it.value.normalize():f}" for it in find_numbers(self._source))
        self._vocabulary = vocabulary
        self._encode = lru_cache(None)(vocabulary.encode)

    def apply(self, logits: Floats, data: bytearray) -> None:
        """Raises, in place, the tokens that go on with a copy, or that close one which is whole."""
        _, *calls = _ARGUMENTS.split(data[-_TAIL_BYTES:].decode(errors="ignore"))
        if not calls:
            return
        arguments = calls[-1]
        earlier = [text or number for text, number in _VALUE.findall(arguments)]
        if string := _OPEN_STRING.search(arguments):
            is_in_array = arguments.rfind("[") > max(map(arguments.rfind, "]{"))
            if string[0].startswith(",") and not is_in_array:
                return  # it is a key
            rests, closers = self._continue_text(string[1], earlier), b'"'
        elif number := _OPEN_NUMBER.search(arguments):
            begun = number[2]
            left = self._numbers - Counter(earlier) if not begun else self._numbers
            rests = {it.removeprefix(begun) for it in left if it.startswith(begun)}
            if not (begun or number[1] or arguments.endswith("[")):
                return
            closers = b",]}"
        else:
            return
        tokens = [token for rest in rests if rest for token in self._encode(rest)[:1]]
        raised = np.unique(
            np.concatenate(
                [tokens, find_tokens_starting(closers, self._vocabulary) if "" in rests else []]
            )
        ).astype(np.intp)
        logits[raised[raised < len(logits)]] += _BIAS

    def _continue_text(self, begun: str, earlier: list[str]) -> set[str]:
        """Returns the next piece of each phrase that starts so, and "" if it may end here."""
        source, rests = self._source, set()
        for start in self._starts:
            end = start + len(begun)
            if source[start:end].lower() != begun.lower():
                continue
            if not begun and any(it and source.startswith(it, start) for it in earlier):
                continue
            if piece := _PIECE.match(source, end):
                rests.add(piece[0])
                if not begun:
                    rests.update((piece[0].lower(), piece[0].capitalize()))
            if begun and not (source[end : end + 1].isalnum() and begun[-1].isalnum()):
                rests.add("")
        return rests
