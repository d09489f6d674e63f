"""A bundle that was imported from ONNX works like any other."""

import json
import subprocess
import sys

import pytest

from edge_automata import Regex
from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.decoding.scheduler import DecodeOptions
from edge_decode.model.loader import BundleSession
from tests.decode.server.servers import chat, serve_on_thread
from tests.export.onnx_import.folders import import_model, model_folder

WITHOUT_TORCH = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "optimum", "onnx", "onnx_ir"]))
from edge_decode.cli import main
for arguments in json.loads(sys.argv[1]):
    assert not main(arguments, standalone_mode=False), arguments
"""
COPIES = Regex("(on|off)(, (on|off)){5}")


@pytest.fixture(scope="module", params=["genai", "optimum", "optimum-merged"])
def imported(request, tmp_path_factory):
    parent = tmp_path_factory.mktemp("imported")
    return import_model(model_folder(parent, request.param), parent)[0].path


def test_the_commands_need_no_pytorch(tmp_path):
    for name in ("optimum", "genai"):
        model_folder(tmp_path, name)
    (tmp_path / "grammars").mkdir()
    (tmp_path / "grammars" / "switch.choices").write_text("on\noff\n")
    commands = [
        "export optimum -o bundle --grammars grammars --encoder none",
        "export genai -o bundle --encoder none",
        "prefill bundle --grammar switch --no-describe --system Hello",
        "sign --new-key key.pem",
        "sign bundle --key key.pem",
        "verify bundle --trusted-key key.pem.pub",
        "run bundle Lights --grammar switch",
    ]
    arguments = json.dumps([command.split() for command in commands])
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, arguments], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.splitlines()[-1] in (b"on", b"off")


def test_drafts_and_prefixes_leave_the_answer_alone(imported):
    fast = Engine.load(imported, "cpu", 1)
    bundle = Bundle.open(imported)
    plain = Engine(
        bundle,
        BundleSession(bundle, "cpu", 1),
        DecodeOptions(prefix_cache=False, speculative=False),
    )
    drafted = 0
    for prompt in ("on, off, on", "on, off, off", "on, off, on"):
        results = [each.generate(prompt, COPIES, describe=False) for each in (fast, plain)]
        assert results[0].token_ids == results[1].token_ids
        drafted += results[0].stats.drafted_tokens
    assert drafted


def test_beams_find_the_likeliest_label(imported):
    engine = Engine.load(imported, "cpu", 1)
    odds = engine.classify("Lights", ["on", "off", "dim"], describe=False)
    found = engine.generate("Lights", Regex("on|off|dim"), describe=False, beams=8)
    assert found.text == max(odds, key=odds.get)


def test_the_server_answers(imported):
    with serve_on_thread(imported) as server:
        answer = server.ask("/v1/chat/completions", chat(max_tokens=5, temperature=0)).content
        assert answer == server.engine.generate("Hi", max_tokens=5).text
