import json
from pathlib import Path

import pytest

from edge_automata.lint import warnings

pytestmark = pytest.mark.usefixtures("grammar_workspace")

ALARM = """<?xml version="1.0"?>
<alarm level='error'>
  <!-- the first disk -->
  <disk>/dev/sda</disk>
  <percentFull>{}</percentFull>
</alarm>
"""


@pytest.fixture
def findings(cli):
    def findings(line, kind="errors"):
        result = cli(f"check {line} --json")
        report = json.loads(result.stdout)
        assert result.exit_code == bool(report["errors"])
        return [(it["file"], it["place"], it["message"]) for it in report[kind]]

    return findings


@pytest.mark.parametrize(
    ("target", "folder"),
    [("--bundle b", "b/grammars"), *((f"--tokenizer b -o {it}", it) for it in ("out", "src"))],
)
def test_tables_must_be_current(cli, write, findings, target, folder):
    cli(f"compile src {target}")
    assert findings(f"src {target}") == []
    write("src/new.regex", "a")
    write("src/pin.regex", "[0-9]{6}")
    write(f"{folder}/sum.grammar", "damaged")
    Path("src/tea.choices").unlink()
    write("src/age.template", "")
    assert [(file, message.split(".")[0]) for file, _, message in findings(f"src {target}")] == [
        ("src/age.template", "is empty"),
        ("src/new.regex", "its tables are missing"),
        ("src/pin.regex", "its tables are stale: the source has changed"),
        ("src/sum.gbnf", "its tables are damaged, or of a newer format"),
        (f"{folder}/tea.grammar", "is left over: no source has its name"),
    ]
    assert findings(f"src/lamp.json {target}") == []


def test_examples_are_judged_by_what_they_say(cli, write, findings):
    write("src/lamp.ACCEPT", '\ufeff{"on":true,  "room":"caf\\u00e9"}\r\n\r\n{"room": "shed"}\r\n')
    write("src/lamp.reject", '{"room": "hall"}\nnot JSON\n{ "on": true, "room": "hall" }')
    write("src/alarm.accept/good.xml", ALARM.format(100))
    write("src/alarm.reject/bad.xml", ALARM.format(101))
    write("src/alarm.reject/good.xml", ALARM.format(0))
    write("src/pin.accept", "1234\n123")
    write("src/pim.reject", "1")
    assert findings("src --tokenizer b") == [
        ("src/alarm.reject/good.xml", "", "should not match, but does"),
        ("src/lamp.ACCEPT", "line 3", """should match, but 'shed"}' cannot follow '{"room": "'"""),
        ("src/lamp.reject", "line 3", "should not match, but does"),
        ("src/pin.accept", "line 2", "should match, but it ends too soon"),
        ("src/pim.reject", "", "no source is named 'pim'. Rename it"),
    ]
    assert cli("compile src --bundle b").exit_code == 0


def test_a_file_may_hold_one_indented_document(write, findings):
    for kind in ("accept", "reject"):
        write(f"src/lamp.{kind}", json.dumps({"room": "hall", "on": True}, indent=2))
        write(f"src/alarm.{kind}", ALARM.format(100))
    assert findings("src --tokenizer b") == [
        ("src/alarm.reject", "", "should not match, but does"),
        ("src/lamp.reject", "", "should not match, but does"),
    ]


def test_a_schema_too_large_for_any_order_is_judged_in_its_own(write, findings):
    properties = {key: {"type": "null"} for key in "abcdefghijkl"}
    write("x/a.json", json.dumps({"properties": properties, "dependentRequired": {"a": ["b"]}}))
    write("x/a.accept", '{"a":null,"b":null}')
    write("x/a.reject", '{"a": null}\n{"b": null}')
    assert findings("x --tokenizer b") == [("x/a.reject", "line 2", "should not match, but does")]


def test_examples_may_fill_slots_and_hold_control_tokens(write, findings):
    write("x/who.json", '{"type": "string", "x-edge-list": "names", "maxLength": 3}')
    write("x/who.accept", '"Ann"')
    write("x/who.reject", '"Anna"')
    write("x/turn.gbnf", 'root ::= <|start|> "<|start|>"')
    write("x/turn.accept", "<|start|><|start|>")
    assert findings("x --tokenizer b") == []


def test_unknown_annotations_are_named_with_the_likely_word(write, findings):
    properties = {
        "note": {"type": "string", "decription": "A note"},
        "when": {"type": "string", "format": "datetime", "maxLength": 30, "title": "When"},
        "any": {"default": {"colour": 1}, "colour": 1},
    }
    write("a.json", json.dumps({"properties": properties}))
    parameters = {"properties": {"on": {"type": "boolean"}}, "colour": 1}
    write("a.tools.json", json.dumps([{"name": "f", "parameters": parameters}]))
    found = findings("a.json --tokenizer b", "warnings")
    assert sorted((place, message.split(". ")[-1]) for _, place, message in found) == [
        ("#/properties/any/colour", "Remove it, if it is a mistake"),
        ("#/properties/note", "Give it a maxLength"),
        ("#/properties/note/decription", "Did you mean 'description'?"),
        ("#/properties/when/format", "Did you mean 'date-time'?"),
    ]
    assert findings("a.tools.json --tokenizer b", "warnings")[0][1] == "tool f, #/colour"
    write("a.template", 'N: {n:{"type": "integer", "unit": "m", "discriminator": {}}}')
    ((_, place, _),) = findings("a.template --tokenizer b", "warnings")
    assert place == "line 1, column 4, slot n, #/unit"


@pytest.mark.parametrize(
    "line",
    [
        "check {} --tokenizer b",
        "compile {} --bundle b",
        "inspect {} --bundle b",
        "run b Hi --grammar {} --threads 1",
    ],
)
def test_a_mistaken_schema_fails_every_command(cli, write, line):
    write("typo.yaml", "type: string\nmaxlength: 9")
    write("maria.json", '{"name": "Maria"}')
    for name, words in [("typo.yaml", "#/maxlength: "), ("maria.json", "#: this looks like")]:
        result = cli(line.format(name))
        assert result.exit_code == 1
        assert f"{name}: {words}" in result.stderr


@pytest.mark.parametrize(("draft", "places"), [("draft-07", ["#/maximum"]), ("draft/2020-12", [])])
def test_keywords_that_a_draft_ignores_beside_a_reference(write, findings, draft, places):
    schema = {"$ref": "#/definitions/n", "maximum": 9, "definitions": {"n": {"type": "integer"}}}
    write("a.json", json.dumps({"$schema": f"http://json-schema.org/{draft}/schema#", **schema}))
    assert [place for _, place, _ in findings("a.json --tokenizer b", "warnings")] == places


@pytest.mark.parametrize(
    ("name", "text", "is_unbounded"),
    [
        ("a.yaml", "type: [string, 'null']", True),
        ("a.yaml", "{type: string, pattern: '^[a-z]{2}'}", True),
        ("a.yaml", "{type: string, pattern: '^[a-z]{2,5000}$'}", False),
        ("a.yaml", "{type: string, format: date-time}", False),
        ("a.yaml", "{type: string, x-edge-extract: true}", False),
        ("a.yaml", "{type: string, x-edge-list: rooms}", False),
        ("a.yaml", "{$ref: '#/$defs/s', maxLength: 3, $defs: {s: {type: string}}}", False),
        ("a.yaml", "{type: array, items: {$ref: '#/$defs/s'}, $defs: {s: {type: string}}}", True),
        ("a.regex", r"\w+", True),
        ("a.regex", r"\w{1,500}\d+", False),
        ("a.template", "A: {a:int}, {b}", True),
        ("a.template", "{a:think}", True),
        ("a.template", "{a:/[a-z]+/}", True),
        ("a.template", "{a:think(9)} {b:text(9)}, {c:x|y}, {d:number}", False),
        ("a.gbnf", 'root ::= "a" [ \\t]*', True),
    ],
)
def test_unbounded_text(write, findings, name, text, is_unbounded):
    write(name, text)
    found = findings(f"{name} --tokenizer b", "warnings")
    assert ["no upper length" in message for _, _, message in found] == [True] * is_unbounded


def test_large_tables_warn_and_pass(cli, monkeypatch):
    assert cli("check src --tokenizer b").stderr == ""
    monkeypatch.setattr(warnings, "LARGE_TABLE_BYTES", 100)
    result = cli("check src/pin.regex --tokenizer b")
    assert (result.exit_code, result.stdout) == (0, "Checked: pin\n")
    assert result.stderr.startswith("Warning: src/pin.regex: its tables take")


@pytest.mark.parametrize("options", ["", "-o out", "--bundle b --tokenizer b"])
def test_bad_usage(cli, options):
    assert cli(f"check src {options}").exit_code == 2
