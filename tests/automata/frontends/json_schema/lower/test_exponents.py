"""Constrained numbers with an exponent, against Decimal and float."""

import math
import operator
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest

from edge_automata import GrammarError
from tests.automata.frontends.json_schema.harness import compiled
from tests.automata.frontends.json_schema.oracle import random_answer

COMPARISONS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
BOUNDS = [0, 0, 1, 10, 180, 1500, 0.1, 0.25, 3e-5, 2.5e-4, 99.99, 1e-300, 1e22, 123456789, 1.5e22]
MANTISSAS = ["0", "0.0", "1", "3", "15", "18", "180", "2.5", "0.5", "1.0", "0.025", "9.999", "1.50"]


def is_valid(schema, text):
    decimal, number = Decimal(text), float(text)
    step, off_step = schema.get("multipleOf"), schema.get("not", {}).get("multipleOf")
    return (
        math.isfinite(number)
        and all(
            compare(decimal, Decimal(repr(schema[key]))) and compare(number, schema[key])
            for key, compare in COMPARISONS.items()
            if key in schema
        )
        and not (step and Fraction(decimal) % Fraction(repr(step)))
        and not (off_step and Fraction(decimal) % Fraction(repr(off_step)) == 0)
    )


def random_schema(rng):
    low, high = sorted(rng.choice([1, 1, -1]) * rng.choice(BOUNDS) for _ in range(2))
    ends = [
        (rng.choice(["minimum", "exclusiveMinimum"]), low),
        (rng.choice(["maximum", "exclusiveMaximum"]), high),
    ]
    return {"type": "number", **dict(rng.sample(ends, rng.choice([1, 2, 2])))}


def random_text(rng, schema, mantissas):
    """Near a bound as often as not."""
    near = [Decimal(repr(schema[key])).adjusted() for key in COMPARISONS if key in schema]
    exponent = rng.choice([0, -4, *near, *near, rng.randint(-330, 330)]) + rng.randint(-3, 3)
    sign = "-" if exponent < 0 else rng.choice(["", "+"])
    digits = str(abs(exponent)).zfill(rng.randint(1, 3))
    return rng.choice(["", "-"]) + rng.choice(mantissas) + rng.choice("eE") + sign + digits


def check(schema, rng, mantissas):
    try:
        grammar = compiled(schema)
    except GrammarError as error:
        assert "matches nothing" in error.reason
        return
    for _ in range(300):
        text = random_text(rng, schema, mantissas)
        is_plainly_finite = Decimal("1e-323") <= abs(Decimal(text)) < Decimal("1e308")
        if is_plainly_finite or (not Decimal(text) and text[0] != "-"):
            assert grammar.accepts(text) == is_valid(schema, text), (schema, text)
        elif grammar.accepts(text):
            assert not Decimal(text) and is_valid(schema, text), (schema, text)
    for _ in range(10):
        answer = random_answer(grammar, rng)
        assert answer is None or is_valid(schema, answer), (schema, answer)


@pytest.mark.parametrize("seed", range(40))
def test_bounds_are_judged_as_decimal_and_float_do(seed):
    rng = Random(seed)
    schema = random_schema(rng)
    check(schema, rng, [*MANTISSAS, f"{rng.uniform(1, 9):.{rng.randint(1, 9)}f}"])


@pytest.mark.parametrize("step", [0.01, 0.25, 0.5, 1, 3, 100, 1e-6])
@pytest.mark.parametrize("is_negated", [False, True])
def test_steps_are_judged_as_decimals(step, is_negated):
    steps = {"not": {"multipleOf": step}} if is_negated else {"multipleOf": step}
    for bounds in ({}, {"minimum": -2.5, "exclusiveMaximum": 1800}):
        check({"type": "number", **steps, **bounds}, Random(0), MANTISSAS[:-2])


@pytest.mark.parametrize(
    ("bounds", "accepted", "refused"),
    [
        ({"exclusiveMinimum": 0, "maximum": 10}, "3e-5 3e-05 2.5E-4 1e+1", "3e5 0e-5 1e-400 3e"),
        ({"exclusiveMaximum": 3}, "2.9999999999999996e0 -9e307", "2.9999999999999999e0 -2e308"),
        ({"minimum": 0, "maximum": 1e9}, "1500e3 0e0 1000000e3", "1000001e3 1e0009"),
        ({"multipleOf": 1500}, "15e2 4.5e3", "15e1 1e5"),
        ({"enum": [0.001, 0.00025]}, "1e-3 1e-03 2.5e-4", "1e-4"),
    ],
)
def test_examples(bounds, accepted, refused):
    grammar = compiled({"type": "number", **bounds})
    assert list(filter(grammar.accepts, f"{accepted} {refused}".split())) == accepted.split()


def test_an_integer_has_no_exponent_since_parsers_read_that_as_a_float():
    grammar = compiled({"type": "integer", "minimum": 0})
    assert grammar.accepts("1000")
    assert not grammar.accepts("1e3")
