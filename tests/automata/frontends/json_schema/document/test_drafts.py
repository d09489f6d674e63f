"""Schemas that name a draft, against that draft's validator."""

import random

import jsonschema
import pytest

from edge_automata import GrammarError
from tests.automata.frontends.json_schema.generated import random_schema, random_value
from tests.automata.frontends.json_schema.harness import DRAFTS, compiled, spell

D4, D7, D20 = ({"$schema": uri} for uri in DRAFTS.values())
D19 = {"$schema": "https://json-schema.org/draft/2019-09/schema"}
NULL = {"type": "null"}
ONE_OR_TWO = {"oneOf": [{"const": 1}, {"const": 2}]}
TAGGED = [{"properties": {"k": {"const": key}, key: {}}, "required": ["k", key]} for key in "ab"]
IF_ONE = {"if": {"const": 1}, "then": NULL}
NEEDS_B = {"dependentRequired": {"a": ["b"]}}
ANCHORED = {"definitions": {"a": {"$id": "#foo", **NULL}}, "allOf": [{"$ref": "#foo"}]}
NAMED_ID = {"items": {"properties": {"id": NULL}}}


def is_valid(schema, value):
    return jsonschema.validators.validator_for(schema)(schema).is_valid(value)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({**D7, "if": {"prefixItems": [NULL]}, "then": {"maxItems": 0}}, [], [1]),
        ({**D7, "not": {"type": "object", **NEEDS_B}}, 1, {"a": 1}),
        ({**D20, "not": {"type": "object", "dependencies": {"a": ["b"]}}}, 1, {"a": 1}),
        ({**D4, "oneOf": TAGGED}, {"k": "a", "a": 1}, {"k": "a", "a": 1, "b": 1}),
        ({**D4, "properties": {"a": ONE_OR_TWO}}, {}, {"a": 1}),
        ({**D4, "type": "integer", **IF_ONE}, 2, None),
        ({**D19, "prefixItems": [NULL], "unevaluatedItems": False}, [], [None]),
    ],
)
def test_no_value_fails_a_keyword_of_another_draft(schema, valid, invalid):
    grammar = compiled(schema, extra_keys=True)
    assert is_valid(schema, valid)
    assert not is_valid(schema, invalid)
    assert grammar.accepts(spell(valid))
    assert not grammar.accepts(spell(invalid))


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ({**D7, "type": "object", "not": NEEDS_B}, "#/not/dependentRequired"),
        ({**D4, **ONE_OR_TWO}, "#/oneOf/1/const"),
        (
            {**D4, "type": "object", "required": ["a"], "properties": {"a": ONE_OR_TWO}},
            "#/properties/a/oneOf/1/const",
        ),
        ({**D4, "not": {"$ref": "#/$defs/a"}, "$defs": {"a": {"const": 1}}}, "#/$defs/a/const"),
    ],
)
def test_a_keyword_of_another_draft_that_leaves_no_answer_is_named(schema, place):
    with pytest.raises(GrammarError, match="name a draft that defines it") as refusal:
        compiled(schema)
    assert refusal.value.place == place


@pytest.mark.parametrize("draft", [D4, D7])
def test_generated_schemas_are_sound_under_an_earlier_draft(draft):
    accepted = 0
    for seed in range(60):
        rng = random.Random(seed)
        schema = random_schema(rng, 2)
        if not isinstance(schema, dict):
            continue
        schema = {**draft, **schema}
        try:
            jsonschema.validators.validator_for(schema).check_schema(schema)
            grammar = compiled(schema, extra_keys=True)
        except (GrammarError, jsonschema.SchemaError):
            continue
        values = [it for _ in range(30) if grammar.accepts(spell(it := random_value(rng)))]
        assert [value for value in values if not is_valid(schema, value)] == [], schema
        accepted += len(values)
    assert accepted > 100


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"items": [NULL, {"$ref": "#/items/0"}]}, [None, None], [None, 1]),
        ({"items": [{"$anchor": "a", **NULL}, {"$ref": "#a"}]}, [None, None], [None, 1]),
        ({**D7, "dependencies": {"a": {}, "b": ["a"]}, **ANCHORED}, None, 1),
        ({**D7, "dependencies": {"b": ["a"], "a": {"$id": "#a", **NULL}}, "$ref": "#a"}, None, 1),
        ({"definitions": {"a": {"id": "#foo", **NULL}}, "$ref": "#foo"}, None, 1),
        ({**D4, **NAMED_ID, "allOf": [{"$ref": "#/items/properties/id"}]}, None, 1),
    ],
)
def test_references_past_the_earlier_spellings(schema, valid, invalid):
    grammar = compiled(schema)
    assert grammar.accepts(spell(valid))
    assert not grammar.accepts(spell(invalid))


@pytest.mark.parametrize("pointer", ["#/$defs/old", "#/$defs/old/items"])
def test_a_pointer_into_draft_3(pointer):
    old = {"$schema": "http://json-schema.org/draft-03/schema#", "$ref": "#", "items": {}}
    with pytest.raises(GrammarError, match="drafts before 4") as refusal:
        compiled({**D7, "items": {"$ref": pointer}, "$defs": {"old": old}})
    assert refusal.value.place == "#/$defs/old/$schema"
