"""A compiled grammar keeps the Pydantic classes that it was made from."""

from pydantic import BaseModel

from edge_automata import Grammar, JsonSchema, Regex, Template, compile_grammar
from edge_automata.sources import read_source
from edge_automata.specs import pydantic_model_of
from tests.automata.schema.harness import byte_vocabulary


class Lamp(BaseModel):
    on: bool


def test_a_class_is_kept_until_the_grammar_is_saved(tmp_path):
    vocabulary = byte_vocabulary()
    grammar = read_source(f"{__name__}:Lamp").grammar(vocabulary)
    assert pydantic_model_of(grammar.spec) is Lamp
    grammar.save(tmp_path / "a")
    loaded = Grammar.load(tmp_path / "a", vocabulary)
    assert (pydantic_model_of(loaded.spec), loaded.spec) == (None, grammar.spec)


def test_the_slots_of_a_template_keep_theirs():
    template = Template("{a} {b} {c}", {"c": Regex("x"), "b": Lamp, "a": {"type": "null"}})
    slots = compile_grammar(template, byte_vocabulary()).spec.slots
    models = {name: pydantic_model_of(slot) for name, slot in slots.items()}
    assert models == {"a": None, "b": Lamp, "c": None}


def test_a_later_change_to_the_schema_does_not_reach_the_grammar():
    spec = JsonSchema(Lamp)
    grammar = compile_grammar(spec, byte_vocabulary())
    spec.schema["required"].clear()
    assert grammar.spec.schema["required"] == ["on"]
