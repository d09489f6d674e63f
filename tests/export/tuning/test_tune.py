"""`tune` on a tiny random model, through the whole path."""

import json
import shutil
from hashlib import sha256
from itertools import product
from random import Random

import pytest
from click.testing import CliRunner

pytest.importorskip("peft", reason="needs the [export] extra")

from edge_automata import Choice
from edge_decode import Engine, RequestError
from edge_decode.bundle.reader import Bundle
from edge_decode.cli import main
from edge_decode.examples.example import Example
from edge_decode.model.loader import BundleSession
from edge_decode.request import Request
from edge_decode.scoring.logprobs import log_softmax
from edge_decode.tools.labelled import DatasetError
from edge_decode.tools.teach import teach
from edge_export import ExportError, ExportOptions
from edge_export.tuning import TuneOptions, tune
from edge_export.tuning.sequences import SequenceWriter
from tests.decode.tools.test_teach import store
from tests.export.graph.test_decoders import TUNED
from tests.export.tiny import contents, export_tiny, tiny_model, torch_logits

FORMS = ["{}", "go {}", "now {}", "a {}", "so {}", "we {}", "my {}", "oh {}", "it {}", "to {}"]
SIDES = {"xxx": {"side": "left"}, "zzz": {"side": "right"}, "qqq": None}
EXAMPLES = [Example(form.format(word), SIDES[word]) for form, word in product(FORMS, SIDES)]
SCHEMA = {"properties": {"side": {"enum": ["left", "right"]}}, "required": ["side"]}
QUICK = TuneOptions(ExportOptions(precision="fp32", encoder="none"), epochs=1)


def write_examples(file, examples):
    lines = (json.dumps({"prompt": it.prompt, "value": it.value}) + "\n" for it in examples)
    file.write_text("".join(lines))
    return file


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tune")
    tiny_model(folder / "tiny")
    (folder / "side.json").write_text(json.dumps({"type": "object", **SCHEMA}))
    (folder / "mood.regex").write_text("[GB]")
    write_examples(folder / "side.jsonl", EXAMPLES)
    moods = {"xxx": "G", "zzz": "B"}  # the same prompts, so only the grammar's name tells
    rows = (f"{form.format(word)},{moods[word]}\n" for form, word in product(FORMS, moods))
    (folder / "mood.csv").write_text("".join(["prompt,value\n", *rows]))
    return folder


@pytest.fixture(scope="module")
def report(folder):
    return run(
        *("tune", folder / "tiny", "-o", folder / "tuned", "--encoder", "none", "--epochs", 16),
        *("--grammar", folder / "side.json", "--train", folder / "side.jsonl"),
        *("--grammar", folder / "mood.regex", "--train", folder / "mood.csv"),
        *("--save-adapter", folder / "adapter"),
    )


@pytest.fixture
def tuned(folder, report, tmp_path):
    return shutil.copytree(folder / "tuned", tmp_path / "tuned")


def read_prompt(bundle, grammar):
    engine = Engine.load(bundle)
    tokens = engine.prepare(Request("up xxx", grammar)).prompt
    return b"".join(engine.vocabulary.token_bytes[token] for token in tokens).decode()


def test_the_model_learns_to_answer_and_to_decline(folder, report, tmp_path):
    """From the saved adapter, and with no examples to help it."""
    export_tiny(str(folder / "adapter"), tmp_path / "bare")
    run("compile", folder / "side.json", folder / "mood.regex", "--bundle", tmp_path / "bare")
    engine = Engine.load(tmp_path / "bare")
    assert {word: engine.generate(f"up {word}", "side").value for word in SIDES} == SIDES
    assert [engine.generate(f"up {word}", "mood").value for word in ("xxx", "zzz")] == ["G", "B"]


def test_the_report_and_the_bundle_give_the_held_out_figures(folder, report, tuned):
    assert "side: Learned from 30 examples. To expect, from 5 held out" in report
    assert report.count("with teach alone") == 2
    tuning = json.loads(run("inspect", tuned, "--json"))["tuning"]
    side = tuning["grammars"]["side"]
    assert tuning["base_model"] == "tiny"
    assert side["data_sha256"] == sha256((folder / "side.jsonl").read_bytes()).hexdigest()
    assert side["held_out"]["tuned"] == {"lines": 5, "right": 5, "declined": 0, "wrong": 0}
    assert "tuned: 5 right, 0 declined and 0 wrong of 5 held out" in run("inspect", tuned)
    assert json.loads(run("verify", tuned, "--json"))["ok"]
    assert not list(folder.glob(".*"))


def test_the_model_runs_the_very_tokens_that_it_was_trained_on(tuned, monkeypatch):
    engine, passes = Engine.load(tuned), []
    forward = engine._model.forward
    monkeypatch.setattr(engine._model, "forward", lambda it: passes.append(it) or forward(it))
    for example in EXAMPLES[:3]:
        [trained] = SequenceWriter(engine, "side", {}).draw([example], 1, Random(0))
        passes.clear()
        assert engine.generate(example.prompt, "side").value == example.value
        wanted = trained.tokens[:-1], [target - 1 for target in trained.targets]
        assert wanted in [(each.tokens, each.positions) for each in passes]


def test_only_the_grammar_that_was_tuned_goes_undescribed(folder, tuned):
    assert read_prompt(tuned, "side").startswith("<|start|>system\nside<|end|>")
    store(tuned, "mood", Choice(["G", "B", "N"]))
    assert "Answer with exactly one of these" in read_prompt(tuned, "mood")
    assert "mood (changed since" in run("inspect", tuned)
    export_tiny(str(folder / "tiny"), tuned)
    assert "follows this schema" in read_prompt(tuned, "side")


def test_teaching_again_measures_only_on_what_the_model_has_not_seen(tuned):
    more = [Example(f"up {word}", value) for word, value in SIDES.items()]
    records = teach(tuned, "side", [*EXAMPLES, *more]).held_out.records
    assert len(records) == 5 + len(more)
    unseen = {record.example.prompt for record in records}
    with pytest.raises(RequestError, match="tuned on all these examples"):
        teach(tuned, "side", [it for it in EXAMPLES if it.prompt not in unseen])


def test_a_stopped_run_changes_nothing_and_resumes_to_the_same_bytes(folder, tuned, monkeypatch):
    monkeypatch.setattr("edge_export.tuning.training._CHECKPOINT_SECONDS", 0)
    model, data, before = (
        folder / "tiny",
        {folder / "side.json": folder / "side.jsonl"},
        contents(tuned),
    )
    whole = shutil.copytree(tuned, tuned.with_name("whole"))
    tune(model, data, whole, QUICK)

    def stop(stage):
        if "step 2 of" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(model, data, tuned, QUICK, stop)
    assert contents(tuned) == before
    stages = []
    tune(model, data, tuned, QUICK, stages.append)
    assert "step 3 of 4, " in next(stage for stage in stages if stage.startswith("Training"))
    assert contents(tuned) == contents(whole) != before


@pytest.mark.parametrize("family", ["qwen3", "granite4", "gemma3", "phi3", "smollm3", "lfm2"])
def test_each_kind_of_layer_is_tuned(folder, tmp_path, family):
    kind, settings = TUNED[family]
    model = tiny_model(tmp_path / "model", kind, **settings)
    data = {folder / "side.json": folder / "side.jsonl"}
    assert tune(tmp_path / "model", data, tmp_path / "out", QUICK).export.tuned
    [trained] = SequenceWriter(Engine.load(tmp_path / "out"), "side", {}).draw(
        EXAMPLES[:1], 1, Random(0)
    )
    places = [target - 1 for target in trained.targets]
    after = BundleSession(Bundle.open(tmp_path / "out"), "cpu").forward(trained.tokens, places)
    before = torch_logits(model, trained.tokens)[places]
    first = trained.tokens[trained.targets[0]]
    assert log_softmax(after[0])[first] > log_softmax(before[0])[first] + 0.2


def test_bad_data_is_refused_before_training(folder, tmp_path):
    bad = [*EXAMPLES, Example("a", {"side": "up"}), Example("b", {})]
    long = [Example(f"{number} " * 200 * (number % 7 == 0) + "x", "G") for number in range(10, 23)]
    data = {
        folder / "side.json": write_examples(tmp_path / "bad.jsonl", bad),
        folder / "mood.regex": write_examples(tmp_path / "long.jsonl", long),
    }
    with pytest.raises(DatasetError) as raised:
        tune(folder / "tiny", data, tmp_path / "out", QUICK)
    places = [error.removeprefix(f"{tmp_path}/").split(": ")[:2] for error in raised.value.errors]
    assert places == [
        *(["bad.jsonl", "line 31"], ["bad.jsonl", "line 32"]),
        *(["long.jsonl", "line 5"], ["long.jsonl", "line 12"]),
    ]
    data = {folder / "side.json": folder / "side.jsonl"}
    with pytest.raises(DatasetError, match="too few to tell whether 2% of answers are wrong"):
        tune(folder / "tiny", data, tmp_path / "out", TuneOptions(QUICK.export, max_wrong=0.02))
    assert not (tmp_path / "out").exists()


def test_it_warns_of_what_the_data_lacks(folder, tmp_path, caplog):
    (tmp_path / "t.tools.json").write_text('[{"name": "start"}, {"name": "stop"}]')
    calls = [
        Example(form.format("x"), {"calls": [{"name": "start", "arguments": {}}]}) for form in FORMS
    ]
    data = {tmp_path / "t.tools.json": write_examples(tmp_path / "t.jsonl", calls)}
    tune(folder / "tiny", data, tmp_path / "out", QUICK)
    assert "no example calls stop" in caplog.text
    assert "no example is to be declined" in caplog.text


def test_folders_of_the_user_are_not_overwritten(folder):
    data = {folder / "side.json": folder / "side.jsonl"}
    with pytest.raises(ExportError, match="something other than a bundle"):
        tune(folder / "tiny", data, folder)
    with pytest.raises(ExportError, match="is in use"):
        tune(folder / "tiny", data, folder / "new", TuneOptions(adapter=folder / "tiny"))
