"""Which tokens are raised at each point of a call, in each format."""

import numpy as np
import pytest

from edge_automata import Tools, Vocabulary
from edge_automata.runtime import CALL_FORMATS
from edge_decode.decoding.copy_bias import CopyBias
from edge_decode.parsers.tools import ToolsParser
from edge_decode.parsers.writer import write_answer
from tests.families import family_folder

TYPES = {"a": "string", "b": "integer", "c": "array", "d": "integer"}
TOOL = {"name": "f", "parameters": {"properties": {k: {"type": it} for k, it in TYPES.items()}}}
CALL = {"name": "f", "arguments": {"a": "Qz'K", "b": 47, "c": ["Wx"], "d": 58}}


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.load(family_folder("small_bytes"))


@pytest.mark.parametrize("format", CALL_FORMATS)
def test_a_copy_is_raised_and_so_is_its_end_but_nothing_between_values(vocabulary, format):
    spec = Tools([TOOL], parallel=True, format=format)
    bias = CopyBias("Qz'K 47 Wx 58", ToolsParser(spec), vocabulary)
    text = write_answer(spec, {"calls": [CALL, CALL]}).encode()

    def list_raised(at):
        logits = np.zeros(len(vocabulary), np.float32)
        bias.apply(logits, bytearray(text[:at]))
        return [vocabulary.token_bytes[token] for token in np.flatnonzero(logits)]

    def is_raised(at):
        return any(text.startswith(token, at) for token in list_raised(at))

    for find in (text.index, text.rindex):
        for value in (b"Qz", b"47", b"Wx", b"58"):
            assert all(is_raised(find(value) + offset) for offset in range(3)), value
        assert is_raised(find(b"K") + 1)
        assert not list_raised(find(b"K") + 2) and not list_raised(find(b"47") + 3)
        assert not list_raised(find(b"58") + 3)
    assert not any(map(list_raised, range(text.index(b"f") + 1)))
