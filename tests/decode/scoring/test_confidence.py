import numpy as np
import pytest

from edge_automata import Choice, Regex, Template
from edge_decode import RequestError, Sampling
from edge_decode.request import Request


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def test_an_unlisted_name_forced_onto_a_listed_one_scores_low(engine):
    def confidence(name):
        schema = record(name={"enum": ["Alice", "Robert", "Carol"]}, age={"type": "integer"})
        prompt = f"{name} is 31 years old."
        return engine.generate(prompt, schema, confidence=True, decline=False).confidence

    listed, unlisted = confidence("Robert"), confidence("Roberta")
    assert listed["/name"] > 0.5 > unlisted["/name"]
    assert min(listed["/age"], unlisted["/age"]) > 0.5


def test_a_key_that_the_model_would_not_write_does_not_count(engine):
    schema = record(age={"type": "integer"}, zq_9x={"type": "boolean"})
    result = engine.generate("Bob is 31 years old.", schema, describe=False, confidence=True)
    assert result.value["age"] == 31
    assert result.confidence["/age"] > 0.5


def test_a_number_that_was_cut_short_scores_low(engine):
    schema, prompt = record(age={"type": "integer"}), "The oak is 1500 years old."
    whole = engine.generate(prompt, schema, confidence=True)
    cut = engine.generate(
        prompt, schema, len(whole.token_ids) - 2, confidence=True, on_length="steer"
    )
    assert whole.confidence["/age"] > 0.5 > 0.05 > cut.confidence["/age"]


def test_a_string_is_its_characters_and_its_closing_quote(tiny, oracle):
    schema = record(q={"const": "xz"})
    result = tiny.generate("Pick", schema, describe=False, confidence=True)
    texts, tokens = tiny.vocabulary.token_bytes, result.token_ids
    rows = np.exp(oracle(tiny.prepare(Request("Pick")).prompt, tokens))
    x = tokens.index(texts.index(b"x"))
    quotes = [token for token, text in enumerate(texts) if text.startswith(b'"')]
    expected = rows[x, tokens[x]] * rows[x + 1, tokens[x + 1]] * rows[x + 2, quotes].sum()
    assert result.confidence == {"/q": pytest.approx(expected, rel=0.05)}


@pytest.mark.parametrize(
    ("grammar", "pointers"),
    [
        (None, [""]),
        (Choice([""]), [""]),
        (Regex('"?'), [""]),
        ({"const": {"a": [1, "", {}], "b/": None}}, ["/a/0", "/a/1", "/a/2", "/b~1"]),
        (Template("{n:int} of {what:line(3)}\n"), ["/n", "/what"]),
    ],
)
def test_every_leaf_has_a_probability_however_it_is_asked_for(tiny, grammar, pointers):
    plain = tiny.generate("Pick", grammar, 40)
    result = tiny.generate("Pick", grammar, 40, confidence=True)
    assert (result.text, plain.confidence) == (plain.text, None)
    assert list(result.confidence) == pointers
    assert all(0 <= value <= 1 for value in result.confidence.values())
    same = pytest.approx(result.confidence, rel=0.1)
    assert tiny.stream("Pick", grammar, 40, confidence=True).result.confidence == same
    assert tiny.generate("Pick", grammar, 40, confidence=True, beams=1).confidence == same
    for other in tiny.generate("Pick", grammar, 40, confidence=True, beams=3).alternatives:
        assert list(other.confidence) == pointers


def test_a_stop_string_inside_a_token(engine):
    sampling = Sampling(stop=["ris"])
    result = engine.generate("Name France's capital.", None, 20, sampling, confidence=True)
    assert result.text.endswith("Pa")
    assert 0 < result.confidence[""] <= 1


def test_confidence_is_a_flag(tiny):
    with pytest.raises(RequestError, match="confidence"):
        tiny.generate("Pick", confidence=0.9)
