"""An integer of any size, in any argument, works or gets one of our own errors."""

import pytest

from edge_automata import Choice, Terms, compile_grammar
from edge_decode import EdgeDecodeError, Engine, Sampling

YES = Choice(["yes"])
ABSURD = pytest.mark.parametrize("number", [2**64, 10**5000, -(10**5000)], ids=["2^64", "+", "-"])


@ABSURD
def test_a_request(tiny, number):
    for name in ("ban_tokens", "allow_tokens", "ban", "require", "match_case", "retries", "beams"):
        for value in (number, [number]):
            with pytest.raises(EdgeDecodeError, match=name):
                tiny.generate("Hi", YES, **{name: value})
    with pytest.raises(EdgeDecodeError, match="logit_bias"):
        tiny.generate("Hi", YES, sampling=Sampling(logit_bias={number: 1}))
    assert tiny.generate("Hi", YES, abs(number), Sampling(1, number, top_k=abs(number))).text


@ABSURD
def test_a_load(tiny_bundle, number):
    for name in ("bundle", "device", "threads", "trusted_key"):
        with pytest.raises(EdgeDecodeError, match=name):
            Engine.load(**{"bundle": tiny_bundle, name: number})


@ABSURD
def test_a_matcher(tiny, number):
    grammar = compile_grammar(YES, tiny.vocabulary)
    assert not grammar.matcher().advance(number)
    with pytest.raises(EdgeDecodeError, match="cannot take back"):
        grammar.matcher().rollback(number)
    with pytest.raises(EdgeDecodeError, match="is not a token id"):
        grammar.matcher(Terms(ban_tokens=[number]))
