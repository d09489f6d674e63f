"""Helpers that return masks as sets of tokens, and build grammars and tables for tests."""

import numpy as np

from edge_automata import Grammar
from edge_automata.compiler import CompiledRules, assemble_tables, plan_automata
from edge_automata.fsm.rules import build_rules
from edge_automata.tables import file
from edge_automata.tables.tables import Tables
from edge_automata.tables.token_index import get_token_index


def allowed(matcher, vocabulary):
    mask = np.full(-(-len(vocabulary) // 32), -1, np.int32)
    matcher.fill_mask(mask)
    return set(np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist())


def advancing(matcher, vocabulary):
    """Returns the tokens that `advance` takes, by brute force. `advance` uses no rows."""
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


def read_tables(path, vocabulary, **options):
    stored = file.read(path)
    return Tables(stored.automaton, stored.rows, get_token_index(vocabulary), **options)


def compile_rule(rule, vocabulary, precompute=False):
    rules = build_rules(rule, vocabulary, get_token_index(vocabulary).alphabet)
    tables = assemble_tables(*plan_automata(rules, vocabulary), vocabulary, precompute)
    return Grammar(CompiledRules(tables), b"", vocabulary)
