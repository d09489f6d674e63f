"""A tuned model beside the examples. The model is scripted, so each test sets what it believes."""

import json
import shutil
from random import Random
from threading import Event

import numpy as np
import pytest

from edge_automata import JsonSchema, Regex, Template, Tools
from edge_decode import Engine, LengthError
from edge_decode.bundle.tuning import TunedGrammar, TuningRecord, hash_grammar
from edge_decode.bundle.writer import update_bundle
from edge_decode.examples.ensemble import Ensemble, fit_ensemble
from edge_decode.examples.example import Example
from edge_decode.inputs.choices import spell_value
from edge_decode.request import Request
from edge_decode.tools.teach import teach
from tests.decode.scripted import give_logits, script
from tests.decode.tools.test_teach import EXAMPLES, NAMES, TOOLS, call, record, store

NOTE = {"name": "note", "parameters": record(title={"type": "string"})}
NOTES = [Example(f"jot down item {n}", call("note", title=it)) for n, it in enumerate("ABCDEF")]


def load_as_tuned(source, folder, spec, examples):
    bundle = shutil.copytree(source, folder / "bundle")
    store(bundle, "home", spec)
    teach(bundle, "home", examples)
    tuned = TunedGrammar(hash_grammar(Engine.load(bundle).compile("home")), "", [], {})
    with update_bundle(bundle) as staged:
        TuningRecord("tiny", 0, 0, {"home": tuned}).write(staged)
    return Engine.load(bundle)


@pytest.fixture(scope="module")
def engine(tiny_bundle, tmp_path_factory):
    spec, folder = Tools([*TOOLS, NOTE], format="json"), tmp_path_factory.mktemp("tuned")
    return load_as_tuned(tiny_bundle, folder, spec, [*EXAMPLES, *NOTES])


def believe(monkeypatch, engine, value):
    """The model is sure of this answer. It gives each other token a chance of 1 in 3,000."""
    text = (
        value if isinstance(value, str) else json.dumps(value["calls"][0]) if value else ""
    ).encode()

    def logits_after(prompt, written):
        logits, rest = np.zeros(272, np.float32), text[len(written) :]
        fitting = [it for it, data in enumerate(texts) if data and rest.startswith(data)]
        logits[max(fitting, key=lambda it: len(texts[it]), default=end)] = 8
        return logits

    texts, end = engine.vocabulary.token_bytes, min(engine.vocabulary.end_tokens)
    give_logits(monkeypatch, engine, logits_after)


def ask(engine, prompt, grammar="home", **options):
    return engine.generate(prompt, grammar, lists=NAMES, **options)


@pytest.mark.parametrize(
    ("prompt", "value"),
    [
        ("timer for 7 minutes", call("timer", minutes=7)),
        ("the lamp, like at noon", call("lamp", state="on")),
        ("the lamp, like at noon", call("lamp", state="off")),
        ("jot down item 9", call("note", title="Xy")),
    ],
)
def test_the_model_decides_what_the_examples_leave_open(engine, monkeypatch, prompt, value):
    believe(monkeypatch, engine, value)
    assert ask(engine, prompt).value["calls"] == value["calls"]
    assert json.loads("".join(engine.stream(prompt, "home", lists=NAMES))) == value["calls"][0]


def test_the_examples_overrule_a_value_that_the_input_lacks(engine, monkeypatch):
    believe(monkeypatch, engine, call("timer", minutes=8))
    result = ask(engine, "timer for 7 minutes")
    assert result.value["calls"] == call("timer", minutes=7)["calls"]
    believe(monkeypatch, engine, call("timer", minutes=7))
    assert ask(engine, "timer for 7 minutes").probability > result.probability


@pytest.mark.parametrize(
    ("prompt", "believed", "reason"),
    [
        ("timer for 240 minutes", call("timer", minutes=240), "240 for minutes"),
        ("timer for 240 minutes", call("timer", minutes=24), "240 for minutes"),
        ("please phone Adam now", call("ring", who="Ada"), '"Adam" for who'),
        ("count down timer", call("timer", minutes=5), "no value for minutes"),
        ("tell me what a joke is", None, "off-topic"),
    ],
)
def test_what_teach_declines_is_still_declined(engine, monkeypatch, prompt, believed, reason):
    believe(monkeypatch, engine, believed)
    assert reason in ask(engine, prompt).refusal
    assert ask(engine, prompt, decline=False, on_length="steer").value["calls"]


def test_the_tools_of_a_request_are_answered_by_the_tuned_model(engine, monkeypatch):
    tools = Tools([*TOOLS, NOTE], "auto", parallel=True)
    believe(monkeypatch, engine, call("timer", minutes=7))
    result = ask(engine, "timer for 7 minutes", tools)
    assert result.stats.prompt_tokens == ask(engine, "timer for 7 minutes").stats.prompt_tokens
    assert result.value["calls"] == call("timer", minutes=7)["calls"]
    believe(monkeypatch, engine, None)
    assert ask(engine, "tell me a joke", tools, on_length="steer").value["calls"] == []


def test_the_model_may_change_the_letter_case_of_a_copy(tiny_bundle, tmp_path, monkeypatch):
    codes = ["osl", "cdg", "lhr", "jfk", "sfo", "ams", "fra", "mad"]
    examples = [Example(f"fly to {it} now", {"to": it.upper()}) for it in codes]
    engine = load_as_tuned(
        tiny_bundle, tmp_path, Template("to={to}", {"to": Regex("[A-Z]{3}")}), examples
    )
    believe(monkeypatch, engine, "to=DEN")
    assert engine.generate("fly to den now", "home").value == {"to": "DEN"}
    assert engine.generate("?", "home").finish_reason == "declined"


def test_limits_hold_while_the_model_chooses(engine, monkeypatch):
    believe(monkeypatch, engine, call("note", title="x" * 200))
    for decline in (True, False):
        with pytest.raises(LengthError):
            ask(engine, "jot down item 9", max_tokens=70, decline=decline)
    prepared = engine.prepare(Request("ring Bo", "home", lists=NAMES, cancel=(cancel := Event())))
    cancel.set()
    assert [delta.result.finish_reason for delta in engine.run(prepared)] == ["cancelled"]


@pytest.mark.parametrize("seed", range(8))
def test_a_value_is_spelled_in_the_tokens_of_the_decode_loop(engine, monkeypatch, seed):
    random, word = Random(seed), {"type": "string"}
    schema = {"properties": {"in": word, "the": word, "ther": {"enum": ["the end", "inner"]}}}
    values = {"the": "the é", "in": 'a "b"', "ther": random.choice(["the end", "inner"])}
    value = {key: values[key] for key in random.sample(list(values), random.randint(1, 3))}
    prepared = engine.prepare(Request('the é, a "b"', JsonSchema(schema), describe=False))
    answer = spell_value(prepared.spec, prepared.grammar, engine.vocabulary, value, 'the é, a "b"')
    assert list(json.loads(answer.text)) == [key for key in ("ther", "the", "in") if key in value]
    script(monkeypatch, engine, answer.text)
    result = engine.answer(prepared.request)
    assert result.token_ids == answer.tokens
    starts_forced = bool(prepared.new_matcher().advance_forced()[0])
    assert len(answer.tokens) - result.stats.forced_tokens == len(answer.choices) - starts_forced


@pytest.mark.parametrize("trusted", [0, 1])
def test_the_expert_that_is_right_gets_the_weight(trusted):
    agreed, rivals = ([(-0.1, -0.1)], 0), ([(-0.1, -3.0), (-3.0, -0.1)], trusted)
    ensemble = fit_ensemble([agreed] * 60 + [rivals] * 20)
    chances = ensemble.compute_probabilities(rivals[0])
    assert chances[trusted] > 0.7 > 0.3 > chances[1 - trusted]
    assert fit_ensemble([]) == pytest.approx(Ensemble())
