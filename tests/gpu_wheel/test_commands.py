"""What users run on a GPU. `qualify` must notice that this one computes nothing."""

import json
from unittest.mock import ANY

import pytest
from click.testing import CliRunner

from edge_decode.cli import main

SCHEMA = {
    "properties": {"lit": {"type": "boolean"}, "room": {"enum": ["hall", "yard"]}},
    "type": "object",
    "required": ["lit", "room"],
    "additionalProperties": False,
}


def printed(*arguments, status):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", ["qwen3-int8", "gpt2-int8"])
def test_run_keeps_to_the_grammar_whatever_the_logits(gpu, exported, name, tmp_path):
    schema = tmp_path / "lamp.json"
    schema.write_text(json.dumps(SCHEMA))
    options = ["--grammar", schema, "--device", "cuda-desktop"]
    with gpu.recorded() as calls:
        answer = printed("run", exported(name).path, "Light the hall", *options, status=0)
    assert answer.keys() == SCHEMA["properties"].keys()
    assert calls.bytes("download")


@pytest.mark.parametrize("name", ["llama-fp16", "gpt2-int8"])
def test_qualify_passes_the_placement_and_fails_the_parity(exported, name):
    report = printed("qualify", exported(name).path, "--device", "cuda-desktop", "--json", status=1)
    passed = {check["name"]: check["passed"] for check in report["checks"]}
    assert passed == {"start": True, "passes": ANY, "parity": False, "placement": True}
