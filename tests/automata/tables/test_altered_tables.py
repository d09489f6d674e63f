"""Tables that were altered and given a new checksum are refused, or at least do no harm."""

import faulthandler
import random
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from edge_automata import EdgeDecodeError, Gbnf, Grammar, JsonSchema, Regex, compile_grammar
from edge_automata.automaton.plan import NEVER
from edge_automata.compiler import REVISION
from edge_automata.tables import file
from edge_automata.tables.layout import ROOT_RULE
from edge_decode import Engine, RequestError, Sampling
from tests.decode.updates.bundles import trials

UNIQUE = {"type": "array", "uniqueItems": True, "minItems": 2, "maxItems": 4}
SPECS = [
    Regex("(ab|c){2,300}d?"),
    Gbnf('root ::= "(" list ")" | list "x"\nlist ::= | list root "," | "y"{2,3}'),
    JsonSchema(UNIQUE | {"items": {"type": "string", "pattern": "^[ab]+$"}}),
    JsonSchema({"additionalProperties": {"type": "integer"}, "minProperties": 2}),
]


def alter(stored, dice):
    """Small values matter most: they pass a check of ranges, and still break the automaton."""
    automaton, rows = (
        type(part)._make(a.copy() for a in part) for part in (stored.automaton, stored.rows)
    )
    for _ in range(dice.choice([1, 1, 2, 4])):
        numbers = dice.choice([*automaton, *automaton, *rows]).view(np.int32)
        at = dice.randrange(len(numbers))
        near = [int(numbers[at]) + dice.choice([-2, -1, 1, 2]), int(dice.choice(numbers))]
        value = dice.choice([*near, *near, 0, 1, -1, NEVER, 2**31 - 1, 2**31])
        numbers.view(np.uint32)[at] = value % 2**32
    return automaton, rows


def use(engine, grammar, dice):
    mask = np.zeros(-(-len(engine.vocabulary) // 32), np.int32)
    matcher = grammar.matcher()
    for _ in range(12):
        matcher.fill_mask(mask)
        matcher.forced_bytes()
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
        if not len(allowed) or not matcher.advance(int(dice.choice(allowed))):
            break
    for spare in (0, 6):
        with suppress(EdgeDecodeError):
            budget, sampling = grammar.min_tokens + spare, Sampling(5.0, dice.randrange(99))
            engine.generate("Hi", grammar, min(budget, 99), sampling, describe=False)


@pytest.mark.parametrize("spec", SPECS, ids=["counted", "recursive", "distinct", "keys"])
def test_no_crash_and_no_hang(tiny_bundle, tmp_path, spec, monkeypatch):
    # A witness that never closes is spelled up to a limit, which takes a second to reach.
    monkeypatch.setattr("edge_automata.parse._SPARE_SYMBOLS", 256)
    engine, path, outcomes = Engine.load(tiny_bundle, "cpu", 1), tmp_path / "a.grammar", Counter()
    original = compile_grammar(spec, engine.vocabulary)
    use(engine, original, random.Random(0))
    original.save(path)
    stored = file.read(path)
    for seed in range(trials(60, 2500)):
        dice = random.Random(seed)
        automaton, rows = alter(stored, dice)
        tables = SimpleNamespace(automaton=automaton, stored=rows, lexicon=original._tables.lexicon)
        file.write(path, tables, stored.source, REVISION)
        faulthandler.dump_traceback_later(300, exit=True)  # a kernel hears no signal
        try:
            use(engine, Grammar.load(path, engine.vocabulary), dice)
            outcomes["ran"] += 1
        except EdgeDecodeError:
            outcomes["refused"] += 1
        finally:
            faulthandler.cancel_dump_traceback_later()
    print(dict(outcomes))
    assert outcomes["ran"] and outcomes["refused"]


def save_endless(grammar, rule, path):
    """With the rule's least count raised to a billion."""
    tables, rules = grammar._tables, grammar._tables.automaton.rules.copy()
    rules["least"][rule] = 10**9
    automaton = tables.automaton._replace(rules=rules)
    altered = SimpleNamespace(automaton=automaton, stored=tables.stored, lexicon=tables.lexicon)
    file.write(path, altered, grammar._source, REVISION)


def test_an_endless_shortest_answer_is_refused_or_given_up(tiny_bundle, tmp_path):
    engine, path = Engine.load(tiny_bundle, "cpu", 1), tmp_path / "a.grammar"
    original = compile_grammar(Regex("xa{700,}"), engine.vocabulary)
    save_endless(original, ROOT_RULE, path)
    with pytest.raises(EdgeDecodeError, match="table of moves is damaged"):
        Grammar.load(path, engine.vocabulary)
    save_endless(original, original._tables.automaton.rules["least"].argmax(), path)
    grammar = Grammar.load(path, engine.vocabulary)
    assert grammar.min_tokens == NEVER
    with pytest.raises(RequestError, match="than the model's context of"):
        engine.generate("Hi", grammar, describe=False)
