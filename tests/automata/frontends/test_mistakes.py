"""Values that are given as a JSON Schema but are not one, and misspelt keywords, by every route."""

import gzip
import json
import random
import re

import jsonschema
import pytest
import yaml

from edge_automata import GrammarError, JsonSchema, Template, Tools, compile_grammar
from edge_automata.frontends.mistakes import find_mistakes
from edge_automata.sources import read_source
from tests.automata.frontends.json_schema.harness import DATA, byte_vocabulary, compiled, with_draft

TEXT = {"type": "string"}
PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
NAMED = {"name": "person", "strict": True, "schema": PERSON}
FUNCTION = {"name": "greet", "description": "Greets.", "parameters": PERSON}
WRAPPED = [
    NAMED,
    {"name": "person", "description": None, "strict": None, "schema": PERSON},
    {"json_schema": NAMED},
    {"type": "json_schema", "json_schema": NAMED},
    {"type": "json_schema", **NAMED},
    {"type": "json_object", "schema": PERSON},
    {"response_format": {"type": "json_schema", "json_schema": NAMED}},
]
LOOKALIKES = [
    ("a list of tools", {"tools": [{"type": "function", "function": FUNCTION}]}),
    ("the definition of a function", FUNCTION),
    ("the definition of a function", {**FUNCTION, "required": ["age"]}),
    ("the definition of a function", {"name": "greet", "input_schema": PERSON}),
    ("an OpenAPI document", {"openapi": "3.1.0", "components": {"schemas": {"P": PERSON}}}),
    ("an OpenAPI document", {"swagger": "2.0", "definitions": {"P": PERSON}}),
    ("definitions alone", {"$defs": {"P": PERSON}}),
    ("definitions alone", {"title": "All", "definitions": {"P": PERSON, "T": TEXT}}),
    ("a wrapper", {"schema": PERSON}),
    ("a wrapper", {"model": "m", "response_format": {"type": "json_object"}}),
    ("a bare map", {"city": TEXT}),
    ("a bare map", {"city": "string", "days": "int"}),
    ("a bare map", {"title": TEXT, "description": TEXT}),
    ("a bare map", {"id": TEXT}),
    ("a bare map", {"item": TEXT}),
    ("a bare map", {"name": TEXT, "items": {"type": "array"}}),
    ("a bare map", {"type": "object", "city": TEXT, "required": ["city"]}),
    ("a bare map", {"$schema": "http://json-schema.org/draft-07/schema#", "city": TEXT}),
    ("an example", {"name": "Maria", "age": 31}),
    ("an example", {"id": 7, "title": "Dune", "description": "A novel"}),
    ("an example", {"title": "Dune", "format": "paperback", "pages": 412}),
    ("an example", {"customer": "Maria", "items": [{"sku": "a1"}]}),
    ("an example", {"$schema": "https://example.com/settings.json", "theme": "dark"}),
]
LEGAL = [
    {},
    True,
    {"title": "Anything", "description": "Any value", "default": {"maxlength": 1}},
    {"$comment": "free", "x-owner": TEXT, "example": {"name": "Maria"}},
    {"$schema": "https://json-schema.org/draft/2020-12/schema", "owner": "ops"},
    {"type": "string", "unit": "C", "note": "a", "form": True, "cost": 3, "readonly": True},
    {"type": "string", "_format": "date", "x-maxlength": 1, "//pattern": "a", "maxLines": 3},
    {"type": "string", "types": ["string"], "ref": "RFC 5322", "decription": "harmless"},
    {"type": "object", "name": "person", "schema": PERSON, "properties": {"a": TEXT}},
    {"properties": {"maxlength": TEXT, "requried": {"pbj": TEXT}}},
    {"type": "object", "additionalProperties": {"$ref": "#/Text"}, "Text": TEXT},
    {"type": "array", "items": TEXT, "additionalitems": False, "minitems": 0},
    {"type": "object", "properties": {"a": TEXT}, "additionalproperties": True},
    {"enum": [{"maxlength": 1}], "$defs": {"unused": {"maxlength": 1}}},
]
SAMPLES = {
    "maxLength": 3,
    "minItems": 1,
    "maximum": 3,
    "exclusiveMinimum": 0,
    "multipleOf": 2,
    "required": ["a"],
    "properties": {"a": TEXT},
    "additionalProperties": False,
    "uniqueItems": True,
    "pattern": "^a",
    "format": "date",
    "items": TEXT,
    "enum": ["a"],
    "anyOf": [TEXT],
    "type": "string",
}


def from_file(path, dump):
    def door(value, folder):
        (folder / path).write_text(dump(value))
        return read_source(folder / path).spec, "{}"

    return door


CALL = '{{"name": "f", "arguments": {}}}'
ENTRY_POINTS = {
    "dict": lambda value, _: (JsonSchema(value), "{}"),
    "json": from_file("a.json", json.dumps),
    "yaml": from_file("a.yaml", yaml.safe_dump),
    "slot": lambda value, _: (Template("<{a}>", {"a": value}), "<{}>"),
    "inline slot": lambda value, _: (Template(f"<{{a:{json.dumps(value)}}}>"), "<{}>"),
    "tool": lambda value, _: (Tools([{"name": "f", "parameters": value}]), CALL),
}


@pytest.fixture(params=ENTRY_POINTS)
def accepts(request, tmp_path):
    def accepts(value):
        spec, frame = ENTRY_POINTS[request.param](value, tmp_path)
        grammar = compile_grammar(spec, byte_vocabulary(), precompute=False)
        return lambda answer: grammar.accepts(frame.format(json.dumps(answer)))

    return accepts


@pytest.mark.parametrize("wrapped", WRAPPED)
def test_a_wrapped_schema_is_enforced(accepts, wrapped):
    answers = [{"age": 3}, {"age": "3"}, {}, 3]
    validator = jsonschema.Draft202012Validator(PERSON)
    assert list(map(accepts(wrapped), answers)) == list(map(validator.is_valid, answers))


def test_the_description_of_a_wrapper_is_kept():
    assert JsonSchema({**NAMED, "description": "A"}).schema == {**PERSON, "description": "A"}
    both = JsonSchema({"description": "A", "schema": {"description": "B"}})
    assert both.schema == {"description": "A\nB"}


@pytest.mark.parametrize(("looks", "value"), LOOKALIKES)
def test_what_is_no_schema_is_refused_by_its_looks(accepts, looks, value):
    with pytest.raises(GrammarError, match=f"#\\S*: this (looks like|holds) {looks}"):
        accepts(value)


@pytest.mark.parametrize(
    ("looks", "value"),
    [
        ("a bare map", {"type": TEXT, "name": TEXT}),
        ("an example", {"type": "cat", "name": "Tom"}),
        ("the definition", {"type": "function", "function": FUNCTION}),
    ],
)
def test_a_key_named_type_makes_no_schema(looks, value):
    with pytest.raises(GrammarError, match=f"looks like {looks}"):
        compiled(value)
    with pytest.raises(GrammarError, match='each argument under "properties"'):
        Tools([{"name": "f", "parameters": value}])


def test_a_reference_takes_a_part_of_an_openapi_file_and_not_the_whole(tmp_path):
    document = {"openapi": "3.1.0", "components": {"schemas": {"P": PERSON}}}
    (tmp_path / "api.json").write_text(json.dumps(document))
    (tmp_path / "part.json").write_text('{"$ref": "api.json#/components/schemas/P"}')
    (tmp_path / "whole.json").write_text('{"$ref": "api.json"}')
    grammar = read_source(tmp_path / "part.json").compile(byte_vocabulary())
    assert [grammar.accepts(text) for text in ('{"age": 3}', "{}")] == [True, False]
    with pytest.raises(GrammarError, match=r"in 'api\.json', this looks like an OpenAPI"):
        read_source(tmp_path / "whole.json")


@pytest.mark.parametrize("schema", LEGAL)
def test_annotations_stay_legal_and_constrain_nothing(schema):
    grammar = compiled(schema, extra_keys=True)
    validator = jsonschema.Draft202012Validator(schema)
    for answer in ("long text", 3, {"a": "b"}, {"maxlength": 1}):
        assert grammar.accepts(json.dumps(answer)) == validator.is_valid(answer)


@pytest.mark.parametrize(
    ("place", "keyword", "schema"),
    [
        ("#/requried", "required", {"type": "object", "requried": ["a"]}),
        ("#/propertes", "properties", {"propertes": {"a": TEXT}}),
        ("#/properties/a/maxLen", "maxLength", {"properties": {"a": {**TEXT, "maxLen": 3}}}),
        ("#/maxProperties:1", "maxProperties", {**PERSON, "maxProperties:1": None}),
        ("#/maxPropertes", "maxProperties", {**PERSON, "maxPropertes": "1"}),
        ("#/properties/a/ref", "$ref", {"properties": {"a": {"ref": "#"}}}),
        ("#/$defs/a/tpye", "type", {"$ref": "#/$defs/a", "$defs": {"a": {"tpye": "object"}}}),
    ],
)
def test_a_typo_is_refused_with_its_place(accepts, place, keyword, schema):
    with pytest.raises(GrammarError, match=f"{re.escape(place)}: .*Write '{re.escape(keyword)}'"):
        accepts(schema)


@pytest.mark.parametrize("keyword", SAMPLES)
def test_any_one_slip_of_the_fingers_is_refused(keyword):
    rng = random.Random(0)
    typos = {keyword.lower(), keyword.upper(), re.sub("([A-Z])", r"_\1", keyword).lower()}
    for at in range(len(keyword)):
        head, letter, tail = keyword[:at], keyword[at], keyword[at + 1 :]
        wrong = rng.choice("qzjk")
        typos |= {head + tail, head + wrong + tail, head + wrong + letter + tail}
        typos.add(head + tail[:1] + letter + tail[1:])
    for typo in sorted(typos - {keyword}):
        with pytest.raises(GrammarError, match=f"^#/{typo}: .*Write '{keyword}'"):
            compiled({"minProperties": 0, typo: SAMPLES[keyword]})


@pytest.mark.skipif(not DATA.exists(), reason=f"the public sets are not at {DATA}")
def test_public_schemas_are_seldom_refused():
    suite = map(json.loads, (DATA / "schema_test_suite.jsonl").read_bytes().splitlines())
    specs = [JsonSchema(with_draft(group)) for group in suite]
    calls = map(json.loads, (DATA / "tool_calls.jsonl").read_bytes().splitlines())
    specs += [Tools(call["tools"]) for call in calls]
    assert [str(mistake) for spec in specs for mistake in find_mistakes(spec)] == []
    rng = random.Random(0)
    with gzip.open(DATA / "maskbench.jsonl.gz") as lines:
        sample = [JsonSchema(json.loads(line)["schema"]) for line in lines if rng.random() < 0.1]
    assert sum(any(find_mistakes(spec)) for spec in sample) < 0.015 * len(sample)
