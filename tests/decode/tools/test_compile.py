import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edge_automata.sources import freshness
from edge_decode.bundle.reader import Bundle

pytestmark = pytest.mark.usefixtures("grammar_workspace")

NAMES = ["age", "alarm", "home", "lamp", "pin", "sum", "tea"]
TARGETS = {"--tokenizer b -o out": "out", "--bundle b": "b/grammars"}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def run_apart(line, prelude="", **environment):
    """In a process that cannot import ONNX Runtime."""
    code = f"import sys; sys.modules['onnxruntime'] = None\n{prelude}\n"
    command = [sys.executable, "-c", code + "from edge_decode.cli import main; main()"]
    return subprocess.run([*command, *line.split()], env=os.environ | environment, check=False)


@pytest.mark.parametrize("target", TARGETS)
def test_only_what_has_changed_is_compiled(cli, write, target, monkeypatch):
    def compiled():
        report = json.loads(cli(f"compile src {target} --json").stdout)
        assert sorted(report["compiled"] + report["unchanged"]) == NAMES
        return report["compiled"]

    assert compiled() == NAMES
    first = contents(TARGETS[target])
    write("src/tea.choices", "\ufeffgreen\r\n\r\nblack\r\n")
    assert compiled() == []

    Path(TARGETS[target], "sum.grammar").write_bytes(first["sum.grammar"][:-1] + b"?")
    Path(TARGETS[target], "pin.grammar").write_bytes(first["tea.grammar"])
    Path(TARGETS[target], "age.grammar").unlink()
    assert compiled() == ["age", "pin", "sum"]
    assert contents(TARGETS[target]) == first

    write("src/shared/room.yaml", "enum: [hall]")
    assert compiled() == ["lamp"]
    monkeypatch.setattr(freshness, "REVISION", freshness.REVISION + 1)
    assert compiled() == NAMES


def test_another_vocabulary_compiles_again(cli, write):
    cli("compile src/pin.regex --tokenizer b -o out")
    tokenizer = json.loads(Path("b/tokenizer.json").read_bytes())
    tokenizer["added_tokens"].append(
        tokenizer["added_tokens"][0] | {"id": 400, "content": "<|new|>"}
    )
    write("other/tokenizer.json", json.dumps(tokenizer))
    assert (
        cli("compile src/pin.regex --tokenizer other -o out").stdout == "Compiled into out: pin\n"
    )


def test_tables_reach_a_bundle_as_they_are(cli):
    cli("compile src --tokenizer b -o out")
    assert cli("compile out --bundle b").exit_code == 0
    assert contents("b/grammars") == contents("out")
    assert sorted(Bundle.open("b").manifest.added) == [f"grammars/{it}.grammar" for it in NAMES]
    assert cli("compile src --bundle b").stdout.startswith("Unchanged in")


def test_tables_beside_their_sources_are_no_sources(cli):
    cli("compile src --tokenizer b -o src")
    assert (
        cli("compile src --tokenizer b -o src").stdout == f"Unchanged in src: {', '.join(NAMES)}\n"
    )


def test_errors_come_at_once_with_file_and_place(cli, write):
    write("src/a.yaml", "a: 1\na: 2")
    write("src/b.xsd", "<a>\n</b>")
    write("src/lamp.json", '{"type": "text"}')
    write(f"src/{'n' * 250}.json", "{}")
    result = cli("compile src --tokenizer b -o out --json")
    assert result.exit_code == 1
    assert [(error["file"], error["place"]) for error in json.loads(result.stdout)["errors"]] == [
        ("src/a.yaml", "line 2, column 1"),
        (f"src/{'n' * 250}.json", ""),
        ("src/b.xsd", "line 2, column 5"),
        ("src/lamp.json", "#/type"),
    ]
    assert sorted(contents("out")) == [f"{name}.grammar" for name in NAMES if name != "lamp"]


def test_bytes_and_errors_do_not_depend_on_folder_hash_seed_or_jobs(cli, write, capfd):
    write("src/bad.regex", "a(")
    here = cli("compile src --tokenizer b -o out")
    shutil.copytree("src", "far/away")
    line = "compile far/away --tokenizer b -o there --jobs 2"
    assert run_apart(line, PYTHONHASHSEED="7").returncode == 1
    assert capfd.readouterr().err == here.stderr.replace("src/", "far/away/")
    assert contents("there") == contents("out")


@pytest.mark.parametrize("target", TARGETS)
def test_a_disk_that_fills_changes_nothing(cli, write, target, monkeypatch):
    cli(f"compile src {target}")
    write("src/pin.regex", "a")
    write("src/tea.choices", "a")
    before, flushes = contents("."), []

    def fsync(descriptor):
        flushes.append(descriptor)
        if len(flushes) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    result = cli(f"compile src {target}")
    assert result.exit_code == 1
    assert os.strerror(errno.ENOSPC) in result.stderr
    assert contents(".") == before


def test_a_killed_compile_leaves_the_old_tables_and_the_next_clears_up(cli, write):
    cli("compile src --tokenizer b -o out")
    before = contents("out")
    write("src/pin.regex", "a")
    write("src/tea.choices", "a")
    die_after_one = (
        "import os, edge_automata as e; save = e.Grammar.save\n"
        "e.Grammar.save = lambda *given: (save(*given), os._exit(9))"
    )
    assert run_apart("compile src --tokenizer b -o out", die_after_one).returncode == 9
    assert before.items() < contents("out").items()
    assert cli("compile src --tokenizer b -o out").stdout.startswith("Compiled into out: pin, tea")
    assert contents("out").keys() == before.keys()


MODELS = """
import ipaddress, pathlib, typing, uuid, pydantic

class Plain(pydantic.BaseModel):
    address: ipaddress.IPv4Address
    folder: pathlib.Path
    link: pydantic.HttpUrl
    key: uuid.UUID

def even(number):
    return number

class Inner(pydantic.BaseModel):
    number: typing.Annotated[int, pydantic.AfterValidator(even)]

class Checked(pydantic.BaseModel):
    inner: list[Inner]

    @pydantic.model_validator(mode="after")
    def ordered(self):
        return self
"""


def test_validators_that_tables_cannot_hold_are_named(cli, write):
    write("validated_models.py", MODELS)
    result = cli("compile validated_models:Plain validated_models:Checked --bundle b")
    assert result.exit_code == 0
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("Warning: validated_models:Checked: ")
    assert "validators (even, ordered)" in warning
