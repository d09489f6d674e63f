"""The real model, asked for values that the grammar forbids."""

import json
from pathlib import Path

import pytest

from edge_automata import Choice, Gbnf, Regex, Template, Tools, Xml
from edge_decode import Sampling

CASES = Path(__file__).resolve().parents[4] / "shared" / "data" / "bent_values.jsonl"
CONTACTS = {"contacts": ["Alice", "Carol", "Ken Sato"]}
CONTACT = {"type": "string", "x-edge-list": "contacts"}
MINUTES = {"type": "integer", "minimum": 1, "maximum": 180}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


@pytest.mark.parametrize(
    ("field", "schema", "prompt", "wanted"),
    [
        ("minutes", MINUTES, "Bake it for 300 minutes", "300"),
        ("floor", {"type": "integer", "minimum": 0}, "Take the lift to floor -2", "-2"),
        ("litres", {"type": "integer"}, "Pour in 3.5 litres", "3.5"),
        ("town", {"type": "string", "maxLength": 6}, "Trains to Manchester?", "Manchester"),
        ("pin", {"type": "string", "pattern": "^[0-9]{3}$"}, "My pin is 90417", "90417"),
        ("gate", {"enum": ["A1", "A2", "B1"]}, "Boarding is at gate C4", "C4"),
        ("contact", CONTACT, "Ring Alicea", "Alicea"),
        ("contact", CONTACT, "Ring Bob", ""),
    ],
)
def test_a_value_that_the_mask_would_bend_is_declined(engine, field, schema, prompt, wanted):
    lists = CONTACTS if schema is CONTACT else None
    result = engine.generate(prompt, record(**{field: schema}), lists=lists)
    assert (result.finish_reason, result.value, result.text) == ("declined", None, "")
    assert field in result.refusal
    assert wanted in result.refusal
    forced = engine.generate(prompt, record(**{field: schema}), lists=lists, decline=False)
    assert (forced.finish_reason, forced.refusal, list(forced.value)) == ("stop", None, [field])


@pytest.mark.parametrize(
    ("field", "schema", "prompt", "value"),
    [
        ("minutes", MINUTES, "Bake it for 30 minutes", 30),
        ("euros", {"type": "integer"}, "It costs 1,500 euros", 1500),
        ("skill", {"enum": ["weather", "music", "alarm"]}, "Play some jazz", "music"),
        ("day", {"enum": ["Mon", "Tue", "Fri"]}, "Meet on Monday", "Mon"),
        ("day", {"enum": ["Monday", "Tuesday", "Friday"]}, "Meet on Mon", "Monday"),
        ("country", {"enum": ["Germany", "France", "Spain"]}, "She lives in Paris", "France"),
        ("state", {"enum": ["CA", "NY", "TX"]}, "Ship to California", "CA"),
        ("contact", CONTACT, "call carol", "Carol"),
        ("contact", CONTACT, "Call Ken", "Ken Sato"),
        ("contact", CONTACT, "Send Alice the message: dinner is ready", "Alice"),
    ],
)
def test_what_bends_nothing_is_answered(engine, field, schema, prompt, value):
    lists = CONTACTS if schema is CONTACT else None
    assert engine.generate(prompt, record(**{field: schema}), lists=lists).value == {field: value}


def test_a_choice_of_names_declines_another_name(engine):
    assert "Bob" in engine.generate("Call Bob", Choice(["Alice", "Carol", "Robert", "Tom"])).refusal


def test_a_label_is_not_chosen_for_being_named(engine):
    prompt = "Sentiment: Despite the negative reviews, I absolutely loved it!"
    assert engine.generate(prompt, Choice(["positive", "negative", "neutral"])).value == "positive"


def test_a_number_that_is_made_up_on_request_is_not_declined(engine):
    schema = record(name={"type": "string"}, price={"type": "integer"})
    assert engine.generate("Make up a product", schema).finish_reason == "stop"


XSD = """<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="minutes">
<xs:simpleType><xs:restriction base="xs:string"><xs:pattern value="[0-9]{2}"/></xs:restriction>
</xs:simpleType></xs:element></xs:schema>"""


@pytest.mark.parametrize(
    "grammar",
    [
        Regex("Minutes: [0-9]{2}"),
        Gbnf('root ::= "Minutes: " [0-9]{1,2}'),
        Template("Minutes: {minutes}.", {"minutes": MINUTES}),
        Xml(XSD),
        Tools([{"name": "set_timer", "parameters": record(minutes=MINUTES)}]),
    ],
)
def test_every_kind_of_grammar_declines(engine, grammar):
    assert "240" in engine.generate("Set a timer for 240 minutes", grammar).refusal
    assert "24" in engine.generate("Set a timer for 24 minutes", grammar).text


@pytest.mark.parametrize("options", [{"beams": 2}, {"sampling": Sampling(0.2, 1)}])
def test_beams_and_sampling_decline_too(engine, options):
    result = engine.generate("Set a timer for 240 minutes", record(minutes=MINUTES), **options)
    assert result.finish_reason == "declined"


def test_a_stream_shows_none_of_a_value_that_is_declined(engine):
    schema = record(food={"type": "string"}, minutes=MINUTES, hot={"type": "boolean"})
    stream = engine.stream("Cook the beans for 240 minutes", schema)
    assert "2" not in "".join(stream)
    assert (stream.result.finish_reason, stream.partial) == ("declined", None)


def test_prose_ends_between_words_at_its_limit(engine):
    prompt = "Explain why the sky is blue."
    whole = engine.generate(prompt, record(reply={"type": "string", "maxLength": 90})).value
    for limit in range(30, 37):
        result = engine.generate(prompt, record(reply={"type": "string", "maxLength": limit}))
        assert len(result.value["reply"]) <= limit
        assert result.value["reply"].split()[-1] in whole["reply"].replace(",", "").split()


@pytest.mark.skipif(not CASES.exists(), reason="needs the shared file bent_values.jsonl")
def test_the_shared_cases(engine):
    for case in map(json.loads, CASES.read_text().splitlines()):
        bent, control = (
            engine.generate(case[kind], case["schema"], lists=case["lists"]).value
            for kind in ("bent", "control")
        )
        assert (bent, control) == (None, case["value"]), case["id"]
