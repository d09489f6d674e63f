"""The grammars in examples/gbnf. What they generate is judged by json, ast and sqlite3."""

import ast
import json
import random
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from edge_automata import Gbnf, compile_grammar
from tests.families import family_vocabulary

EXAMPLES = Path(__file__).parents[4] / "examples" / "gbnf"


@cache
def example(name):
    source = (EXAMPLES / f"{name}.gbnf").read_text(encoding="utf-8")
    return compile_grammar(Gbnf(source), family_vocabulary("small_fallback"))


def random_answers(name, count):
    """Those of `count` random walks through the masks that end within 200 tokens."""
    vocabulary, rng = family_vocabulary("small_fallback"), random.Random(0)
    mask = np.zeros((len(vocabulary) + 31) // 32, np.int32)
    closers = [i for i, data in enumerate(vocabulary.token_bytes) if data in b"\"')]}" and data]
    for _ in range(count):
        matcher, text = example(name).matcher(), b""
        for _ in range(200):
            matcher.fill_mask(mask)
            allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
            ending = [token for token in (*closers, *vocabulary.end_tokens) if token in allowed]
            token = rng.choice(ending if ending and rng.random() < 0.3 else allowed)
            if token in vocabulary.end_tokens:
                yield text.decode()
                break
            assert matcher.advance(token)
            text += vocabulary.token_bytes[token]


def run_query(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE readings (sensor, room, value, taken_at)")
        database.execute(query)


def parse_formula(formula):
    ast.parse(formula.replace("^", "**").upper(), mode="eval")  # no name is a keyword


@pytest.mark.parametrize(
    ("name", "judge"), [("json", json.loads), ("arithmetic", parse_formula), ("sql", run_query)]
)
def test_generated_answers_are_valid(name, judge):
    answers = set(random_answers(name, 60))
    assert len(answers) > 20
    for answer in answers:
        judge(answer)


@pytest.mark.parametrize(
    ("name", "accept", "reject"),
    [
        (
            "json",
            [
                '{"a": [1, -2.5e3, "é\\n\\u00e9"], "b": {}}',
                json.dumps({"a": [None]}, indent=2),
                "0",
            ],
            ["", "01", "[1,]", '{"a"}', '"\n"', '"\\x"', "{}{}"],
        ),
        (
            "arithmetic",
            ["2 * (price - 0.5) ^ 2", "max(a, -1)%3", "1+2+3"],
            ["", "1 +", "(1", "f(1)", "2x", "007"],
        ),
        (
            "sql",
            [
                "SELECT * FROM readings;",
                "SELECT room, AVG(value) FROM readings WHERE (value > 20 OR room LIKE 'Al''s%') "
                "AND NOT sensor IN (1, 2) GROUP BY room ORDER BY room DESC LIMIT 5;",
            ],
            ["SELECT * FROM users;", "SELECT name FROM readings;", "SELECT * FROM readings;;"],
        ),
    ],
)
def test_examples(name, accept, reject):
    assert list(filter(example(name).accepts, accept + reject)) == accept
