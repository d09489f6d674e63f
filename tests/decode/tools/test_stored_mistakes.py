"""Grammars that the first release stored, from sources that are refused today."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from edge_automata import Grammar, JsonSchema, Terms, compile_grammar
from edge_automata.frontends.specs.serialization import dump_spec
from edge_automata.tables import file
from edge_decode import Engine

pytestmark = pytest.mark.usefixtures("grammar_workspace")

STORED = Path(__file__).parents[2] / "fixtures" / "mistaken-v1"
CASES = {
    "typo": ("true", "#/maxlength"),
    "instance": ("[1]", "an example of an answer"),
    "tools": ('{"name": "f", "arguments": {}}', "a bare map"),
    "template": ("false", "#/requried"),
}


@pytest.fixture(autouse=True)
def later_compiler(monkeypatch):
    monkeypatch.setattr("edge_automata.grammar.REVISION", 10**6)


@pytest.mark.parametrize("name", CASES)
def test_they_open_whole_with_a_warning_and_fail_check(cli, caplog, name):
    answer, reason = CASES[name]
    assert cli(f"compile {STORED / name}.grammar --bundle b").exit_code == 0
    engine = Engine.load("b", device="cpu", threads=1)
    caplog.clear()
    grammar = Grammar.load(STORED / f"{name}.grammar", engine.vocabulary)
    assert reason in caplog.text
    assert dump_spec(grammar.spec) == file.read(STORED / f"{name}.grammar").source
    assert grammar.accepts(answer)
    assert grammar.accepts(answer, Terms(ban=["zebra"]))
    result = engine.generate("Hi", name, 40, describe=False, on_length="steer")
    assert grammar.accepts(result.text)
    checked = cli(f"check {STORED / name}.grammar --tokenizer b")
    assert checked.exit_code == 1
    assert reason in checked.stderr


def test_tables_serve_where_their_source_no_longer_compiles(cli, caplog, tiny):
    spec = JsonSchema({"type": "boolean"})
    tables = compile_grammar(spec, tiny.vocabulary).adapt_to(tiny.vocabulary).tables
    refused = replace(spec, schema={"type": "boolean", "minimum": "0"})
    file.write(Path("old.grammar"), tables, dump_spec(refused), 1)
    grammar = Grammar.load("old.grammar", tiny.vocabulary)
    assert "old.grammar" in caplog.text
    assert "#/minimum" in caplog.text
    assert grammar.spec == refused
    assert json.loads(tiny.generate("Hi", grammar, 16, describe=False).text) in (True, False)
    grammar.save("copy.grammar")
    assert Path("copy.grammar").read_bytes() == Path("old.grammar").read_bytes()
    assert "Error: old.grammar: #/minimum" in cli("check old.grammar --tokenizer b").stderr
