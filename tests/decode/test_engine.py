import gc
import json
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import jsonschema
import numpy as np
import pydantic
import pytest

from edge_automata import (
    Choice,
    GrammarError,
    JsonSchema,
    Regex,
    Tools,
    Vocabulary,
    compile_grammar,
)
from edge_decode import (
    AnswerError,
    BundleError,
    DeviceError,
    Engine,
    RequestError,
    Sampling,
)
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_decode.model.session import Session
from tests.families import family_vocabulary

TASKS = Path(__file__).parents[3] / "shared" / "data" / "tool_calls.jsonl"
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}
SENTENCE = "The oak called Major is 1500 years old."


class Person(pydantic.BaseModel):
    name: str
    age: int


def test_the_real_model_fills_a_pydantic_model(engine):
    result = engine.generate(SENTENCE, grammar=Person)
    assert isinstance(result.value, Person)
    assert result.value.age == 1500
    assert (result.finish_reason, result.steered) == ("stop", ())
    assert result.token_ids == engine.vocabulary.encode(result.text)


def test_forced_text_is_not_sampled(engine):
    stats = engine.generate(SENTENCE, grammar=JsonSchema(PERSON)).stats
    assert stats.forced_tokens >= 6
    assert stats.forward_passes <= stats.output_tokens - stats.forced_tokens
    fixed = engine.generate(SENTENCE, grammar=JsonSchema({"const": {"all": "forced"}}))
    assert (fixed.value, fixed.stats.forward_passes) == ({"all": "forced"}, 0)


@pytest.mark.parametrize("prompt", ["Name three rivers.", "What is 2 + 2? Be brief."])
def test_without_a_grammar_fp32_writes_what_transformers_writes(fp32_bundle, model_folder, prompt):
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(model_folder, dtype="float32")
    ids = tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
    )
    expected = model.generate(ids, max_new_tokens=24, do_sample=False)[0, ids.shape[1] :].tolist()
    result = Engine.load(fp32_bundle, device="cpu").generate(prompt, max_tokens=24)
    end = [tokenizer.eos_token_id] if result.finish_reason == "stop" else []
    assert result.token_ids + end == expected


@pytest.mark.skipif(not TASKS.is_file(), reason="../shared/data/tool_calls.jsonl is absent")
def test_tool_schemas_are_met_by_a_random_model_at_any_budget(tiny):
    tasks = [json.loads(line) for line in TASKS.read_text(encoding="utf-8").splitlines()]
    schemas = [task["tools"][0]["function"]["parameters"] for task in tasks[::6]]
    for seed, schema in enumerate(schemas):
        grammar = compile_grammar(JsonSchema(schema), tiny.vocabulary, precompute=False)
        for slack, temperature in ((0, 0), (0, 2), (1, 2), (7, 0), (20, 2)):
            budget = grammar.min_tokens + slack
            result = tiny.generate(
                "x", grammar, budget, Sampling(temperature, seed), False, on_length="steer"
            )
            jsonschema.validate(json.loads(result.text), schema)
            assert len(result.token_ids) <= budget


def test_a_seed_repeats_an_answer_also_across_threads(tiny):
    def text(seed):
        return tiny.generate("x", Regex("[a-z]{20}"), sampling=Sampling(1.5, seed)).text

    seeds = [0, 1, -1, 2**70] * 3
    alone = [text(seed) for seed in seeds]
    assert len(set(alone)) == 4
    assert text(None) != text(None)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(text, seeds)) == alone


def test_threads_that_share_an_engine_and_a_grammar_get_their_own_answers(tiny, tiny_bundle):
    def answers(run, engines):
        grammar = compile_grammar(JsonSchema(PERSON), engines[0].vocabulary, precompute=False)

        def answer(seed):
            engine = engines[seed % len(engines)]
            form = grammar if seed % 3 else Regex(f"[a-z]{{{seed + 1}}}")
            request = (f"Number {seed % 5} " * 4, form, 45, Sampling(1, seed), False)
            ban = ["a", "th"][: seed % 4]
            if seed % 5:
                return engine.generate(*request, ban=ban, on_length="steer").text
            return "".join(engine.stream(*request, ban=ban, on_length="steer"))

        return list(run(answer, range(36)))

    shared = [Engine.load(tiny_bundle, device="cpu", threads=1) for _ in range(2)]
    with ThreadPoolExecutor(6) as pool:
        assert answers(pool.map, shared) == answers(map, [tiny])


@pytest.mark.parametrize(
    "use",
    [
        lambda engine: engine.generate("x", Person, 40, ban=["a"], deadline=3600, confidence=True),
        lambda engine: engine.generate("x", deadline=0),
        lambda engine: engine.generate("x", Choice(["a", "b"]), validate=lambda _: False),
        lambda engine: engine.generate("x", Regex("[ab]"), beams=2, validate=lambda _: False),
        lambda engine: engine.generate("x", max_tokens=0, on_length="error"),
        lambda engine: next(engine.stream("x", PERSON)),
        lambda engine: engine.stream("x", max_tokens=1, on_length="error").result,
        lambda engine: engine.batch(["x", {"prompt": "x", "grammar": "none"}, 7], max_tokens=2),
        lambda engine: engine.classify("x", ["a", "b"]),
    ],
)
def test_an_engine_is_freed_as_soon_as_it_is_dropped(tiny, tiny_bundle, use):
    with suppress(AnswerError):
        use(tiny)  # an import or a kernel's first compile may leave cycles of frames
    bundle = Bundle.open(tiny_bundle)
    engine = Engine(bundle, session := BundleSession(bundle, "cpu", 1))
    session = weakref.ref(session)
    gc.disable()
    try:
        with suppress(AnswerError):
            use(engine)
        del engine
        assert session() is None
    finally:
        gc.enable()


def test_the_context_is_a_budget_too(tiny):
    context = tiny.context
    spent = tiny.generate("", max_tokens=0).stats.prompt_tokens
    prompt = "\x7f" * (context - spent - 12)
    result = tiny.generate(
        prompt, Regex("[xq]{1,900}!"), sampling=Sampling(1, 0), describe=False, on_length="steer"
    )
    assert result.text.endswith("!")
    assert result.stats.prompt_tokens + len(result.token_ids) <= context
    assert (
        tiny.generate(prompt, Regex("x{5}(?:[^!]{500})?"), describe=False, on_length="steer").text
        == "xxxxx"
    )
    with pytest.raises(RequestError, match=f"context holds {context}"):
        tiny.generate(prompt, Regex("\x7f{13}"), describe=False)
    with pytest.raises(RequestError, match="Shorten the prompt"):
        tiny.generate(prompt * 2)


def test_describe_adds_the_form_whatever_the_budget(tiny):
    def prompt_tokens(options, **keywords):
        return tiny.generate("x", Choice(options), **keywords).stats.prompt_tokens

    bare = tiny.generate("x", max_tokens=0).stats.prompt_tokens
    assert prompt_tokens(["a", "b"], describe=False) == bare
    assert prompt_tokens(["a", "b", "c"]) > prompt_tokens(["a", "b"]) > bare
    nearly_full = ["a", "b" * (tiny.context - prompt_tokens(["a", "b"]) - 9)]
    assert prompt_tokens(nearly_full, on_length="steer") == tiny.context - 10


@pytest.mark.parametrize(
    ("spec", "size"),
    [
        (Choice(map(str, range(300))), r"description of the grammar takes [\d,]+ tokens"),
        (Choice(map(str, range(5000))), r"description of the grammar takes [\d,]+ characters"),
        (Tools([{"name": f"tool_{n}"} for n in range(126)]), r"list of tools takes [\d,]+ tokens"),
    ],
)
def test_a_description_that_does_not_fit_is_an_error(tiny, spec, size):
    with pytest.raises(RequestError, match=rf"{size}.*context holds \d+.*describe=False"):
        tiny.generate("x", spec)
    assert tiny.generate("x", spec, describe=False).finish_reason == "stop"


def test_a_grammar_by_name_or_compiled_for_a_bare_tokenizer(tiny_bundle, tmp_path):
    copy = shutil.copytree(tiny_bundle, tmp_path / "bundle")
    grammar = compile_grammar(Regex("[ab]{1,3}"), Vocabulary.load(copy / "tokenizer.json"))
    (copy / "grammars").mkdir(exist_ok=True)
    grammar.save(copy / "grammars" / "letters.grammar")
    engine = Engine.load(copy, device="cpu")
    assert engine.generate("x", "letters").text == engine.generate("x", grammar).text
    with pytest.raises(BundleError, match=r"no grammar named 'leters'.*letters"):
        engine.generate("x", "leters")
    with pytest.raises(GrammarError, match="another tokenizer"):
        engine.generate("x", compile_grammar(Regex("a"), family_vocabulary("small_bytes")))


def test_a_failed_pydantic_validator_keeps_the_answer(tiny):
    class Picky(pydantic.BaseModel):
        word: Literal["no"]

        @pydantic.field_validator("word")
        @classmethod
        def refuse(cls, word):
            raise ValueError("never")

    with pytest.raises(AnswerError, match="never") as caught:
        tiny.generate("x", JsonSchema(Picky, whitespace="compact"), describe=False)
    assert caught.value.result.text == '{"word":"no"}'


def test_nan_logits_are_an_error_and_not_an_answer(tiny, session, monkeypatch):
    nan = np.full((64, len(tiny.vocabulary)), np.nan, np.float32)
    monkeypatch.setattr(session, "forward", lambda tokens, reads: nan[: len(reads)])
    for grammar in (None, Choice(["a", "b"])):
        with pytest.raises(DeviceError, match="NaN"):
            tiny.generate("x", grammar)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"grammar": PERSON, "max_tokens": 3}, "tokens to be sure of finishing"),
        ({"grammar": ["a", "b"]}, "such as Choice"),
        ({"max_tokens": -1}, "max_tokens is -1"),
        ({"max_tokens": 2.5}, "max_tokens is 2.5"),
        ({"sampling": 0.7}, "sampling is 0.7"),
        ({"system": 1}, "system must be a string"),
        ({"on_length": "cut"}, "on_length is 'cut'"),
        ({"deadline": -1}, "deadline is -1"),
        ({"deadline": float("nan")}, "deadline is nan"),
        ({"cancel": True}, "cancel is True"),
        ({"validate": "even"}, "validate is 'even'"),
        ({"retries": 17}, "retries is 17"),
        ({"sampling": Sampling(logit_bias={272: 1})}, "names token 272"),
    ],
)
def test_a_bad_request_fails_before_the_model_runs(tiny, monkeypatch, keywords, message):
    monkeypatch.delattr(Session, "forward")
    with pytest.raises(RequestError, match=message):
        tiny.generate("x", **keywords)


@pytest.mark.parametrize("options", [(-1,), (float("nan"),), (float("inf"),), ("1",), (1, "a")])
def test_bad_sampling(options):
    with pytest.raises(RequestError):
        Sampling(*options)


@pytest.mark.gpu
def test_cuda_answers_validly_at_any_budget(tiny_bundle):
    try:
        engine = Engine.load(tiny_bundle, device="cuda")
    except DeviceError as error:
        pytest.skip(f"needs CUDA: {error}")
    assert engine.device == "cuda"
    for budget in range(22, 60, 3):
        result = engine.generate(
            "x", PERSON, budget, Sampling(budget % 2, 0), describe=False, on_length="steer"
        )
        jsonschema.validate(json.loads(result.text), PERSON)
        assert len(result.token_ids) <= budget


def test_an_option_of_few_bytes_and_many_tokens_holds_no_budget_back(engine):
    labels = Choice(["positive", "negative", "N/A"])
    assert engine.generate("I love it", labels, max_tokens=1, on_length="steer").value in (
        "positive",
        "negative",
    )
    properties = {"minutes": {"type": "integer"}, "unit": {"enum": ["minutes", "seconds", "N/A"]}}
    timer = {"type": "object", "properties": properties, "required": ["minutes", "unit"]}
    whole = engine.generate("Set a timer for 120 minutes", timer)
    exact = engine.generate(
        "Set a timer for 120 minutes", timer, len(whole.token_ids), on_length="steer"
    )
    assert (exact.value, exact.finish_reason) == ({"minutes": 120, "unit": "minutes"}, "stop")


def test_an_answer_too_deep_for_python_is_an_error_that_keeps_it(tiny, monkeypatch):
    def too_deep(text):
        raise RecursionError

    grammar = compile_grammar(JsonSchema({"const": [[]]}), tiny.vocabulary)
    assert tiny.generate("x", grammar).value == [[]]
    monkeypatch.setattr("edge_decode.parsers.json_value.json", SimpleNamespace(loads=too_deep))
    with pytest.raises(AnswerError, match="nests too deeply") as caught:
        tiny.generate("x", grammar)
    assert caught.value.result.text == "[[]]"


def test_an_annotation_with_a_lone_surrogate_does_no_harm(tiny):
    assert tiny.generate("x", {"type": "null", "title": "\ud83d"}).value is None
