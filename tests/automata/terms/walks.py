"""Random answers under terms: some tokens from the masks, and then the witness."""

from random import Random

from edge_automata.kernels.witness import witness_tokens
from edge_automata.matcher import Matcher
from edge_automata.parse import Parse
from edge_automata.terms.binder import Binder
from tests.automata.masks import advancing, allowed


def witness(matcher, vocabulary):
    parse, at = matcher._parse, matcher._positions[-1]
    trie, tokens = parse.tables.lexicon.trie, []
    for _ in range(parse.run(witness_tokens, at, trie, 10_000)):
        tokens.append(int(parse._chart.marks[at]["token"]))
        at += int(trie.offsets[tokens[-1] + 1] - trie.offsets[tokens[-1]])
    return tokens


def walks(grammar, terms, vocabulary, liked="", count=25):
    """Lists of tokens. Tokens made of `liked` characters are tried most, to run into the terms."""
    tables = Binder(vocabulary).bind(grammar, terms)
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
        rest = witness(matcher, vocabulary)
        assert all(map(matcher.advance, rest))
        assert matcher.is_accepting
        yield tokens + rest


def answers(grammar, terms, vocabulary, liked="", count=25):
    for tokens in walks(grammar, terms, vocabulary, liked, count):
        yield b"".join(vocabulary.token_bytes[token] for token in tokens).decode()
