"""`ban_tokens` and `allow_tokens`, checked against every sequence of the allowed tokens."""

import json
from itertools import product
from random import Random

import pytest

from edge_automata import Choice, Gbnf, JsonSchema, Regex, Terms, compile_grammar
from edge_automata.terms import TermsError
from tests.automata.masks import allowed, text_tokens
from tests.automata.terms.walks import walks
from tests.families import SMALL_FAMILIES, family_vocabulary

_MOST = 4
"""Bytes in an answer, and so tokens."""


def written(matcher, vocabulary, tokens=()):
    """Every row of tokens that the masks allow."""
    mask = allowed(matcher, vocabulary)
    assert mask, "a dead end"
    if matcher.is_accepting:
        yield tokens
    for token in mask - set(vocabulary.end_tokens):
        assert matcher.advance(token)
        yield from written(matcher, vocabulary, (*tokens, token))
        matcher.rollback(1)


@pytest.mark.parametrize("family", SMALL_FAMILIES)
@pytest.mark.parametrize(
    "spec",
    [
        Choice(["the", "then", "ten", "he", "in", "one", "on"]),
        Regex("[ a-z]{2,4}"),
        Gbnf('root ::= one two?\ntwo ::= one one? one?\none ::= [ a-z] | "#" root "\\x00"'),
        JsonSchema({"type": "string", "maxLength": 2}),
    ],
)
def test_masks_allow_just_the_rows_that_spell_an_answer(family, spec):
    vocabulary = family_vocabulary(family)
    grammar, texts = compile_grammar(spec, vocabulary, precompute=False), text_tokens(vocabulary)
    near = sorted(token for token, text in texts.items() if set(text) <= set(b' "theino'))
    for seed in range(5):
        listed = Random(seed).sample(near, 7)
        rows = (row for size in range(_MOST + 1) for row in product(listed, repeat=size))
        spelled = {row: b"".join(map(texts.get, row)).decode() for row in rows}
        valid = {
            text for text in {*spelled.values()} if len(text) <= _MOST and grammar.accepts(text)
        }
        terms = Terms(allow_tokens=listed)
        if not valid:
            with pytest.raises(TermsError, match="cannot spell any answer"):
                grammar.matcher(terms)
            continue
        expected = {row for row, text in spelled.items() if text in valid}
        assert set(written(grammar.matcher(terms), vocabulary)) == expected
        for text in ("the", "ten", "in", '"he"', *sorted(valid)[:3]):
            assert grammar.accepts(text, terms) == (text in valid)


def test_the_tokens_of_two_words_are_enough_for_a_choice_of_them():
    vocabulary = family_vocabulary("smollm2")
    yes, no = vocabulary.encode("yes"), vocabulary.encode("no")
    grammar = compile_grammar(Choice(["yes", "no", "maybe"]), vocabulary, precompute=False)
    matcher = grammar.matcher(Terms(allow_tokens=yes + no + vocabulary.encode("y")))
    assert set(written(matcher, vocabulary)) == {(*yes,), (*no,)}


def test_a_letter_whose_token_is_banned_is_written_within_others():
    vocabulary = family_vocabulary("small_bytes")
    fields = {
        "the": {"type": "string", "x-edge-list": "names"},
        "note": {"type": "string", "maxLength": 30},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    grammar = compile_grammar(JsonSchema(schema, extra_keys=True), vocabulary, precompute=False)
    [banned] = vocabulary.encode("h")
    terms = Terms(lists={"names": ["the", "zhz"]}, ban_tokens=[banned], require=["th"], ban=["x"])
    for tokens in walks(grammar, terms, vocabulary, liked="the", count=10):
        assert banned not in tokens
        assert json.loads(b"".join(map(text_tokens(vocabulary).get, tokens)))["the"] == "the"


def test_a_refusal_says_that_free_keys_need_single_characters():
    vocabulary = family_vocabulary("small_bytes")
    grammar = compile_grammar(JsonSchema({"type": "object", "minProperties": 1}), vocabulary)
    with pytest.raises(TermsError, match="for free keys and unique items"):
        grammar.matcher(Terms(ban_tokens=vocabulary.encode('"')))
