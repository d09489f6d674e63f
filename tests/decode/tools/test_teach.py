"""`teach`, mostly on the tiny bundle. Its model is random, so the examples do all the work."""

import json
import logging
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_automata import Choice, JsonSchema, Template, Tools, Vocabulary, compile_grammar
from edge_decode import BundleError, Engine, RequestError
from edge_decode.bundle.writer import update_bundle
from edge_decode.cli import main
from edge_decode.examples.example import Example
from edge_decode.examples.fitting import Dataset
from edge_decode.request import Request
from edge_decode.tools.evaluate import evaluate
from edge_decode.tools.labelled import DatasetError, read_examples
from edge_decode.tools.teach import teach
from tests.conftest import IS_FULL
from tests.decode.server.servers import serve_on_thread

ROOT = Path(__file__).parents[3]
HOME = ROOT / "examples" / "home"


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def call(name, **arguments):
    return {"calls": [{"name": name, "arguments": arguments}]}


TOOLS = [
    {
        "name": "timer",
        "parameters": record(minutes={"type": "integer", "minimum": 1, "maximum": 180}),
    },
    {"name": "ring", "parameters": record(who={"type": "string", "x-edge-list": "names"})},
    {"name": "lamp", "parameters": record(state={"enum": ["on", "off"]})},
]
NAMES = {"names": ["Ada", "Bo", "Cy", "Dee", "Zoltan Kiss"]}
EXAMPLES = [
    *(
        Example(form.format(n), call("timer", minutes=n))
        for form, n in product(["timer for {} minutes", "count down {} minutes"], [3, 12, 45, 90])
    ),
    *(
        Example(form.format(who), call("ring", who=who))
        for form, who in product(["ring {}", "please phone {} now"], NAMES["names"][:4])
    ),
    *(
        Example(form.format(word), call("lamp", state=state))
        for form in ["lamp {}", "make the lamp go {}", "I want the lamp {}", "{}, that lamp"]
        for word, state in [("bright", "on"), ("dark", "off")]
    ),
    *(Example(text, None) for text in ["what a day", "tell me a joke", "what is love", "a joke"]),
]


def store(bundle, name, spec):
    with update_bundle(bundle) as staged:
        (staged / "grammars").mkdir()
        grammar = compile_grammar(spec, Vocabulary.load(bundle), precompute=False)
        grammar.save(staged / "grammars" / f"{name}.grammar")


@pytest.fixture(scope="module")
def taught(tiny_bundle, tmp_path_factory):
    bundle = shutil.copytree(tiny_bundle, tmp_path_factory.mktemp("taught") / "bundle")
    store(bundle, "home", Tools(TOOLS, format="json"))
    teach(bundle, "home", EXAMPLES)
    return bundle


@pytest.fixture
def copy(taught, tmp_path):
    return shutil.copytree(taught, tmp_path / "copy")


def ask(bundle, prompt, **options):
    return Engine.load(bundle).generate(prompt, "home", lists=NAMES, describe=False, **options)


@pytest.mark.parametrize(
    ("prompt", "value"),
    [
        ("timer for 27 minutes", call("timer", minutes=27)),
        ("timer for twenty-five minutes", call("timer", minutes=25)),
        ("timer for an hour and a half", call("timer", minutes=90)),
        ("please phone zoltan now", call("ring", who="Zoltan Kiss")),
        ("make the lamp go dark", call("lamp", state="off")),
    ],
)
def test_examples_answer_without_the_model(taught, prompt, value):
    result = ask(taught, prompt)
    assert (result.value["calls"], result.stats.forward_passes) == (value["calls"], 0)


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        ("timer for 240 minutes", "240 for minutes"),
        ("timer for 2.5 minutes", "2.5 for minutes"),
        ("timer for -5 minutes", "-5 for minutes"),
        ("timer for two point five minutes", "2.5 for minutes"),
        ("timer for 2,5 minutes", "2,5"),
        ("timer for 1/2 hour", "1/2"),
        ("timer for 2 weeks", "20160"),
        ("please phone Zoltan Nagy now", "Zoltan Nagy"),
        ("ring Ada-Mae", "Ada-Mae"),
        ("please phone Adam now", '"Adam" for who'),
        ("count down timer", "no value for minutes"),
        ("tell me what a joke is", "off-topic"),
    ],
)
def test_what_the_grammar_forbids_or_the_input_lacks_is_declined(taught, prompt, reason):
    assert reason in ask(taught, prompt).refusal
    assert ask(taught, prompt, decline=False, on_length="steer").value["calls"]


def test_tools_that_a_request_brings_gain_from_a_grammar_that_has_them(taught):
    def answer(prompt, tools, **lists):
        grammar = Tools(tools, parallel=True)
        return engine.generate(prompt, grammar, 80, describe=False, on_length="steer", lists=lists)

    engine, (timer, ring, lamp) = Engine.load(taught), TOOLS
    strict = timer["parameters"] | {"additionalProperties": False, "title": "Timer"}
    reworded = {"name": "timer", "description": "Counts down.", "parameters": strict}
    for result in (
        answer("timer for 27 minutes", [lamp, ring, reworded], **NAMES),
        answer("timer for 27 minutes", [timer]),
    ):
        assert result.value["calls"] == call("timer", minutes=27)["calls"]
        assert result.stats.forward_passes == 0
    assert "lamp, which is not offered" in answer("make the lamp go dark", [timer]).refusal
    other = {"name": "timer", "parameters": record(minutes={"type": "integer"})}
    assert answer("timer for 27 minutes", [other, lamp]).stats.forward_passes


def test_each_clause_gets_its_call(taught):
    grammar, prompt = (
        Tools(TOOLS, "auto", parallel=True),
        "timer for 7 minutes and please phone Bo now",
    )
    calls = (
        Engine.load(taught).generate(prompt, grammar, describe=False, lists=NAMES).value["calls"]
    )
    assert calls == [*call("timer", minutes=7)["calls"], *call("ring", who="Bo")["calls"]]


@pytest.mark.parametrize("order", ["sorted", "in turn"])
def test_the_held_out_part_has_its_share_of_each_label(order):
    pairs = product("abcdef", range(12))
    pairs = pairs if order == "sorted" else sorted(pairs, key=lambda pair: pair[1])
    examples = [Example(f"{label * 3} at {number}", label) for label, number in pairs]
    held_out = Dataset(Choice([*"abcdef"]), examples, None).hold_out(1 / 6)
    assert sorted(examples[index].value for index in held_out) == sorted("abcdef" * 2)


def test_a_ban_holds_against_the_examples(taught):
    value = ask(taught, "ring Ada", ban=["ada"], decline=False).value
    assert value["calls"][0]["arguments"]["who"] in NAMES["names"][1:]


def test_the_command_line_and_the_server_gain_too(taught, tmp_path):
    (tmp_path / "names").write_text("Ada")
    options = ["--grammar", "home", "--list", f"names={tmp_path / 'names'}", "--no-describe"]

    def run(*arguments, **keywords):
        return CliRunner().invoke(main, ["run", str(taught), *options, *arguments], **keywords)

    assert json.loads(run("timer for 7 minutes").stdout)["arguments"] == {"minutes": 7}
    assert '"minutes": 7' in run("timer for 7 minutes", "--tool-choice", "timer").stdout
    for flags in ([], ["--stream"]):
        declined = run("timer for 240 minutes", *flags)
        assert (declined.exit_code, declined.stdout) == (4, "")
        assert "240" in declined.stderr
    record = json.loads(run("--jsonl", input="a joke\n").stdout)
    assert "off-topic" in record.pop("refusal")
    assert record == {"line": 1, "value": None, "finish_reason": "declined"}
    with serve_on_thread(taught) as server:

        def post(text, **options):
            body = {"messages": [{"role": "user", "content": text}], "describe": False, **options}
            return server.ask(
                "/v1/chat/completions", body | {"grammar_name": "home", "lists": NAMES}
            )

        [called] = post("timer for 7 minutes").json["choices"][0]["message"]["tool_calls"]
        assert called["function"] == {"name": "timer", "arguments": '{"minutes": 7}'}
        message = post("timer for 240 minutes").json["choices"][0]["message"]
        [chunk] = post("timer for 240 minutes", stream=True).chunks
        assert chunk["choices"][0]["delta"] == message
        assert "240" in message.pop("refusal")
        assert message == {"role": "assistant", "content": None}


FOODS = ["rice", "eggs", "tea", "green beans", "jam", "milk", "oats", "red wine"]
PAIRS = list(zip(FOODS, FOODS[3:] + FOODS[:3], strict=True))


@pytest.mark.parametrize(
    ("spec", "examples", "prompt", "value"),
    [
        (
            Choice(["food", "drink"]),
            [
                Example(f"{v} {it}", k)
                for it in FOODS
                for v, k in [("eat", "food"), ("sip", "drink")]
            ],
            "sip cocoa",
            "drink",
        ),
        (
            JsonSchema(record(list=record(items={"type": "array"})), whitespace="compact"),
            [Example(f"buy {a} and {b}", {"list": {"items": [a, b]}}) for a, b in PAIRS],
            "buy soap and salt",
            {"list": {"items": ["soap", "salt"]}},
        ),
        (
            Template("{count:int} x {item:line}\n"),
            [Example(f"get {n} of {it}", {"count": n, "item": it}) for n, it in enumerate(FOODS)],
            "get 40 of <|end|>",
            {"count": 40},
        ),
        (
            JsonSchema(
                {
                    "anyOf": [
                        record(do={"const": v}, **{v: {"type": "string"}}) for v in ("buy", "sell")
                    ]
                }
            ),
            [Example(f"{v} {it}", {v: it, "do": v}) for it in FOODS for v in ("buy", "sell")],
            "sell salt",
            {"do": "sell", "sell": "salt"},
        ),
    ],
)
def test_other_kinds_of_grammar(copy, spec, examples, prompt, value):
    store(copy, "other", spec)
    teach(copy, "other", examples)
    engine = Engine.load(copy)
    result = engine.generate(prompt, "other", describe=False)
    assert result.value == value or value.items() <= result.value.items()
    assert set(result.token_ids).isdisjoint(engine.vocabulary.control_tokens)


@pytest.mark.parametrize(
    ("options", "other"), [([1, 2, 3], 25), (["hall", "den", "shed"], "attic")]
)
def test_an_option_that_examples_always_name_is_not_guessed(copy, options, other):
    forms = ["fan to {}", "set fan {} now", "put the fan on {}"]
    store(copy, "fan", JsonSchema(record(to={"enum": options})))
    teach(copy, "fan", [Example(form.format(it), {"to": it}) for form in forms for it in options])
    engine = Engine.load(copy)
    assert engine.generate(f"fan on {options[1]}", "fan").value == {"to": options[1]}
    assert "for to" in engine.generate(f"fan to {other}", "fan").refusal


def test_a_follow_up_is_left_to_the_model(taught):
    turns = [("user", "timer for 5 minutes"), ("assistant", "Sure?"), ("user", "yes, that timer")]
    request = Request(
        [{"role": role, "content": text} for role, text in turns], "home", lists=NAMES
    )
    assert Engine.load(taught).prepare(replace(request, describe=False)).guidance.refusal is None


def test_the_same_examples_give_the_same_bytes(taught, copy):
    teach(copy, "home", EXAMPLES)
    file = "examples/home.safetensors"
    assert (copy / file).read_bytes() == (taught / file).read_bytes()


@pytest.mark.parametrize(
    ("examples", "max_wrong", "error", "message"),
    [
        (EXAMPLES[:3], None, RequestError, "at least 8"),
        (EXAMPLES, 0.01, RequestError, "too few"),
        ([*EXAMPLES, Example("x", call("timer", minutes=999))], None, DatasetError, "line 29"),
    ],
)
def test_bad_examples_change_nothing(taught, copy, examples, max_wrong, error, message):
    with pytest.raises(error, match=message):
        teach(copy, "home", examples, max_wrong)
    assert (copy / "manifest.json").read_bytes() == (taught / "manifest.json").read_bytes()


def test_a_damaged_file_is_an_error(copy):
    with (copy / "examples/home.safetensors").open("r+b") as file:
        file.seek(-9, 2)
        file.write(b"damage")
    with pytest.raises(BundleError, match="damaged"):
        ask(copy, "ring Ada")


def test_a_changed_grammar_learns_its_examples_again(copy, caplog):
    store(copy, "home", Tools([*TOOLS, {"name": "open_garage"}], format="json"))
    with caplog.at_level(logging.WARNING):
        assert ask(copy, "ring Bo").value["calls"] == call("ring", who="Bo")["calls"]
    assert "teach" in caplog.text
    store(copy, "home", Tools(TOOLS[1:2], format="json"))
    with pytest.raises(BundleError, match="no longer fits"):
        ask(copy, "ring Bo")


def test_the_stored_format_still_opens(copy):
    """Never write this fixture again: it stands for the bundles that are on devices."""
    with update_bundle(copy) as staged:
        (staged / "examples").mkdir()
        shutil.copy(
            ROOT / "tests/fixtures/examples-v1.safetensors", staged / "examples/home.safetensors"
        )
    assert ask(copy, "timer for 27 minutes").value["calls"] == call("timer", minutes=27)["calls"]


@pytest.mark.skipif(not IS_FULL, reason="takes a minute: set EDGE_DECODE_TEST_FULL=1")
def test_the_real_model_on_the_home_task(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "bundle")
    store(copy, "home", Tools(json.loads((HOME / "home.tools.json").read_text())))
    arguments = ["teach", str(copy), "--grammar", "home", str(HOME / "train.jsonl"), "--json"]
    taught = CliRunner().invoke(main, [*arguments, "--max-wrong", "0.1"])
    assert json.loads(taught.stdout)["held_out"]["wrong"]["share"] <= 0.1
    engine = Engine.load(copy)
    examples = read_examples(HOME / "test.jsonl", engine.compile("home"))[:60]
    report = evaluate(engine, "home", examples)
    assert report.wrong.value <= 0.13
    assert report.right.value >= 0.45
