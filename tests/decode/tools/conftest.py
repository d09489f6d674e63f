import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_decode.cli import main

SOURCES = {
    "alarm.xsd": (Path(__file__).parents[3] / "examples/grammars/alarm.xsd").read_text(),
    "age.template": "Age: {age:int}",
    "home.tools.json": '[{"name": "lock"}, {"name": "open"}]',
    "lamp.json": '{"type": "object", "required": ["room", "on"], "properties": {'
    '"room": {"$ref": "shared/room.yaml"}, "on": {"type": "boolean"}}}',
    "pin.regex": "[0-9]{4}",
    "shared/room.yaml": "enum: [café, hall, attic, cellar]",
    "sum.gbnf": 'root ::= "1" | "(" root "+" root ")"',
    "tea.choices": "green\nblack",
}


@pytest.fixture
def grammar_workspace(tiny_bundle, tmp_path, monkeypatch, write):
    """The current folder holds the bundle `b`, without grammars, and one source of each kind."""
    shutil.copytree(tiny_bundle, tmp_path / "b", ignore=shutil.ignore_patterns("grammars"))
    monkeypatch.chdir(tmp_path)
    for name, text in SOURCES.items():
        write(f"src/{name}", text)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())

    return write


@pytest.fixture
def cli():
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)
