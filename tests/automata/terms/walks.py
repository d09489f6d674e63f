"""Random answers under terms: some tokens from the masks, and then the witness."""

from random import Random

from edge_automata.matcher import Matcher, find_witness
from edge_automata.parse import Parse
from edge_automata.terms.binder import TermsBinder
from tests.automata.masks import advancing, allowed


def walks(grammar, terms, vocabulary, liked="", count=25):
    """Lists of tokens. Tokens made of `liked` characters are tried most, to run into the terms."""
    tables = TermsBinder(vocabulary).bind(grammar, terms)
    tempting = {t for t, data in enumerate(vocabulary.token_bytes) if {*data} <= {*liked.encode()}}
    for seed in range(count):
        matcher, rng, tokens = Matcher(Parse(tables)), Random(seed), []
        for step in range(rng.randrange(45)):
            mask = allowed(matcher, vocabulary)
            assert mask, "a dead end"
            if step == seed:
                assert mask == advancing(matcher, vocabulary)
            if not (mask := mask - set(vocabulary.end_tokens)):
                break
            tokens.append(rng.choice(sorted((rng.random() < 0.85 and mask & tempting) or mask)))
            assert matcher.advance(tokens[-1])
        rest = find_witness(matcher)
        assert all(map(matcher.advance, rest))
        assert matcher.is_accepting
        yield tokens + rest


def answers(grammar, terms, vocabulary, liked="", count=25):
    for tokens in walks(grammar, terms, vocabulary, liked, count):
        yield b"".join(vocabulary.token_bytes[token] for token in tokens).decode()
