"""Compares each mask with a check of every token, for every tokenizer family."""

from random import Random

import pytest
import regex

from edge_automata import Choice, GrammarError, JsonSchema, Regex, compile_grammar
from tests.automata.masks import advancing, allowed, text_tokens
from tests.conftest import IS_FULL
from tests.families import FAMILIES, SMALL_FAMILIES, family_vocabulary

WIDE = (
    rb"[\xc2-\xdf][\x80-\xbf]|\xe0[\xa0-\xbf][\x80-\xbf]|\xed[\x80-\x9f][\x80-\xbf]"
    rb"|[\xe1-\xec\xee\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}"
    rb"|[\xf1-\xf3][\x80-\xbf]{3}|\xf4[\x80-\x8f][\x80-\xbf]{2}"
)
ESCAPE = (
    rb'\\["\\/bfnrt]|\\u(?i:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2})'
    rb"|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})"
)
CHAR = rb"(?:[ !#-\[\]-\x7f]|" + WIDE + b"|" + ESCAPE + b")"
RECORD = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 2, "maxLength": 7},
        "tags": {"type": "array", "items": {"enum": ["a", "é", True]}, "maxItems": 2},
        "b": {"type": "string"},
    },
    "required": ["name", "b"],
}
TAG = '(?:"a"|"é"|true)'.encode()

# Each grammar, and the same language written by hand over bytes for another engine.
CASES = {
    "schema": (
        JsonSchema(RECORD, key_order="declared"),
        rb'\{"name": "%b{2,7}"(?:, "tags": \[(?:%b(?:, %b)?)?\])?, "b": "%b*"\}'
        % (CHAR, TAG, TAG, CHAR),
    ),
    "regex": (
        Regex(r"( the| a)+ [^,]{0,90},\d"),
        rb"(?: the| a)+ (?:[\0-+\--\x7f]|%b){0,90},\d" % WIDE,
    ),
    "choice": (
        Choice(["the", "the kitchen", " café", "日本語", "😀"]),
        "the|the kitchen| café|日本語|😀".encode(),
    ),
}


def make_chooser(family, seed):
    """The chooser prefers tokens with punctuation or broken characters, which end free text."""
    vocabulary, rng = family_vocabulary(family), Random(seed)
    tokens = text_tokens(vocabulary)
    rare = {token for token, text in tokens.items() if not text.strip().isalpha()}
    closing = {token for token, text in tokens.items() if b'"' in text or b"," in text}

    def choose(mask):
        pool = mask & rng.choice([rare, closing, closing, mask]) or mask
        return rng.choice(sorted(pool - set(vocabulary.end_tokens)) or [None])

    return vocabulary, tokens, choose


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("family", FAMILIES + SMALL_FAMILIES)
def test_masks_equal_another_engines_verdict_on_every_token(family, case):
    spec, pattern = CASES[case]
    oracle = regex.compile(pattern)
    vocabulary, tokens, choose = make_chooser(family, 0)
    grammar = compile_grammar(spec, vocabulary, precompute=family != "gpt2")
    is_quick = family in SMALL_FAMILIES or (len(tokens) < 60_000 and case != "regex")
    for _ in range(12 if family in SMALL_FAMILIES else 1):
        matcher, text = grammar.matcher(), b""
        for _ in range(25 if is_quick or (IS_FULL and case != "regex") else 5):
            firsts = {b for b in range(256) if oracle.fullmatch(text + bytes([b]), partial=True)}
            expected = {
                token
                for token, more in tokens.items()
                if more[0] in firsts and oracle.fullmatch(text + more, partial=True)
            }
            expected.update(vocabulary.end_tokens if oracle.fullmatch(text) else ())
            mask = allowed(matcher, vocabulary)
            assert mask, text
            assert mask == expected, text
            if (token := choose(mask)) is None:
                break
            assert matcher.advance(token)
            text += tokens[token]


@pytest.mark.parametrize("family", FAMILIES + SMALL_FAMILIES)
def test_masks_equal_advancing_by_every_token(family):
    tree = {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"type": "object"}]}, "minItems": 1}
    vocabulary, _, choose = make_chooser(family, 1)
    grammar = compile_grammar(JsonSchema(tree, whitespace="flexible"), vocabulary, precompute=False)
    for _ in range(10 if family in SMALL_FAMILIES else 1):
        matcher = grammar.matcher()
        for _ in range(20 if family in SMALL_FAMILIES else 5):
            mask = allowed(matcher, vocabulary)
            assert mask == advancing(matcher, vocabulary)
            if (token := choose(mask)) is None:
                break
            matcher.advance(token)


@pytest.mark.parametrize(("family", "lacking"), [("small_bytes", "~"), ("small_unigram", "ж")])
def test_no_token_leads_to_text_that_cannot_be_spelled(family, lacking):
    vocabulary = family_vocabulary(family)
    matcher = compile_grammar(Choice([f"a{lacking}", "b"]), vocabulary).matcher()
    assert [vocabulary.token_bytes[token] for token in allowed(matcher, vocabulary)] == [b"b"]
    with pytest.raises(GrammarError, match="matches nothing"):
        compile_grammar(Choice([f"a{lacking}"]), vocabulary)


def test_text_never_reaches_a_control_token():
    vocabulary = family_vocabulary("small_bytes")
    marker = vocabulary.token_bytes.index(b"<tool_call>")
    matcher = compile_grammar(Regex(".+"), vocabulary).matcher()
    assert allowed(matcher, vocabulary).isdisjoint(vocabulary.control_tokens)
    assert not matcher.advance(marker)
    assert matcher.advance(vocabulary.token_bytes.index("naïve".encode()))
