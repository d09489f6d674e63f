import json
import re
from pathlib import Path

import jsonschema
import pytest
from lxml import etree

pytestmark = pytest.mark.usefixtures("grammar_workspace")

SCHEMA = {
    "type": "object",
    "properties": {"note": {"type": "string"}, "n": {"type": "array", "items": {"minimum": 3}}},
    "required": ["note"],
}


def test_a_bundle_shows_its_files_and_grammars(cli):
    cli("compile src --bundle b")
    report = json.loads(cli("inspect b --json").stdout)
    assert {"tokenizer.json", "graphs/decoder-cpu.data"} <= report["files"].keys()
    assert all(Path("b", name).stat().st_size == size for name, size in report["files"].items())
    grammars = {grammar["name"]: grammar for grammar in report["grammars"]}
    assert (grammars["sum"]["shortest"], grammars["sum"]["min_tokens"]) == ("1", 1)
    assert grammars["pin"]["sizes"]["states"] == 5
    assert grammars["pin"]["samples"] and grammars["alarm"]["samples"]
    assert all(re.fullmatch("[0-9]{4}", sample) for sample in grammars["pin"]["samples"])
    for sample in grammars["alarm"]["samples"]:
        etree.XMLSchema(file="src/alarm.xsd").assertValid(etree.fromstring(sample))

    shown = cli("inspect b").stdout
    for subject in ("pin --bundle b", "b/grammars/pin.grammar", "src/pin.regex --tokenizer b"):
        assert json.loads(cli(f"inspect {subject} --json").stdout) == grammars["pin"]
        assert cli(f"inspect {subject}").stdout in shown


def test_a_bundle_shows_its_profile(cli, jetson_bundle):
    assert json.loads(cli("inspect b --json").stdout)["profile"] is None
    assert re.search("profile +jetson-orin-nano", cli(f"inspect {jetson_bundle}").stdout)


def test_samples_are_valid_varied_and_seeded(cli, write):
    write("a.json", json.dumps(SCHEMA))

    def samples(seed):
        line = f"inspect a.json --tokenizer b --samples 20 --seed {seed} --json"
        return json.loads(cli(line).stdout)["samples"]

    assert samples(1) == samples(1) != samples(2)
    assert len(set(samples(1))) > 10
    for sample in samples(1):
        jsonschema.validate(json.loads(sample), SCHEMA)


def test_slots_are_listed_and_control_characters_escaped(cli, write):
    write("a.json", '{"type": "string", "x-edge-list": "rooms"}')
    assert "  lists       rooms\n" in cli("inspect a.json --tokenizer b").stdout
    write("a.regex", r"\x1b\n")
    assert '  shortest    "\\u001b\\n"\n' in cli("inspect a.regex --tokenizer b").stdout


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("src", 1, "not a bundle"),
        ("src --tokenizer b", 1, "src: is a folder"),
        ("pin --bundle b", 1, "has no grammar 'pin'"),
        ("src/pin.regex", 2, "either --bundle or --tokenizer"),
        ("pin --bundle b --tokenizer b", 2, "either --bundle or --tokenizer"),
    ],
)
def test_refusals(cli, line, status, cause):
    result = cli(f"inspect {line}")
    assert result.exit_code == status
    assert cause in result.stderr


def test_a_sample_that_is_too_long_to_finish_is_left_out(cli, write):
    write("a.regex", "a|b{900000000}")
    samples = json.loads(cli("inspect a.regex --tokenizer b --samples 4 --json").stdout)["samples"]
    assert set(samples) == {"a"} and len(samples) < 4
