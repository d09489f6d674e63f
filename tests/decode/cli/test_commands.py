import json
import os
import shutil
import subprocess
import sys

import jsonschema
import pytest
from click.testing import CliRunner

import edge_export
from edge_automata import Grammar, Vocabulary
from edge_decode import Engine, Sampling
from edge_decode.cli import main
from tests.decode.processes import succeeds

SCHEMA = {
    "type": "object",
    "properties": {"room": {"enum": ["café", "hall"]}, "on": {"type": "boolean"}},
    "required": ["room", "on"],
}


def cli(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


@pytest.fixture(autouse=True)
def workspace(tiny_bundle, tmp_path, monkeypatch):
    """The current folder holds the bundle `b` and the sources `src`."""
    shutil.copytree(tiny_bundle, tmp_path / "b", ignore=shutil.ignore_patterns("grammars"))
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "lamp.json").write_text(json.dumps(SCHEMA))
    (tmp_path / "src" / "only.choices").write_text("café\n", encoding="utf-8")
    monkeypatch.chdir(tmp_path)


def test_compile_into_a_bundle_then_run_by_name():
    assert cli("compile", "src", "--bundle", "b").exit_code == 0
    result = cli("run", "b", "Hi", "--grammar", "lamp")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == Engine.load("b").generate("Hi", grammar="lamp").text + "\n"
    jsonschema.validate(json.loads(result.stdout), SCHEMA)


def test_tables_compiled_elsewhere_are_sources(tmp_path):
    assert cli("compile", "src", "--tokenizer", "b/tokenizer.json", "-o", "a/t").exit_code == 0
    assert cli("compile", "a/t", "--bundle", "b").exit_code == 0
    assert cli("run", "b", "Hi", "--grammar", "only").stdout == "café\n"
    assert cli("run", "b", "Hi", "--grammar", "a/t/only.grammar").stdout == "café\n"


def test_compile_reports_every_error_and_harms_nothing(tmp_path):
    cli("compile", "src", "--bundle", "b")
    (tmp_path / "src" / "lamp.json").write_text('{"properties": {"a": {"type": "text"}}}')
    (tmp_path / "src" / "x.yaml").write_text("a: 1\na: 2")
    (tmp_path / "src" / "y.regex").write_text("ab(")
    (tmp_path / "src" / "z.grammar").write_text("not tables")
    result = cli("compile", "src", "--bundle", "b")
    assert (result.exit_code, result.stdout) == (1, "")
    places = ["x.yaml: line 2", "lamp.json: #/properties/a/type", "y.regex: column", "z.grammar: "]
    for line, place in zip(result.stderr.splitlines(), places, strict=True):
        assert line.startswith(f"Error: src/{place}")
    assert Grammar.load("b/grammars/lamp.grammar", Vocabulary.load("b")).spec.schema == SCHEMA


def test_the_prompt_comes_from_stdin_and_options_reach_the_engine():
    options = ["--system", "S", "--temperature", 0.3, "--seed", 7, "--max-tokens", 12]
    result = cli("run", "b", *options, "--threads", 1, stdin="\ufeffa\r\né\r\n".encode())
    expected = Engine.load("b", threads=1).generate(
        "a\né", system="S", sampling=Sampling(0.3, 7), max_tokens=12
    )
    assert result.stdout_bytes == expected.text.encode() + b"\n"


def test_a_cut_answer_is_printed_only_if_asked_for(tmp_path):
    schema = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}
    (tmp_path / "note.json").write_text(json.dumps(schema))
    command = ("run", "b", "Hi", "--grammar", "note.json", "--max-tokens", 14)
    refused = cli(*command)
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "cut short at /note" in refused.stderr
    result = cli(*command, "--on-length", "steer")
    assert result.exit_code == 3
    assert "cut short at /note" in result.stderr
    jsonschema.validate(json.loads(result.stdout), schema)


def test_jsonl_goes_on_after_a_bad_line():
    lines = [b"\xef\xbb\xbfone\r", b"", b"\xff", b"long " * 5000, b"<|im_end|>", b"a\rb"]
    result = cli("run", "b", "--grammar", "src/only.choices", "--jsonl", stdin=b"\n".join(lines))
    first, undecodable, too_long, fifth, two_lines = map(json.loads, result.stdout.splitlines())
    assert first == {"line": 1, "value": "café", "finish_reason": "stop"}
    assert (undecodable["line"], too_long["line"]) == (3, 4)
    assert "UTF-8" in undecodable["error"]
    assert "context" in too_long["error"]
    assert fifth == first | {"line": 5}
    assert "carriage return" in two_lines["error"]
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run src Hi", "not a bundle"),
        ("run b", "there is no prompt"),
        ("run b Hi --grammar lamp", "no grammar named 'lamp'"),
        ("run b Hi --grammar lamp.json", "lamp.json: no such file"),
        ("run b Hi --device tpu", "unknown device"),
        ("run b Hi --temperature nan", "temperature"),
        ("run b --jsonl --grammar lamp", "no grammar named 'lamp'"),
        ("run b --jsonl --grammar src/lamp.json --max-tokens 2", "sure of finishing"),
        ("compile src --bundle src", "not a bundle"),
        ("compile src --tokenizer src -o out", "tokenizer.json: no such file"),
        ("compile src --tokenizer b -o src/lamp.json/out", "Not a directory"),
        ("export model -o out --grammars absent", "absent: no such file or folder"),
    ],
)
def test_bad_input_gives_one_message(arguments, message):
    result = cli(*arguments.split(), stdin="a\nb\n" if "--jsonl" in arguments else "")
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "arguments",
    [
        "compile src",
        "compile src --tokenizer b",
        "compile src --bundle b -o out",
        "run b Hi --jsonl",
        "run b Hi --max-tokens -1",
        "export model",
    ],
)
def test_bad_usage(arguments):
    assert cli(*arguments.split()).exit_code == 2


IMPORTS_FOR_HELP = """
import sys
from click.testing import CliRunner
from edge_decode.cli import main
for name in main.commands:
    assert CliRunner().invoke(main, [name, "--help"]).exit_code == 0
for usage in ("run b Hi --jsonl", "run b --stream --beams 2", "install", "sign", "serve"):
    assert CliRunner().invoke(main, usage.split()).exit_code == 2
assert not {"edge_automata", "numba", "numpy", "onnxruntime", "starlette"} & sys.modules.keys()
"""


def test_help_and_usage_errors_import_nothing_slow():
    succeeds(IMPORTS_FOR_HELP)


def test_export_compiles_grammars_into_the_staged_bundle(tmp_path, monkeypatch):
    def export_bundle(model, output, options, progress, finish):
        finish(tmp_path / "b")
        return f"{model} {output} {options.precision}"

    monkeypatch.setattr(edge_export, "export_bundle", export_bundle)
    result = cli("export", "m", "-o", "out", "--precision", "FP32", "--grammars", "src")
    assert (result.stdout, result.stderr) == ("m out fp32\n", "")
    assert cli("run", "b", "Hi", "--grammar", "only").stdout == "café\n"


def test_a_first_start_reports_its_compiling_on_stderr_alone(tmp_path):
    """The process is stopped at its first line, since compiling everything takes a while."""
    command = [sys.executable, "-c", "from edge_decode.cli import main; main()", "cache-kernels"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        first = run.stderr.readline()
        run.kill()
        assert run.stdout.read() == b""
    assert first.startswith(b"Compiling kernels")
