import json
import threading
from itertools import product

import jsonschema
import numpy as np
import pytest

from edge_automata import Choice, Regex
from edge_decode import AnswerError, Engine, LengthError, RequestError, Sampling
from edge_decode.bundle.reader import Bundle

PROMPT = "Pick one"
WORDS = ["".join(letters) for size in (1, 2, 3) for letters in product("qxz", repeat=size)][:30]
RECORD = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "tags": {"type": "array", "items": {"enum": [1, 2]}},
    },
    "required": ["name", "tags"],
}


def everything(result):
    return [result, *result.alternatives]


@pytest.mark.parametrize("can_save", [True, False])
@pytest.mark.parametrize(
    ("grammar", "texts"),
    [
        (Choice(WORDS), WORDS),
        (
            Regex("[qx]{1,2}=#=[zj]{0,1}#"),
            [f"{a}{b}=#={c}#" for a in "qx" for b in ["", *"qx"] for c in ["", *"zj"]],
        ),
    ],
)
def test_a_wide_search_ranks_as_enumeration_does(
    tiny_bundle, session, whole, grammar, texts, can_save
):
    session.can_save = can_save
    tiny = Engine(Bundle.open(tiny_bundle), session)
    scores = {text: whole(PROMPT, text) for text in texts}
    found = everything(tiny.generate(PROMPT, grammar, describe=False, beams=32))
    assert {each.value: each.score for each in found} == pytest.approx(scores, abs=0.05)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)


@pytest.mark.parametrize("budget", [24, 30, 60])
@pytest.mark.parametrize("grammar", [RECORD, None])
def test_one_beam_is_the_greedy_answer(tiny, grammar, budget):
    sampling = Sampling(repetition_penalty=1.3, logit_bias={"q": 1.0})
    greedy = tiny.generate(PROMPT, grammar, budget, sampling, describe=False, on_length="steer")
    beam = tiny.generate(
        PROMPT, grammar, budget, sampling, describe=False, beams=1, on_length="steer"
    )
    assert (beam.token_ids, beam.steered) == (greedy.token_ids, greedy.steered)


@pytest.mark.parametrize("budget", [24, 26, 40])
def test_every_beam_is_valid_distinct_and_within_the_budget(tiny, budget):
    found = everything(
        tiny.generate(PROMPT, RECORD, budget, describe=False, beams=4, ban=["e"], on_length="steer")
    )
    assert len({each.text for each in found}) == len(found) > 1
    for each in found:
        jsonschema.validate(json.loads(each.text), RECORD)
        assert each.value == json.loads(each.text)
        assert "e" not in each.value["name"].casefold()
        assert len(each.token_ids) <= budget


def test_a_step_runs_only_its_new_tokens(tiny, session, monkeypatch):
    sizes, read = [], session.forward
    monkeypatch.setattr(
        session,
        "forward",
        lambda tokens, reads: sizes.append(len(tokens)) or read(tokens, reads),
    )
    tiny.generate(PROMPT, Regex("[qxz]{20}"), describe=False, beams=3)
    assert sizes[1:-3] == [1] * 3 * 19


def test_bias_counts_in_the_ranking_unless_the_mask_rules_its_token_out(tiny):
    def ranking(bias):
        sampling = Sampling(logit_bias={tiny.vocabulary.encode(text)[0]: by for text, by in bias})
        found = tiny.generate(PROMPT, Regex("[qxz]"), sampling=sampling, beams=3)
        return [(each.text, round(each.score, 3)) for each in everything(found)]

    plain = ranking([])
    assert ranking([(plain[0][0], -50)])[-1][0] == plain[0][0]
    assert ranking([("j", 50)]) == plain


def test_a_stop_string_ends_a_beam(tiny):
    sampling = Sampling(stop=[" "])
    found = everything(tiny.generate(PROMPT, Regex("[qx ]{0,9}"), sampling=sampling, beams=8))
    assert len({each.text for each in found}) == 8
    assert not any(" " in each.text for each in found)


def test_a_stop_string_that_leaves_one_text_gives_one_answer(engine):
    result = engine.generate(PROMPT, Regex("a( .*)?"), sampling=Sampling(stop=[" "]), beams=2)
    assert (result.text, result.alternatives) == ("a", ())


def test_the_best_beam_that_passes_comes_before_a_retry(tiny):
    first, second, *others = everything(tiny.generate(PROMPT, Choice(WORDS), beams=4))
    result = tiny.generate(PROMPT, Choice(WORDS), beams=4, validate=lambda v: v != first.value)
    assert (result.text, result.stats.attempts) == (second.text, 1)
    assert [each.text for each in result.alternatives] == [each.text for each in others]
    with pytest.raises(AnswerError) as refused:
        tiny.generate(PROMPT, Choice(WORDS), beams=2, validate=lambda _: False, retries=1)
    assert refused.value.result.stats.attempts == 2


def test_no_answer_that_the_budget_shortened_goes_unmarked(engine):
    schema = {"properties": {"age": {"type": "integer"}}, "required": ["age"], "type": "object"}
    prompt = "The oak is 1500 years old."
    whole = engine.generate(prompt, schema, beams=3)
    assert (whole.value, whole.finish_reason) == ({"age": 1500}, "stop")
    budget = len(whole.token_ids) - 2
    for each in everything(engine.generate(prompt, schema, budget, beams=3, on_length="steer")):
        assert (each.finish_reason, each.steered) == ("length", ("/age",))
    with pytest.raises(LengthError):
        engine.generate(prompt, schema, budget, beams=3)


def test_texts_that_differ_only_in_their_tokens_are_one_answer(engine):
    labels = ["positive", "negative"]
    best, other = everything(engine.generate("I love it!", Choice(labels), beams=6))
    chances = engine.classify("I love it!", labels)
    assert [best.value, other.value] == list(chances)
    odds = np.log(chances[best.value] / chances[other.value])
    assert best.score - other.score == pytest.approx(odds, abs=0.05)


def test_a_forced_answer_has_a_score(tiny, whole):
    result = tiny.generate(PROMPT, Choice(["qq"]), describe=False, beams=2)
    assert result.score == pytest.approx(whole(PROMPT, "qq"), abs=0.05)
    assert result.alternatives == ()


@pytest.mark.parametrize("passes", [1, 5, 9, 11, 13])
def test_cancelling_leaves_a_prefix_and_a_sound_cache(tiny, session, monkeypatch, passes):
    def ask(**keywords):
        return tiny.generate(PROMPT, Regex("[qxz]{4}"), beams=3, confidence=True, **keywords)

    before, cancel, calls, read = ask(), threading.Event(), [], session.forward

    def counted(tokens, reads):
        calls.append(tokens)
        if len(calls) == passes:
            cancel.set()
        return read(tokens, reads)

    monkeypatch.setattr(session, "forward", counted)
    result = ask(cancel=cancel)
    assert (result.finish_reason, result.value, result.alternatives) == ("cancelled", None, ())
    assert set(result.text) <= set("qxz")
    assert ask().text == before.text


@pytest.mark.parametrize(
    "keywords",
    [
        {"beams": 0},
        {"beams": 33},
        {"beams": 2.0},
        {"beams": 2, "sampling": Sampling(0.5)},
        {"beams": 2, "sampling": Sampling(top_k=5)},
    ],
)
def test_options_without_a_meaning_are_refused(tiny, keywords):
    with pytest.raises(RequestError, match="beams"):
        tiny.generate(PROMPT, **keywords)


def test_a_stream_has_no_beams(tiny):
    with pytest.raises(RequestError, match="beams"):
        tiny.stream(PROMPT, beams=2)
