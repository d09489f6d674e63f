"""Corrections of a model that says what the test tells it to."""

import json

import numpy as np
import pytest

from edge_automata import Choice, Template, Tools
from edge_decode import Sampling
from tests.decode.scripted import give_logits, script

TEXT = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def speak(monkeypatch, engine, chances):
    """The model writes each text with its probability, a byte at a time."""
    texts, ends = engine.vocabulary.token_bytes, list(engine.vocabulary.end_tokens)

    def logits_after(prompt, written):
        weights = np.full(272, 1e-9)
        for text, chance in chances.items():
            if text.encode().startswith(written):
                following = text.encode()[len(written) :][:1]
                weights[texts.index(following) if following else ends] += chance
        return np.log(weights)

    give_logits(monkeypatch, engine, logits_after)


def generate(engine, prompt, grammar, **options):
    """Also checks that a stream gives the same text, and so never has to take any back."""
    result = engine.generate(prompt, grammar, describe=False, **options)
    streamed = "".join(engine.stream(prompt, grammar, describe=False, **options))
    assert streamed == result.text
    return result.value


CHANCES = {"unlock": 0.3, "unknown": 0.28, "cancel": 0.42}


@pytest.mark.parametrize(
    ("grammar", "form", "value"),
    [
        (Choice(CHANCES), "%s", "cancel"),
        (record(a={"enum": list(CHANCES)}), '{"a": "%s"}', {"a": "cancel"}),
        (
            Tools([{"name": name} for name in CHANCES], format="json"),
            '{"name": "%s", "arguments": {}}',
            {"text": "", "calls": [{"name": "cancel", "arguments": {}}]},
        ),
    ],
)
def test_the_likeliest_whole_option_wins(tiny, monkeypatch, grammar, form, value):
    speak(monkeypatch, tiny, {form % name: chance for name, chance in CHANCES.items()})
    assert generate(tiny, "x", grammar) == value
    assert "unlock" in tiny.generate("x", grammar, 99, Sampling(0.01, 0), describe=False).text


@pytest.mark.parametrize("choice", ["required", "auto"])
@pytest.mark.parametrize("is_slot", [False, True])
def test_a_stream_holds_back_the_name_of_any_call(tiny, monkeypatch, choice, is_slot):
    tools = Tools([{"name": name} for name in CHANCES], choice, parallel=True, format="json")
    call = '{"name": "%s", "arguments": {}}'
    form = f"{'Do ' * is_slot}{call}\n{call}"
    chances = {form % (a, b): p * q for a, p in CHANCES.items() for b, q in CHANCES.items()}
    speak(monkeypatch, tiny, chances)
    grammar = Template("Do {it}", {"it": tools}) if is_slot else tools
    value = generate(tiny, "x", grammar, max_tokens=120)
    assert [it["name"] for it in value.get("it", value)["calls"]] == ["cancel"] * 2


@pytest.mark.parametrize("said", ['"null"', '"None"', '""', '"n/a"', "None"])
@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["string", "null"]},
        {"anyOf": [{"type": "string", "pattern": "^[0-9]{2}$"}, {"type": "null"}]},
        {"type": ["integer", "null"], "maximum": 9, "minimum": 1},
    ],
)
def test_a_way_to_say_nothing_is_null(tiny, monkeypatch, said, schema):
    if said == "None" and "string" in str(schema):
        said = "null"  # the tiny vocabulary has no token for either word
    speak(monkeypatch, tiny, {f'{{"a": {said}}}': 1.0})
    assert generate(tiny, "x", record(a=schema), max_tokens=60) == {"a": None}


def test_none_stays_text_if_the_input_has_it(tiny, monkeypatch):
    speak(monkeypatch, tiny, {'{"a": "none"}': 1.0})
    assert generate(tiny, "user none", record(a={"type": ["string", "null"]})) == {"a": "none"}


def test_a_new_line_does_not_empty_an_object(tiny, monkeypatch):
    speak(monkeypatch, tiny, {"{\n": 0.9, "{}": 0.09, '{"a": "b"}': 0.01})
    assert generate(tiny, "x", {"type": "object", "properties": {"a": TEXT}}) == {"a": "b"}


def test_pythons_quote_does_not_empty_a_list(tiny, monkeypatch):
    speak(monkeypatch, tiny, {"['": 0.9, "[]": 0.09, '["ab"]': 0.01})
    assert generate(tiny, "x", {"type": "array", "items": TEXT}) == ["ab"]


@pytest.mark.parametrize(
    ("prompt", "written", "kept"),
    [
        ("x", ["ab", *["cd"] * 40], ["ab", "cd"]),
        ("x", ["ab", "cd"] * 20, ["ab", "cd"]),
        ("x", [{"k": 1}] * 40, [{"k": 1}]),
        ("x", [0] * 99, [0]),
        ("x", ["ab", "cd", "ab"], None),
        ("x", [0] * 10, None),
        ("say cd five times", ["cd"] * 5, None),
        ("cd cd cd cd cd", ["cd"] * 5, None),
        ("30 zeros", [0] * 30, None),
    ],
)
def test_an_array_does_not_loop(tiny, monkeypatch, prompt, written, kept):
    script(monkeypatch, tiny, json.dumps(written))
    assert generate(tiny, prompt, {"type": "array"}, max_tokens=120) == (kept or written)


def test_an_optional_argument_that_is_a_guess_is_left_out(tiny, monkeypatch):
    parameters = {"properties": {"a": TEXT, "b": TEXT, "c": TEXT}, "required": ["c"]}
    form = '{"name": "f", "arguments": {"a": "%s", "b": "oslo", "c": "%s"}}'
    speak(monkeypatch, tiny, {form % (a, c): 1 / 9 for a in "qrs" for c in "tuv"})
    value = generate(
        tiny, "to oslo", Tools([{"name": "f", "parameters": parameters}], format="json")
    )
    assert list(value["calls"][0]["arguments"]) == ["b", "c"]


@pytest.mark.parametrize(
    ("prompt", "leaning", "value"),
    [("avoid toll roads", 0.3, True), ("don't avoid tolls", 0.7, False), ("go", 0.3, False)],
)
def test_a_flag_follows_the_input_that_names_it(tiny, monkeypatch, prompt, leaning, value):
    form = '{"name": "f", "arguments": {"avoid_tolls": %s}}'
    speak(monkeypatch, tiny, {form % "true": leaning, form % "false": 1 - leaning})
    tools = Tools(
        [{"name": "f", "parameters": record(avoid_tolls={"type": "boolean"})}], format="json"
    )
    assert generate(tiny, prompt, tools)["calls"][0]["arguments"] == {"avoid_tolls": value}


@pytest.mark.parametrize("seed", range(6))
def test_a_stream_of_a_random_model_is_its_answer_or_a_start_of_a_declined_one(tiny, seed):
    schema = record(
        a={"enum": ["ab", "abc", "b", None]},
        b={"type": ["string", "null"], "maxLength": 9},
        c={"type": "array", "items": {"enum": ["in", "the"]}, "maxItems": 9},
        d={"type": "integer", "minimum": 0, "maximum": 20},
    )
    options = {"max_tokens": 120, "describe": False, "sampling": Sampling(seed % 2, seed)}
    result = tiny.generate(f"abc {seed}77", schema, **options)
    stream = tiny.stream(f"abc {seed}77", schema, **options)
    text = "".join(stream)
    assert (stream.result.value, stream.result.refusal) == (result.value, result.refusal)
    assert not text.endswith("}") if result.refusal else text == result.text
