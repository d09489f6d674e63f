"""What a `Grammar` keeps of its spec, and what loading one imports."""

import subprocess
import sys

from pydantic import BaseModel

from edge_automata import Grammar, JsonSchema, Regex, Template, compile_grammar
from edge_automata.sources import read_source
from tests.automata.frontends.json_schema.harness import byte_vocabulary


class Lamp(BaseModel):
    on: bool


def test_a_class_is_kept_until_the_grammar_is_saved(tmp_path):
    vocabulary = byte_vocabulary()
    grammar = read_source(f"{__name__}:Lamp").compile(vocabulary)
    assert grammar.spec.pydantic_model is Lamp
    grammar.save(tmp_path / "a")
    loaded = Grammar.load(tmp_path / "a", vocabulary)
    assert (loaded.spec.pydantic_model, loaded.spec) == (None, grammar.spec)


def test_the_slots_of_a_template_keep_theirs():
    template = Template("{a} {b} {c}", {"c": Regex("x"), "b": Lamp, "a": {"type": "null"}})
    slots = compile_grammar(template, byte_vocabulary()).spec.slots
    models = {name: getattr(slot, "pydantic_model", None) for name, slot in slots.items()}
    assert models == {"a": None, "b": Lamp, "c": None}


def test_a_later_change_to_the_schema_does_not_reach_the_grammar():
    spec = JsonSchema(Lamp)
    grammar = compile_grammar(spec, byte_vocabulary())
    spec.schema["required"].clear()
    assert grammar.spec.schema["required"] == ["on"]


def test_the_runtime_interface_imports_no_parser_library():
    code = "import sys, edge_automata.runtime; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    # Numba imports PyYAML itself, so this looks for our package that uses it.
    parsers = {"edge_automata.sources", "lark", "lxml", "pydantic", "referencing"}
    assert parsers.isdisjoint(printed.split())
