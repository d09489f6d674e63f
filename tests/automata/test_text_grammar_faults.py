"""Kinds of fault that users met in other engines' regex, GBNF and choice grammars.

The cases are model-labelled. Each text goes through the masks token by token.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from edge_automata import Choice, Gbnf, Regex, compile_grammar
from tests.families import family_vocabulary

SPECS = {"regex": Regex, "gbnf": Gbnf, "choice": Choice}
LINES = Path(__file__).with_name("text_grammar_faults.jsonl").read_bytes().splitlines()


def passes_masks(grammar, vocabulary, text):
    matcher = grammar.matcher()
    mask = np.zeros((len(vocabulary) + 31) // 32, np.int32)

    def allowed(token):
        matcher.fill_mask(mask)
        return bool(int(mask[token // 32]) >> token % 32 & 1)

    return all(allowed(token) and matcher.advance(token) for token in vocabulary.encode(text)) and (
        allowed(vocabulary.end_tokens[0])
    )


@pytest.mark.parametrize("family", ["smollm2", "small_fallback"])
@pytest.mark.parametrize("case", [json.loads(line) for line in LINES], ids=lambda case: case["id"])
def test_fault(case, family):
    vocabulary = family_vocabulary(family)
    grammar = compile_grammar(SPECS[case["kind"]](case["grammar"]), vocabulary)
    texts = case["accept"] + case["reject"]
    assert [text for text in texts if passes_masks(grammar, vocabulary, text)] == case["accept"]
