"""Tables that were altered and given a new checksum are refused, or at least do no harm."""

import faulthandler
import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from edge_automata import EdgeDecodeError, Gbnf, Grammar, JsonSchema, Regex, compile_grammar
from edge_automata.compiler import REVISION
from edge_automata.fsm.plan import NEVER
from edge_automata.kernels.layout import ROOT_RULE
from edge_automata.tables import file
from edge_automata.tables.tables import Tables
from edge_automata.tables.token_index import get_token_index
from edge_decode import Engine, RequestError, Sampling
from tests.decode.tools.updates.bundles import trials

UNIQUE = {"type": "array", "uniqueItems": True, "minItems": 2, "maxItems": 4}
SPECS = [
    Regex("(ab|c){2,300}d?"),
    Gbnf('root ::= "(" list ")" | list "x"\nlist ::= | list root "," | "y"{2,3}'),
    JsonSchema(UNIQUE | {"items": {"type": "string", "pattern": "^[ab]+$"}}),
    JsonSchema({"additionalProperties": {"type": "integer"}, "minProperties": 2}),
]


def alter(stored, rng):
    """Small values matter most: they pass a check of ranges, and still break the automaton."""
    automaton, rows = (
        type(part)._make(a.copy() for a in part) for part in (stored.automaton, stored.rows)
    )
    for _ in range(rng.choice([1, 1, 2, 4])):
        numbers = rng.choice([*automaton, *automaton, *rows]).view(np.int32)
        at = rng.randrange(len(numbers))
        near = [int(numbers[at]) + rng.choice([-2, -1, 1, 2]), int(rng.choice(numbers))]
        value = rng.choice([*near, *near, 0, 1, -1, NEVER, 2**31 - 1, 2**31])
        numbers.view(np.uint32)[at] = value % 2**32
    return automaton, rows


def use(engine, grammar, rng):
    mask = np.zeros(-(-len(engine.vocabulary) // 32), np.int32)
    matcher = grammar.matcher()
    for _ in range(12):
        matcher.fill_mask(mask)
        matcher.forced_bytes()
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
        if not len(allowed) or not matcher.advance(int(rng.choice(allowed))):
            break
    for spare in (0, 6):
        with suppress(EdgeDecodeError):
            budget, sampling = grammar.min_tokens + spare, Sampling(5.0, rng.randrange(99))
            engine.generate("Hi", grammar, min(budget, 99), sampling, describe=False)


@pytest.mark.parametrize("spec", SPECS, ids=["counted", "recursive", "distinct", "keys"])
def test_no_crash_and_no_hang(tiny_bundle, tmp_path, spec):
    engine, path, outcomes = Engine.load(tiny_bundle, "cpu", 1), tmp_path / "a.grammar", Counter()
    original = compile_grammar(spec, engine.vocabulary)
    use(engine, original, random.Random(0))
    original.save(path)
    stored = file.read(path)
    for seed in range(trials(60, 2500)):
        rng = random.Random(seed)
        automaton, rows = alter(stored, rng)
        tables = Tables(automaton, rows, get_token_index(engine.vocabulary))
        file.write(path, tables, stored.source, REVISION)
        faulthandler.dump_traceback_later(300, exit=True)  # signals cannot interrupt a kernel
        try:
            use(engine, Grammar.load(path, engine.vocabulary), rng)
            outcomes["ran"] += 1
        except EdgeDecodeError:
            outcomes["refused"] += 1
        finally:
            faulthandler.cancel_dump_traceback_later()
    print(dict(outcomes))
    assert outcomes["ran"] and outcomes["refused"]


def save_endless(stored, rule, path, vocabulary):
    """Saves the grammar with the rule's minimum count raised to a billion."""
    rules = stored.automaton.rules.copy()
    rules["least"][rule] = 10**9
    altered = Tables(
        stored.automaton._replace(rules=rules), stored.rows, get_token_index(vocabulary)
    )
    file.write(path, altered, stored.source, REVISION)


def test_an_endless_shortest_answer_is_refused_or_given_up(tiny_bundle, tmp_path):
    engine, path = Engine.load(tiny_bundle, "cpu", 1), tmp_path / "a.grammar"
    compile_grammar(Regex("xa{700,}"), engine.vocabulary).save(path)
    stored = file.read(path)
    save_endless(stored, ROOT_RULE, path, engine.vocabulary)
    with pytest.raises(EdgeDecodeError, match="table of moves is damaged"):
        Grammar.load(path, engine.vocabulary)
    save_endless(stored, stored.automaton.rules["least"].argmax(), path, engine.vocabulary)
    grammar = Grammar.load(path, engine.vocabulary)
    assert grammar.min_tokens == NEVER
    with pytest.raises(RequestError, match="than the model's context of"):
        engine.generate("Hi", grammar, describe=False)
