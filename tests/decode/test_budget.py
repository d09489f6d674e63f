"""What becomes of an answer when its tokens run out."""

import json
from contextlib import suppress

import jsonschema
import pytest

from edge_automata import Choice, Gbnf, JsonSchema, Regex, Template, Tools, compile_grammar
from edge_decode import LengthError, Sampling
from tests.decode.scripted import script


def required(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


STRING = {"type": "string"}
NESTED = required(p=required(name=STRING, city=STRING))
OAK = required(name=STRING, age={"type": "integer"})
OAK_SENTENCE = "The oak called Major is 1500 years old."


def check_every_budget(engine, prompt, spec, is_corrected=False, **options):
    """Returns how many budgets cut the answer. If `is_corrected`, a value may be rewritten."""
    grammar = compile_grammar(spec, engine.vocabulary, precompute=False)
    ample = engine.generate(prompt, grammar, 200, **options)
    needed = len(ample.token_ids)
    for budget in range(grammar.min_tokens, needed + 2):
        steered = engine.generate(prompt, grammar, budget, on_length="steer", **options)
        assert grammar.accepts(steered.text)
        assert len(steered.token_ids) <= budget
        assert steered.finish_reason == "length" or steered.text == ample.text
        assert bool(steered.steered) == (steered.finish_reason == "length")
        if is_corrected:  # the text before a correction may be longer, and another
            with suppress(LengthError):
                assert engine.generate(prompt, grammar, budget, **options).text == ample.text
            continue
        if budget >= needed:
            assert engine.generate(prompt, grammar, budget, **options).text == ample.text
            continue
        with pytest.raises(LengthError, match=f"max_tokens is {budget}") as caught:
            engine.generate(prompt, grammar, budget, **options)
        cut = caught.value.result
        assert (cut.token_ids, cut.value) == (ample.token_ids[:budget], None)
        assert ample.text.startswith(cut.text)
    return needed - grammar.min_tokens


@pytest.mark.parametrize(
    "spec", [JsonSchema(NESTED), Tools([{"name": "save", "parameters": NESTED}])]
)
def test_an_answer_of_the_real_model_is_the_ample_one_or_marked(engine, spec):
    assert check_every_budget(engine, "Maria lives in Oslo.", spec) > 2


@pytest.mark.parametrize(
    "spec",
    [
        JsonSchema(required(the=required(then={"enum": ["in", "the end"]}, n={"enum": [1, 150]}))),
        JsonSchema({"type": "array", "items": {"enum": ["the", "é中"]}, "maxItems": 4}),
        Regex("(the|in)( the end| and then){0,3}\\.?"),
        Gbnf('root ::= "in the " [a-z]{1,6} " and the " [0-9]{0,4}'),
        Template("the {a:line(6)}\nin the {b:the|then the end}"),
    ],
)
def test_an_answer_of_a_random_model_is_the_ample_one_or_marked(tiny, spec):
    has_array = "array" in str(spec)
    samplings = [Sampling(), *(Sampling(3, seed) for seed in range(6))]
    cuts = [
        check_every_budget(
            tiny, "x", spec, has_array or not s.temperature, sampling=s, describe=False
        )
        for s in samplings
    ]
    assert sum(cuts) > 0


def test_a_beam_that_is_not_marked_is_the_ample_one(engine):
    grammar = compile_grammar(JsonSchema(NESTED), engine.vocabulary, precompute=False)
    ample = engine.generate("Maria lives in Oslo.", grammar, beams=1)
    for budget in range(grammar.min_tokens, len(ample.token_ids) + 1, 2):
        result = engine.generate(
            "Maria lives in Oslo.", grammar, budget, beams=1, on_length="steer"
        )
        assert result.finish_reason == "length" or result.text == ample.text


@pytest.mark.parametrize("prompt", ["Tags: red, green, blue", "Shopping: milk, eggs"])
def test_a_short_beam_does_not_win_because_the_budget_stopped_a_long_one(engine, prompt):
    schema = {"type": "array", "items": STRING}
    ample = engine.generate(prompt, schema, 40, beams=2)
    for budget in (2, 5):
        result = engine.generate(prompt, schema, budget, beams=2, on_length="steer")
        assert result.finish_reason == "length" or result.text == ample.text


def test_the_error_names_steering_as_the_way_to_a_required_phrase(tiny, monkeypatch):
    script(monkeypatch, tiny, "x" * 20, longest=1)
    with pytest.raises(LengthError, match='required phrase, which on_length="steer" would write'):
        tiny.generate("x", Regex("[a-z]+"), 9, require=["ok"])


def test_a_cut_number_is_an_error_unless_a_valid_close_is_asked_for(engine):
    whole = engine.generate(OAK_SENTENCE, OAK)
    budget = len(whole.token_ids) - 2
    with pytest.raises(LengthError, match="cut short at /age"):
        engine.generate(OAK_SENTENCE, OAK, budget)
    with pytest.raises(LengthError):
        _ = engine.stream(OAK_SENTENCE, OAK, budget).result
    assert isinstance(engine.batch([OAK_SENTENCE], grammar=OAK, max_tokens=budget)[0], LengthError)
    cut = engine.generate(OAK_SENTENCE, OAK, budget, on_length="steer")
    jsonschema.validate(json.loads(cut.text), OAK)
    assert cut.value == whole.value | {"age": 15}
    assert (whole.value["age"], cut.finish_reason, cut.steered) == (1500, "length", ("/age",))


def test_steering_that_changes_only_the_tokens_of_the_last_text_is_not_marked(engine):
    only = compile_grammar(Choice(["Ouagadougou"]), engine.vocabulary)
    assert engine.generate("hi", only, only.min_tokens, on_length="steer").finish_reason == "stop"


def test_free_text_is_returned_as_far_as_it_goes_in_whole_characters(tiny, monkeypatch):
    script(monkeypatch, tiny, "ab中", longest=1)
    results = [tiny.generate("x", max_tokens=budget) for budget in (4, 5)]
    assert [(r.text, r.finish_reason) for r in results] == [("ab", "length"), ("ab中", "stop")]


def test_a_stop_string_does_not_act_where_the_budget_hides_what_follows(tiny, monkeypatch):
    script(monkeypatch, tiny, "12.5", longest=1)
    result = tiny.generate("x", max_tokens=3, sampling=Sampling(stop="."))
    assert (result.text, result.finish_reason) == ("12.", "length")


def test_the_error_says_when_the_context_is_what_ran_out(tiny):
    spent = tiny.generate("", max_tokens=0).stats.prompt_tokens
    prompt = "\x7f" * (tiny.context - spent - 12)
    endless = Sampling(logit_bias=dict.fromkeys(tiny.vocabulary.end_tokens, -100))
    with pytest.raises(LengthError, match=r"leaves 12\. Shorten the prompt"):
        tiny.generate(prompt, Regex("x+"), sampling=endless, describe=False)
