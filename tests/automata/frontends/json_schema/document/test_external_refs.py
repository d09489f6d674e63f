"""Schemas of several files."""

import json

import pytest

from edge_automata import GrammarError
from edge_automata.frontends.json_schema import embed_references
from tests.automata.frontends.json_schema.harness import DRAFTS, compiled


def embedded(folder, files):
    for name, schema in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(schema))
    name, schema = next(iter(files.items()))
    return embed_references(schema, folder / name, lambda path: json.loads(path.read_text()))


def test_a_schema_of_one_file_is_unchanged(tmp_path):
    schema = {"$id": "https://example.org/a", "items": {"$ref": "#"}, "const": {"$ref": "b.json"}}
    assert embedded(tmp_path, {"a.json": schema}) is schema


def test_files_that_refer_to_each_other(tmp_path):
    files = {
        "main/a.json": {
            "$id": "https://example.org/a.json",
            "properties": {"b": {"$ref": "../parts/b%20c.json#/$defs/list"}},
            "$defs": {"name": {"$anchor": "name", "type": "string"}},
        },
        "parts/b c.json": {
            "$id": "https://example.org/elsewhere/b.json",
            "$defs": {
                "list": {
                    "prefixItems": [{"$ref": "#/$defs/name"}, {"$ref": "../main/a.json#name"}]
                },
                "name": {"type": "integer"},
            },
        },
    }
    schema = embedded(tmp_path / "here", files)
    assert schema == embedded(tmp_path / "there", files)
    assert files["main/a.json"]["$defs"].keys() == {"name"}
    grammar = compiled(schema)
    assert grammar.accepts('{"b": [1, "x"]}')
    assert not grammar.accepts('{"b": ["x"]}')
    assert not grammar.accepts('{"b": [1, 1]}')


def test_each_file_keeps_its_draft(tmp_path):
    old = {"$schema": DRAFTS["draft7"], "$ref": "#/definitions/n", "maximum": 1}
    files = {
        "a.json": {"$ref": "old.json", "maximum": 5},
        "old.json": {**old, "definitions": {"n": {"type": "integer"}}},
    }
    grammar = compiled(embedded(tmp_path, files))
    assert [text for text in ("3", "6", "2.5") if grammar.accepts(text)] == ["3"]


def test_a_file_that_was_read_is_found_by_its_identifier(tmp_path):
    files = {
        "a.json": {"prefixItems": [{"$ref": "b.json"}, {"$ref": "urn:example:b"}]},
        "b.json": {"$id": "urn:example:b", "type": "null"},
    }
    grammar = compiled(embedded(tmp_path, files))
    assert grammar.accepts("[null, null]")
    assert not grammar.accepts("[null, 1]")


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("gone.json", r"^b.json#/items/\$ref: there is no file 'gone.json'"),
        ("a.json#/nowhere", r"^b.json#/items/\$ref: .* leads nowhere"),
        ("https://example.org/c.json", r"^#/\$defs/b.json/items/\$ref: .* nothing is fetched"),
    ],
)
def test_a_broken_reference_is_named(tmp_path, reference, message):
    files = {"a.json": {"$ref": "b.json"}, "b.json": {"items": {"$ref": reference}}}
    with pytest.raises(GrammarError, match=message):
        compiled(embedded(tmp_path, files))


@pytest.mark.parametrize(
    ("own", "inner"),
    [
        ("a.json", "sub/a.json"),
        ("https://example.org/v1/a.json", "sub/"),
        ("https://example.org/v1/a.json", "https://example.org/v1/sub/a.json"),
    ],
)
def test_a_path_starts_at_the_enclosing_identifier(tmp_path, own, inner):
    files = {
        "a.json": {"$id": own, "items": {"$id": inner, "allOf": [{"$ref": "b.json"}]}},
        "b.json": {"const": 1},
        "sub/b.json": {"const": 2},
    }
    assert list(filter(compiled(embedded(tmp_path, files)).accepts, ["[1]", "[2]"])) == ["[2]"]


def test_a_path_below_a_remote_identifier_is_no_local_file(tmp_path):
    inner = {"$id": "https://example.org/a.json", "allOf": [{"$ref": "b.json"}]}
    with pytest.raises(GrammarError, match="nothing is fetched"):
        compiled(embedded(tmp_path, {"a.json": {"items": inner}, "b.json": {}}))


def test_a_file_takes_the_draft_of_each_file_that_refers_to_it(tmp_path):
    items = [{"$ref": "new.json"}, {"$ref": "bare.json"}]
    files = {
        "a.json": {"$schema": DRAFTS["draft7"], "items": items},
        "new.json": {"$schema": DRAFTS["draft2020-12"], "$ref": "bare.json"},
        "bare.json": {"$ref": "#/$defs/s", "maxLength": 1, "$defs": {"s": {"type": "string"}}},
    }
    grammar = compiled(embedded(tmp_path, files))
    assert grammar.accepts('["a", "bb"]')
    assert not grammar.accepts('["aa", "b"]')


def test_a_pointer_into_a_file_of_draft_3(tmp_path):
    old = {"$schema": "http://json-schema.org/draft-03/schema#", "items": {"divisibleBy": 2}}
    files = {"a.json": {"$schema": DRAFTS["draft7"], "$ref": "b.json#/items"}, "b.json": old}
    with pytest.raises(GrammarError, match=r"^#/\$defs/b.json/\$schema: drafts before 4"):
        compiled(embedded(tmp_path, files))
