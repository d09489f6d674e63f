"""Many keys in any order, against jsonschema."""

import json
from random import Random

import jsonschema
import pytest

from edge_automata import GrammarError, JsonSchema, compile_grammar
from tests.automata.masks import advancing, allowed
from tests.families import family_vocabulary


def schema_of(size, rng):
    properties = {
        f"k{i}": rng.choice([{"type": "boolean"}, {"enum": [1, 20]}]) for i in range(size)
    }
    required = rng.sample(list(properties), rng.choice([0, 1, size // 2, size]))
    properties["never"] = {"type": "array", "items": {"$ref": "#/properties/never"}, "minItems": 1}
    extra = rng.choice([False, {"type": "null"}])
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": extra,
    }


def compiled(schema, **options):
    spec = JsonSchema(schema, key_order="any", **options)
    return compile_grammar(spec, family_vocabulary("small_bytes"), precompute=False)


@pytest.mark.parametrize("seed", range(12))
def test_shuffled_objects_are_judged_as_jsonschema_does(seed):
    rng = Random(seed)
    schema = schema_of(rng.choice([5, 30, 120]), rng)
    grammar, oracle = compiled(schema), jsonschema.Draft202012Validator(schema)
    values = {key: own.get("enum", [True])[0] for key, own in schema["properties"].items()}
    del values["never"]
    for _ in range(12):
        keys = rng.sample(list(values), len(values) - rng.choice([0, 0, 1, 3]))
        members = [(key, values[key]) for key in keys]
        if rng.random() < 0.3:
            members.insert(rng.randrange(len(members)), ("other", None))
        text = json.dumps(dict(members))
        assert grammar.accepts(text) == oracle.is_valid(dict(members))
        assert not grammar.accepts(f"{text[:-1]}, {json.dumps(dict(members[:1]))[1:]}")


@pytest.mark.parametrize("seed", range(12))
def test_a_walk_meets_no_dead_end(seed):
    rng, vocabulary = Random(seed), family_vocabulary("small_bytes")
    schema = schema_of(6, rng) | {"additionalProperties": False}
    matcher = compiled(schema, whitespace=rng.choice(["spaced", "flexible"])).matcher()
    text = b""
    while not matcher.is_accepting:
        mask = allowed(matcher, vocabulary)
        assert mask == advancing(matcher, vocabulary)
        # Blanks and the end come last, so that the walk uses up every key.
        texts = {token: vocabulary.token_bytes[token] for token in sorted(mask)}
        token = min(texts, key=lambda t: (texts[t].isspace(), b"}" in texts[t], rng.random()))
        matcher.advance(token)
        text += texts[token]
    jsonschema.validate(json.loads(text), schema)


def test_a_required_key_that_can_have_no_value_leaves_nothing():
    with pytest.raises(GrammarError, match="matches nothing"):
        compiled(schema_of(8, Random(0)) | {"required": ["k1", "never"]})


def test_many_required_keys_that_are_not_declared_follow_in_any_order():
    schema = {"properties": {"z": {}}, "required": list("abcdef")}
    spec = JsonSchema(schema, extra_keys=True)
    grammar = compile_grammar(spec, family_vocabulary("small_bytes"), precompute=False)
    orders = {"zfedcba": True, "axbcdfe": True, "abcdex": False, "abcdefz": False}
    assert {keys: grammar.accepts(json.dumps(dict.fromkeys(keys, 1))) for keys in orders} == orders
