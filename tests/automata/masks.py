"""Masks as sets of tokens, and grammars straight from the IR."""

import numpy as np

from edge_automata import Grammar
from edge_automata.automaton.rules import build_rules
from edge_automata.compiler import assemble, plan
from edge_automata.grammar import Compiled
from edge_automata.tables.lexicon import lexicon_of


def allowed(matcher, vocabulary):
    mask = np.full(-(-len(vocabulary) // 32), -1, np.int32)
    matcher.fill_mask(mask)
    return set(np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist())


def advancing(matcher, vocabulary):
    """Brute force: the tokens that `advance` takes, which uses no rows."""
    taken = set()
    for token in range(len(vocabulary)):
        if matcher.advance(token):
            matcher.rollback(1)
            taken.add(token)
    return taken


def text_tokens(vocabulary):
    return {
        token: text
        for token, text in enumerate(vocabulary.token_bytes)
        if text and token not in vocabulary.control_tokens
    }


def grammar_of(rule, vocabulary, precompute=False):
    rules = build_rules(rule, vocabulary, lexicon_of(vocabulary).alphabet)
    tables = assemble(*plan(rules, vocabulary), vocabulary, precompute)
    return Grammar(Compiled(tables), b"", vocabulary)
