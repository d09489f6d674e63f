"""The review, examples and confidence under each format, with a model that says what it is told."""

import json
import shutil
from hashlib import sha256

import numpy as np
import pytest
from tokenizers import Tokenizer

from edge_automata import Tools
from edge_automata.runtime import CALL_FORMATS
from edge_decode import Engine, Sampling
from edge_decode.parsers.writer import write_answer
from edge_decode.request import Request
from edge_decode.tools.teach import teach
from tests.decode.scripted import give_logits
from tests.decode.tools.test_teach import EXAMPLES, NAMES, TOOLS, store

TEXT = {"type": "string"}


@pytest.fixture(scope="module", params=["ministral", "lfm2", "functiongemma", "qwen_xml"])
def model(request, tiny_bundle, tmp_path_factory):
    """A format, and the tiny engine with that format's control tokens and a taught grammar."""
    format = request.param
    bundle = shutil.copytree(tiny_bundle, tmp_path_factory.mktemp(format) / "bundle")
    tokenizer = Tokenizer.from_file(str(file := bundle / "tokenizer.json"))
    tokenizer.add_special_tokens(list(CALL_FORMATS[format].markers))
    tokenizer.save(str(file))
    manifest = json.loads((bundle / "manifest.json").read_text())
    checksum = {"size": file.stat().st_size, "sha256": sha256(file.read_bytes()).hexdigest()}
    manifest["files"][file.name] = checksum
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    store(bundle, "home", Tools(TOOLS, format=format))
    teach(bundle, "home", EXAMPLES)
    return format, Engine.load(bundle, device="cpu")


@pytest.fixture
def ask(model, monkeypatch):
    """Answers with a model that writes each (name, arguments, probability), schema or not."""
    format, engine = model
    texts, ends = engine.vocabulary.token_bytes, list(engine.vocabulary.end_tokens)
    markers = [marker.encode() for marker in CALL_FORMATS[format].markers]

    def ask(prompt, properties, *wanted, required=None, **options):
        parameters = {"properties": properties, "required": required or list(properties)}
        names = dict.fromkeys(name for name, _, _ in wanted)
        spec = Tools([{"name": it, "parameters": parameters} for it in names], format=format)
        free = Tools([{"name": "f"}], format=format)
        chances = {
            write_answer(free, {"calls": [{"name": name, "arguments": it}]}).encode(): chance
            for name, it, chance in wanted
        }

        def logits_after(_, written):
            weights = np.full(272, 1e-9)
            for text, chance in chances.items():
                if text.startswith(written):
                    rest = text[len(written) :]
                    piece = next(filter(rest.startswith, markers), rest[:1])
                    weights[texts.index(piece) if piece else ends] += chance
            return np.log(weights)

        give_logits(monkeypatch, engine, logits_after)
        options |= {"describe": False, "max_tokens": 200}
        result = engine.generate(prompt, spec, **options)
        deltas = list(engine.run(engine.prepare(Request(prompt, spec, **options))))
        if not result.refusal:
            assert "".join(delta.text for delta in deltas) == result.text
            calls = [(it.name, json.loads(it.arguments)) for d in deltas for it in d.calls]
            assert calls == [tuple(it.values()) for it in result.value["calls"]]
        return result

    return ask


def arguments_of(result):
    return result.value["calls"][0]["arguments"]


CHANCES = {"unlock": 0.3, "unknown": 0.28, "cancel": 0.42}


def test_the_likeliest_whole_option_wins(ask):
    result = ask("x", {}, *((name, {}, chance) for name, chance in CHANCES.items()))
    assert result.value["calls"] == [{"name": "cancel", "arguments": {}}]
    wanted = (("f", {"a": it}, chance) for it, chance in CHANCES.items())
    result = ask("x", {"a": {"enum": list(CHANCES)}}, *wanted, confidence=True)
    assert arguments_of(result) == {"a": "cancel"}
    assert result.confidence["/calls/0/arguments/a"] == pytest.approx(0.42, abs=0.01)


def test_a_flag_follows_the_input_and_nothing_is_null(ask):
    properties = {"note": {"type": ["string", "null"]}, "tolls": {"type": "boolean"}}
    wanted = [
        ("f", {"note": it, "tolls": on}, 0.7 - 0.4 * on) for on in (True, False) for it in ("n/a",)
    ]
    wanted += [("f", {"note": None, "tolls": on}, 0.07 - 0.04 * on) for on in (True, False)]
    assert arguments_of(ask("use tolls", properties, *wanted)) == {"note": None, "tolls": True}


@pytest.mark.parametrize(
    ("prompt", "schema", "wanted", "lists"),
    [
        ("wait 240 minutes", {"type": "integer", "maximum": 180}, 240, None),
        ("call Bartholomew", {**TEXT, "maxLength": 5}, "Bartholomew", None),
        ("call Zed", {**TEXT, "x-edge-list": "names"}, "Zed", {"names": ["Ada", "Bo"]}),
        ("gate B1234", {**TEXT, "pattern": "^[A-Z][0-9]{2}$"}, "B1234", None),
    ],
)
def test_a_bent_value_is_declined(ask, prompt, schema, wanted, lists):
    result = ask(prompt, {"a": schema}, ("f", {"a": wanted}, 1.0), lists=lists)
    assert f"wanted {json.dumps(wanted)} for a" in result.refusal


def test_prose_is_cut_between_words(ask):
    wanted = ("f", {"a": "it's a very longwinded story"}, 1.0)
    assert arguments_of(ask("x", {"a": {**TEXT, "maxLength": 15}}, wanted)) == {"a": "it's a very"}


@pytest.mark.parametrize("guessed", ["a", "c"])
def test_a_guess_is_left_out(ask, guessed):
    wanted = (("f", {"a": "oslo", "b": 5, "c": "oslo", guessed: it}, 1 / 3) for it in "qrz")
    properties = {"a": TEXT, "b": {"type": "integer"}, "c": TEXT}
    result = ask("5 to oslo", properties, *wanted, required=["b"])
    assert set(arguments_of(result)) == set(properties) - {guessed}


def test_an_array_does_not_loop_and_a_string_is_no_array(ask):
    arguments = {"a": "x [ab,ab,ab,ab,ab]", "b": ["ab", *["cd"] * 30]}
    wanted = [("f", arguments, 0.9), ("f", arguments | {"b": ["ab", "cd"]}, 0.1)]
    result = ask("x", {"a": TEXT, "b": {"type": "array"}}, *wanted)
    assert arguments_of(result) == wanted[1][1]


def test_a_taught_grammar_answers_and_declines(model):
    def ask(prompt):
        return model[1].generate(prompt, "home", lists=NAMES, describe=False)

    assert arguments_of(result := ask("please phone zoltan now")) == {"who": "Zoltan Kiss"}
    assert result.stats.forward_passes == 0
    assert arguments_of(ask("make the lamp go dark")) == {"state": "off"}
    assert "240 for minutes" in ask("timer for 240 minutes").refusal


@pytest.mark.parametrize("seed", range(3))
def test_a_random_model_is_steered_to_a_valid_call(model, seed):
    format, engine = model
    properties = {"a": {**TEXT, "minLength": 2}, "b": {"type": "array", "items": TEXT}}
    tool = {"name": "f", "parameters": {"properties": properties, "required": ["a", "b"]}}
    options = {"on_length": "steer", "describe": False, "decline": False}
    spec = Tools([tool], format=format)
    result = engine.generate("go to Oslo", spec, 100, Sampling(seed, seed), **options)
    assert len(arguments_of(result)["a"]) >= 2 and isinstance(arguments_of(result)["b"], list)
