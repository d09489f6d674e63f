"""Many keys in any order, against jsonschema."""

import json
from random import Random

import jsonschema
import pytest

from edge_automata import GrammarError, JsonSchema, Template, Terms, Tools, compile_grammar
from tests.automata.frontends.json_schema import harness
from tests.automata.masks import advancing, allowed
from tests.automata.terms.walks import answers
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
    spec = JsonSchema(schema, extra_keys=True, key_order="declared")
    grammar = compile_grammar(spec, family_vocabulary("small_bytes"), precompute=False)
    orders = {"zfedcba": True, "axbcdfe": True, "abcdex": False, "abcdefz": False}
    assert {keys: grammar.accepts(json.dumps(dict.fromkeys(keys, 1))) for keys in orders} == orders


def tied_schema(rng):
    """Five to eight keys, with counts, dependencies and negations in any mix."""
    keys = list("abcdefgh")[: rng.randint(5, 8)]
    values = [{"type": "boolean"}, {"enum": [1, 20]}, {"const": "x"}]
    schema = {
        "type": "object",
        "properties": {key: rng.choice(values) for key in keys},
        "required": rng.sample(keys, rng.randint(0, 3)),
        "additionalProperties": rng.choice([False, False, {"type": "null"}]),
    }
    rival = {"properties": dict.fromkeys(rng.sample(keys, 3), True)}
    extras = {
        "minProperties": rng.randint(2, 6),
        "maxProperties": rng.randint(3, 7),
        "dependentRequired": {key: rng.sample(keys, 1) for key in rng.sample(keys, 2)},
        "not": rival | {"additionalProperties": rng.choice([False, {"const": True}])},
    }
    return schema | dict(rng.sample(sorted(extras.items()), rng.randint(0, 2)))


def check_tied_schema(seed):
    rng, vocabulary = Random(seed), harness.byte_vocabulary()
    schema = tied_schema(rng)
    oracle = jsonschema.Draft202012Validator(schema)
    try:
        grammar = harness.compiled(schema)
    except GrammarError as error:
        assert "matches nothing" in error.reason
        grammar = None
    options = {
        key: own.get("enum", [own["const"]] if "const" in own else [True, False])
        for key, own in schema["properties"].items()
    } | {"other": [None]}
    for _ in range(60):
        keys = rng.sample(list(options), rng.randint(0, len(options)))
        value = {key: rng.choice(options[key]) for key in keys}
        is_accepted = grammar is not None and grammar.accepts(json.dumps(value))
        assert is_accepted == oracle.is_valid(value), (schema, value)
    for text in answers(grammar, Terms(), vocabulary, ",", count=8) if grammar else ():
        keys = [key for key, _ in json.loads(text, object_pairs_hook=list)]
        assert len(keys) == len(set(keys)) and oracle.is_valid(json.loads(text)), (schema, text)


@pytest.mark.parametrize("seed", range(40))
def test_by_default_counted_and_tied_keys_come_in_any_order(seed):
    check_tied_schema(seed)


def wide(count, **keywords):
    properties = {f"k{at}": {"type": "integer"} for at in range(count)}
    return {"type": "object", "properties": properties, **keywords}


def accepts(grammar, *numbers):
    return grammar.accepts(json.dumps({f"k{at}": 1 for at in numbers}))


def test_many_counted_keys_come_in_any_order():
    grammar = harness.compiled(wide(200, required=["k9"], minProperties=3, maxProperties=4))
    assert accepts(grammar, 150, 9, 3)
    assert accepts(grammar, 150, 20, 3, 9)
    assert not accepts(grammar, 150, 9)
    assert not accepts(grammar, 150, 20, 3)
    assert not accepts(grammar, 150, 20, 3, 9, 1)


def test_only_the_keys_that_are_too_many_to_track_keep_their_order():
    ties = {f"k{at}": [f"k{at + 1}"] for at in range(0, 30, 2)}
    grammar = harness.compiled(wide(40, dependentRequired=ties))
    assert accepts(grammar, 39, 2, 35, 3, 31, 9)
    assert not accepts(grammar, 39, 2, 35)
    for text in answers(grammar, Terms(), harness.byte_vocabulary(), ","):
        jsonschema.validate(json.loads(text), grammar.spec.schema)

    required = [f"k{at}" for at in range(20)]
    grammar = harness.compiled(wide(40, required=required, maxProperties=22))
    assert accepts(grammar, 39, *range(10), 21, *range(10, 20))
    assert not accepts(grammar, 39, *range(10), 21, *range(10, 20), 22)


def test_many_tied_objects_compile_as_they_do_in_the_declared_order():
    ties = {f"k{at}": [f"k{at + 1}"] for at in range(0, 10, 2)}
    parts = {str(at): wide(11 + at, dependentRequired=ties) for at in range(40)}
    assert harness.compiled({"properties": parts}).accepts('{"39": {"k0": 1, "k1": 1}, "0": {}}')


def test_ten_thousand_optional_keys():
    assert accepts(harness.compiled(wide(10_000)), 9_999, 0, 5_000)
    with pytest.raises(GrammarError, match="too many optional keys"):
        harness.compiled(wide(10_000), key_order="declared")
    different = {"properties": {f"k{at}": {"const": at} for at in range(3_000)}}
    for order in ("auto", "any"):
        with pytest.raises(GrammarError, match="1,000 different schemas"):
            harness.compiled(different, key_order=order)


@pytest.mark.parametrize("count", [3, 7])
def test_the_rest_of_a_key_is_forced(count):
    keys = ["page", "query", "quota", "region", "sort", "tag", "until"][:count]
    schema = {"type": "object", "properties": {key: {"type": "null"} for key in keys}}
    matcher = harness.compiled(schema).matcher()
    assert all(map(matcher.advance, harness.byte_vocabulary().encode('{"query": null, "q')))
    assert matcher.forced_bytes() == b'uota": null'


def test_the_shortest_answer_has_only_the_required_keys():
    grammar = harness.compiled(wide(12, required=["k11", "k3"]))
    assert grammar.min_tokens == len('{"k3": 0, "k11": 0}')


def test_a_required_key_that_holds_its_own_object():
    schema = wide(6, required=["k0", "next"])
    schema["properties"]["next"] = {"$ref": "#"}
    with pytest.raises(GrammarError, match="matches nothing"):
        harness.compiled(schema)
    schema["properties"]["next"] = {"anyOf": [{"$ref": "#"}, {"const": "x" * 50}]}
    assert harness.compiled(schema).min_tokens == len(json.dumps({"k0": 0, "next": "x" * 50}))


def test_a_least_number_of_keys_is_reached_without_nesting():
    schema = wide(1, minProperties=2)
    schema["properties"] |= {"a": {"$ref": "#"}, **{key * 9: {"const": key} for key in "bcd"}}
    assert harness.compiled(schema).min_tokens == len('{"k0": 0, "bbbbbbbbb": "b"}')


@pytest.mark.parametrize("count", [5, 12])
def test_a_required_phrase_is_not_left_to_a_key_that_is_used_up(count):
    schema = wide(count)
    schema["properties"] = {"": {"enum": ["a", "b", "salt"]}, **schema["properties"]}
    grammar, terms = harness.compiled(schema), Terms(require=["salt"])
    for text in answers(grammar, terms, harness.byte_vocabulary(), '"ab,'):
        assert json.loads(text)[""] == "salt"
    assert grammar.accepts('{"k1": 1, "": "salt"}', terms) == (count == 5)


def test_keys_are_spelled_without_the_token_of_a_letter():
    vocabulary = family_vocabulary("gpt2")
    properties = {key: {"type": "null"} for key in ("name", "date", "x", "y", "z")}
    grammar = compile_grammar(JsonSchema({"properties": properties}), vocabulary, precompute=False)
    matcher = grammar.matcher(Terms(ban_tokens=vocabulary.encode("a")))
    assert all(map(matcher.advance, vocabulary.encode('{"date": null, "name": null}')))
    assert matcher.is_accepting


def test_tools_and_template_slots():
    vocabulary = harness.byte_vocabulary()
    parameters = wide(6, required=["k0"])
    parameters["properties"]["body"] = {"type": "object", "properties": {}}
    arguments = '{"k5": 1, "body": {"state": "open"}, "k0": 1}'
    tools = [{"name": "f", "parameters": parameters}, {"name": "g"}]
    calls = compile_grammar(Tools(tools), vocabulary, precompute=False)
    assert calls.accepts(f'{{"name": "f", "arguments": {arguments}}}')
    assert calls.accepts('{"name": "g", "arguments": {}}')
    assert not calls.accepts('{"name": "g", "arguments": {"z": 1}}')
    template = Template("Do {it}", {"it": parameters})
    assert compile_grammar(template, vocabulary, precompute=False).accepts(f"Do {arguments}")
