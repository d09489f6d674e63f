"""Bounds and `multipleOf` on plain decimals, against jsonschema."""

import random
from fractions import Fraction

import pytest

from edge_automata import GrammarError
from tests.automata.frontends.json_schema.harness import compiled, spell
from tests.automata.frontends.json_schema.oracle import is_valid, random_answer


@pytest.mark.parametrize("seed", range(40))
def test_bounds_and_steps(seed):
    rng = random.Random(seed)

    def number():
        return round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 4), rng.randint(0, 3))

    low, high = sorted([number(), number()])
    keywords = {
        rng.choice(["minimum", "exclusiveMinimum"]): low,
        rng.choice(["maximum", "exclusiveMaximum"]): high,
        "multipleOf": rng.choice([0.01, 0.25, 1.5, 7, 24, 100, 360]),
        "not": {"multipleOf": rng.choice([0.5, 1, 3])},
    }
    schema = {"type": "number", **dict(rng.sample(sorted(keywords.items()), rng.randint(1, 4)))}
    near = [end + change for end in (low, high) for change in (-1, -0.001, 0, 0.001, 1)]
    multiples = [float(Fraction(str(keywords["multipleOf"])) * count) for count in range(-30, 30)]
    texts = [spell(round(value, 3) + 0.0) for value in near + multiples]
    texts += [text.removesuffix(".0") for text in texts]
    valid = [text for text in texts if is_valid(schema, text)]
    try:
        grammar = compiled(schema)
    except GrammarError as error:
        assert "matches nothing" in error.reason and not valid
        return
    assert [text for text in texts if grammar.accepts(text)] == valid
    assert all(is_valid(schema, random_answer(grammar, rng)) for _ in range(10))
