"""The matcher against languages that were enumerated without it."""

from itertools import product
from random import Random

import numpy as np
import pytest

from edge_automata import GrammarError, Terms, ir
from edge_automata.runtime import GrammarBinder
from tests.automata import random_rules
from tests.automata.masks import advancing, allowed, compile_rule, text_tokens


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    return random_rules.toy_vocabulary(tmp_path_factory.mktemp("toy"))


def finite_cases(vocabulary, seeds):
    for seed in seeds:
        rng = Random(seed)
        rule = random_rules.random_finite_rule(rng)
        try:
            language = {text.encode() for text in random_rules.finite_language(rule)}
        except random_rules.TooLarge:
            continue
        if language:
            yield rng, compile_rule(rule, vocabulary, precompute=seed % 2), language
        else:
            with pytest.raises(GrammarError, match="matches nothing"):
                compile_rule(rule, vocabulary)


def generate_answer(grammar, vocabulary, budget, rng):
    """Decodes as a model would that ends only when it must."""
    matcher = GrammarBinder(vocabulary, 1 << 20).bind(grammar, Terms()).matcher(budget, steers=True)
    tokens = matcher.advance_forced()[0]
    while not matcher.is_finished:
        mask = matcher.compute_mask().copy()
        if rng.random() < 0.5:
            matcher.restrict_to_budget(mask)
        choices = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
        choices.sort(key=lambda token: (token in vocabulary.end_tokens, rng.random()))
        token = next(filter(matcher.advance, choices))
        if token not in vocabulary.end_tokens:
            tokens += [token, *matcher.advance_forced()[0]]
    assert len(tokens) <= budget
    return b"".join(vocabulary.token_bytes[token] for token in tokens)


@pytest.mark.parametrize("batch", range(4))
def test_masks_hold_exactly_the_tokens_that_lead_to_a_text(vocabulary, batch):
    tokens = text_tokens(vocabulary)
    for rng, grammar, language in finite_cases(vocabulary, range(100 * batch, 100 * batch + 100)):
        prefixes = {text[:size] for text in language for size in range(len(text) + 1)}
        for _ in range(4):
            matcher, text = grammar.matcher(), b""
            while True:
                onward = [token for token, more in tokens.items() if text + more in prefixes]
                ends = vocabulary.end_tokens if text in language else ()
                assert allowed(matcher, vocabulary) == {*onward, *ends}, text
                assert matcher.is_accepting == (text in language)
                rests = sorted(whole[len(text) :] for whole in language if whole.startswith(text))
                forced = matcher.forced_bytes()
                assert all(rest.startswith(forced) for rest in rests)
                following = {rest[len(forced) :][:1] for rest in rests}
                assert len(following) > 1 or following == {b""}
                if not onward:
                    break
                token = rng.choice(onward)
                assert matcher.advance(token)
                text += tokens[token]


def test_an_answer_is_in_the_language_at_any_budget(vocabulary):
    for rng, grammar, language in finite_cases(vocabulary, range(300)):
        for slack in (0, 0, 1, 2, 4):
            assert generate_answer(grammar, vocabulary, grammar.min_tokens + slack, rng) in language


@pytest.mark.parametrize("batch", range(3))
def test_recursive_rules(vocabulary, batch):
    texts = ["".join(run) for size in range(5) for run in product(random_rules.CHARS, repeat=size)]
    for seed in range(50 * batch, 50 * batch + 50):
        rng = Random(seed)
        rules = random_rules.random_recursive_rules(rng)
        try:
            language = random_rules.short_texts(rules, 4)
            grammar = compile_rule(rules[0], vocabulary, precompute=seed % 2)
        except random_rules.TooLarge:
            continue
        except GrammarError:
            assert not language
            continue
        assert {text for text in texts if grammar.accepts(text)} == language
        matcher = grammar.matcher()
        for _ in range(6):
            mask = allowed(matcher, vocabulary)
            assert mask == advancing(matcher, vocabulary)
            assert matcher.advance(rng.choice(sorted(mask)))
        for slack in (0, 1, 5):
            text = generate_answer(grammar, vocabulary, grammar.min_tokens + slack, rng)
            assert grammar.accepts(text.decode())


def test_a_length_bound_and_a_pattern_are_checked_together(vocabulary):
    pair = ir.seq(ir.Text("a"), ir.Tick(), ir.Text("b"), ir.Tick())
    matcher = compile_rule(ir.Rule(ir.Repeat(pair, 1), most=5), vocabulary).matcher()
    assert matcher.advance(vocabulary.token_bytes.index(b"abab"))
    assert allowed(matcher, vocabulary) == set(vocabulary.end_tokens)


def test_a_witness_invents_as_many_distinct_texts_as_it_needs(vocabulary):
    letters = ir.Repeat(ir.Chars(((ord("a"), ord("b")),)))
    word = ir.Rule(ir.seq(letters, ir.Text(",")), distinct=True)
    grammar = compile_rule(
        ir.Rule(ir.Repeat(ir.seq(ir.Call(word), ir.Tick())), least=9), vocabulary
    )
    for seed in range(20):
        text = generate_answer(grammar, vocabulary, grammar.min_tokens + seed % 4, Random(seed))
        words = text.split(b",")[:-1]
        assert len(set(words)) == len(words) >= 9
