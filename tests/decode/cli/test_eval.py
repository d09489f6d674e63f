"""`edge-decode eval` prints the library's report, and fails when a limit is missed."""

import json

import pytest
from click.testing import CliRunner

from edge_decode.cli import main
from tests.decode.scripted import script

FILES = {
    "room.json": '{"type": "string", "x-edge-list": "rooms"}',
    "rooms.txt": "hall\nloft\n",
    "good.csv": "prompt,value\nhall,hall\nthe hall,hall\nin the hall,hall\nhall or loft,loft\n",
    "bad.csv": "prompt,value\na,shed\nb,hall\nc,yard\n",
}
ROOM = "--grammar room.json --list rooms=rooms.txt --no-describe"


@pytest.fixture
def run(tiny_bundle, tiny, tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    script(monkeypatch, tiny, '"hall"')

    def invoke(options):
        arguments = ["eval", str(tiny_bundle), "--threads", "1", *options.split()]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return invoke


def test_the_report_shows_shares_and_mistakes(run):
    result = run(f"good.csv {ROOM}")
    assert result.exit_code == 0
    assert "75.0% (30.1 to 95.4)" in result.stdout
    assert "line 5: hall or loft" in result.stdout


@pytest.mark.parametrize(
    ("limits", "status"),
    [("--min-right 0.75 --max-wrong 0.25", 0), ("--min-right 0.8", 1), ("--max-wrong 0.2", 1)],
)
def test_a_missed_limit_fails_after_the_report(run, limits, status):
    result = run(f"good.csv {ROOM} --json {limits}")
    assert (result.exit_code, "Failed: " in result.stderr) == (status, bool(status))
    assert json.loads(result.stdout)["wrong"]["share"] == 0.25


def test_each_refused_label_is_an_error_with_its_line(run):
    result = run(f"bad.csv {ROOM}")
    assert (result.exit_code, result.stdout) == (1, "")
    places = [line.split(": ")[:3] for line in result.stderr.splitlines()]
    assert places == [["Error", "bad.csv", "line 2"], ["Error", "bad.csv", "line 4"]]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("good.csv", 2, "Give --grammar"),
        (f"good.csv {ROOM} --min-right 80", 2, "--min-right"),
        (f"none.csv {ROOM}", 1, "none.csv: cannot be read"),
        ("good.csv --grammar room.json", 1, "give that list"),
    ],
)
def test_bad_usage(run, options, status, message):
    result = run(options)
    assert (result.exit_code, message in result.stderr) == (status, True)
