"""A logits processor that leans a tool's arguments towards the words and numbers of the input.

Most arguments are copied, and a small model often drifts from the copy or makes a value up. The
bias is small, so a model that is sure of another value, such as 0.03 for "3%", still writes it.
"""

import re
from collections import Counter
from functools import lru_cache

import numpy as np

from edge_automata import Vocabulary
from edge_automata.runtime import DOUBLE_QUOTES
from edge_decode.decoding.kernels import Floats
from edge_decode.decoding.spelling import find_tokens_starting
from edge_decode.parsers.mentions import find_numbers
from edge_decode.parsers.tools import ToolsParser

_BIAS = 2.0
_MAX_SOURCE = 2_000
"""Of a longer input, only this many of the last characters count."""
_MAX_ARGUMENTS = 400
"""Past this many characters of one call's arguments, there is no bias."""
_OPEN_STRING = re.compile(r'(?:": |\[|, )"([^"\\]*)\Z')
_OPEN_NUMBER = re.compile(r'(?:":|\[|,)( ?)(-?[\d.]*)\Z')
_PIECE = re.compile(r"\s?(?:\w+|[^\w\s])")
_WORD_START = re.compile(r"(?<![\w@.])\w")
_VALUE = re.compile(r'(?:": |\[|, )(?:"([^"]*)"(?!:)|(-?[\d.]+)(?=[,\]}]))')


class CopyBias:
    def __init__(self, source: str, parser: ToolsParser, vocabulary: Vocabulary) -> None:
        self._source = source[-_MAX_SOURCE:]
        self._starts = [match.start() for match in _WORD_START.finditer(self._source)]
        self._numbers = Counter(f"{it.value.normalize():f}" for it in find_numbers(self._source))
        self._parser, self._vocabulary = parser, vocabulary
        syntax = parser.syntax
        self._quotings = (*syntax.quotings, *(() if syntax.nests else (DOUBLE_QUOTES,)))
        self._number_closers = f",]}}{(syntax.padding or syntax.closing)[0]}".encode()
        self._encode = lru_cache(None)(vocabulary.encode)

    def apply(self, logits: Floats, data: bytearray) -> None:
        """Raises, in place, the tokens that go on with a copy, or that close one which is whole."""
        arguments = self._parser.transcribe_last_call(bytes(data)).decode(errors="ignore")
        if len(arguments) > _MAX_ARGUMENTS:
            return
        string = _OPEN_STRING.search(arguments)
        if (value := string or _OPEN_NUMBER.search(arguments)) is None:
            return
        if value[0].startswith(",") and arguments.rfind("[") <= max(map(arguments.rfind, "]{")):
            return  # it is a key
        earlier = [text or number for text, number in _VALUE.findall(arguments)]
        # The JSON lacks whatever follows a value in the answer, until that is whole.
        if string:
            begun = string[1]
            open_quotings = (
                it for it in self._quotings if data.endswith((it.quote + it.escape(begun)).encode())
            )
            if (quoting := next(open_quotings, None)) is None:
                return
            rests = set(map(quoting.escape, self._continue_text(begun, earlier)))
            closers = quoting.quote[0].encode()
        else:
            begun = value[2]
            if not (data.endswith(begun.encode()) and (begun or value[1] or value[0] == "[")):
                return
            left = self._numbers - Counter(earlier) if not begun else self._numbers
            rests = {it.removeprefix(begun) for it in left if it.startswith(begun)}
            closers = self._number_closers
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
