"""`uniqueItems` over tuples, objects and floats, against jsonschema."""

import random
from itertools import product

import pydantic
import pytest

from edge_automata import GrammarError
from tests.automata.frontends.json_schema.harness import compiled, spell
from tests.automata.frontends.json_schema.oracle import is_valid, random_answer

NUMBER, TEXT, FLAG = {"type": "number"}, {"type": "string"}, {"type": "boolean"}


def unique(items, **more):
    return {"type": "array", "items": items, "uniqueItems": True, **more}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def pair(item):
    return {"type": "array", "prefixItems": [item, item], "minItems": 2, "maxItems": 2}


CASES = [
    (NUMBER, [0, 1, 1.0, 10, 0.5, -0.05, 1.05, "a"]),
    ({"type": ["number", "string"], "minimum": 0, "exclusiveMaximum": 1}, [0, 0.0, 0.25, 1, "0"]),
    (pair(NUMBER), [[0, 1], [1, 0], [0, 1.5], [0]]),
    (pair(NUMBER), [[0.0, 1.0], [1.0, 0.0], [-2.0, 1.5], [0.0]]),
    (record("a", a=NUMBER, b={"type": "integer"}), [{"a": 60.0}, {"a": 60.0, "b": 1}, {"a": 0.5}]),
    (pair(FLAG), [*map(list, product([True, False], repeat=2))]),
    (unique({"enum": ["a", "b"]}), [[], ["a"], ["a", "b"], ["a", "a"]]),
    (record("a", a=TEXT, b=record(c=FLAG)), [{"a": ""}, {"a": "", "b": {}}, {"a": "x"}, {"b": {}}]),
    (
        {"anyOf": [record(a=FLAG, b=FLAG), record(b=FLAG, a=FLAG)]},
        [{}, {"a": True}, {"a": True, "b": True}],
    ),
]


@pytest.mark.parametrize(("items", "values"), CASES)
def test_an_array_is_taken_if_it_is_valid(items, values):
    rng = random.Random(0)
    for schema in (unique(items), unique(items, minItems=3, maxItems=5)):
        grammar = compiled(schema)
        texts = [spell(list(it)) for size in range(4) for it in product(values, repeat=size)]
        assert [text for text in texts if grammar.accepts(text) != is_valid(schema, text)] == []
        answers = [answer for _ in range(10) if (answer := random_answer(grammar, rng))]
        assert answers and all(is_valid(schema, answer) for answer in answers)


@pytest.mark.parametrize(
    ("items", "text"),
    [
        (NUMBER, "[0.5, 0.50]"),
        (NUMBER, "[0, -0]"),
        (NUMBER, "[0, -0.0]"),
        (NUMBER, "[100, 1e2]"),
        (NUMBER, "[0.1, 0.10000000000000001]"),
        (pair(NUMBER), "[[1, 2], [1.0, 2]]"),
        (pair(NUMBER), "[[1, 2], [1.0, 2.0]]"),
        (pair(NUMBER), "[[0.0, 2.0], [-0.0, 2.0]]"),
        (pair({"anyOf": [NUMBER | {"minimum": 0}, {"type": "integer"}]}), "[[1, 2], [1.0, 2]]"),
        ({"anyOf": [pair(NUMBER), pair({"type": "integer"})]}, "[[1, 2], [1.0, 2.0]]"),
        (pair(NUMBER), "[[1, 2], [1,2]]"),
        (pair(TEXT), '[["a", ""], ["\\u0061", ""]]'),
        (CASES[-1][0], '[{"a": true, "b": true}, {"b": true, "a": true}]'),
        (
            {"anyOf": [record(k=record(a=FLAG, b=FLAG)), record(k=record(b=FLAG, a=FLAG))]},
            '[{"k": {"a": true, "b": true}}, {"k": {"b": true, "a": true}}]',
        ),
    ],
)
def test_another_spelling_does_not_make_another_item(items, text):
    assert not compiled(unique(items), whitespace="flexible").accepts(text)


def test_more_items_than_there_are_values_match_nothing():
    with pytest.raises(GrammarError, match="matches nothing"):
        compiled(unique(pair(FLAG), minItems=5))


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        ({}, "no stated type"),
        ({"type": "object"}, "undeclared keys"),
        (record(a=TEXT) | {"additionalProperties": TEXT}, "undeclared keys"),
        (record(a=unique(TEXT)), "uniqueItems themselves"),
        (record(a={"$ref": "#/items"}), "nest without limit"),
        (record(a=TEXT, b=TEXT, c=TEXT) | {"minProperties": 2}, "must be counted"),
        (record(a=TEXT | {"x-edge-extract": True}), "x-edge-extract"),
    ],
)
def test_items_with_several_spellings_are_refused(items, reason):
    with pytest.raises(GrammarError, match=f"^#/uniqueItems: .*{reason}"):
        compiled(unique(items))


def test_a_set_of_at_least_two_models_has_two():
    class Label(pydantic.BaseModel, frozen=True):
        name: str
        weight: float

    class Model(pydantic.BaseModel):
        labels: set[Label] = pydantic.Field(min_length=2)

    grammar, first = compiled(Model), {"name": "a", "weight": 0.5}
    assert grammar.accepts(spell({"labels": [first, first | {"weight": 2}]}))
    assert not grammar.accepts(spell({"labels": [first, first]}))
