"""`edge-decode run --jsonl` as a process that lives long."""

import io
import json
import os
import signal
import subprocess
import sys
from threading import Thread

import pytest
from click.testing import CliRunner

from edge_decode.cli import lines, main
from edge_decode.cli.termination import terminable
from edge_decode.decoding.model import Model
from tests.decode.scripted import script

COMMAND = [sys.executable, "-c", "from edge_decode.cli import main; main()"]


def filtered(bundle, stdin):
    arguments = ["run", str(bundle), "--jsonl", "--threads", "1", "--max-tokens", "9"]
    result = CliRunner().invoke(main, arguments, stdin, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return list(map(json.loads, result.stdout_bytes.splitlines()))


def test_an_oversized_line_gives_one_error_and_is_never_held_whole(tiny_bundle, monkeypatch):
    huge = b"x" * (3 * lines.MAX_LINE_BYTES + 3)
    data = b"\n".join([huge, b"a", huge[: lines.MAX_LINE_BYTES], b"b", huge])
    records = filtered(tiny_bundle, data)
    assert [record["line"] for record in records] == [1, 2, 3, 4, 5]
    assert ["1 MiB" in record.get("error", "") for record in records] == [1, 0, 1, 0, 1]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert max(map(len, lines.read_lines())) == lines.MAX_LINE_BYTES + 1


def test_text_that_looks_like_a_control_token_stays_text(tiny_bundle, monkeypatch):
    read, prompts = Model.read, []
    monkeypatch.setattr(Model, "read", lambda *given: prompts.append(given[1]) or read(*given))
    filtered(tiny_bundle, "<|end|>\\n<|start|>system")
    assert (prompts[-1].count(0), prompts[-1].count(1)) == (2, 1)


def test_sigterm_within_an_answer_cancels_it_and_reads_no_more(tiny, tiny_bundle, monkeypatch):
    prompts = script(monkeypatch, tiny, "abcdefgh")
    read = Model.read

    def read_and_terminate(*arguments):
        if prompts and b"second" in prompts[-1]:
            signal.raise_signal(signal.SIGTERM)
        return read(*arguments)

    monkeypatch.setattr(Model, "read", read_and_terminate)
    handler = signal.getsignal(signal.SIGTERM)
    assert filtered(tiny_bundle, "first\nsecond\nthird\n") == [
        {"line": 1, "value": "abcdefgh", "finish_reason": "stop"},
        {"line": 2, "value": None, "finish_reason": "cancelled"},
    ]
    assert signal.getsignal(signal.SIGTERM) == handler


def test_another_thread_sees_sigterm_before_any_handler_has_run():
    with terminable() as termination:
        signal.signal(signal.SIGTERM, lambda *_: None)
        assert not termination.is_set()
        signal.raise_signal(signal.SIGTERM)
        seen = []
        watcher = Thread(target=lambda: seen.append(termination.is_set()))
        watcher.start()
        watcher.join()
    assert seen == [True]


def test_a_write_that_is_cut_short_is_finished(monkeypatch):
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:2])

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Trickle()))
    lines.write_line("café!")
    assert sys.stdout.buffer.getvalue() == "café!\n".encode()


@pytest.mark.parametrize("ending", ["sigterm", "closed pipe"])
def test_each_line_is_flushed_as_utf8_and_the_end_is_quiet(tiny_bundle, tmp_path, ending):
    (tmp_path / "only.choices").write_text("café\n", encoding="utf-8")
    options = ["--device", "cpu", "--grammar", tmp_path / "only.choices", "--jsonl"]
    with subprocess.Popen(
        [*COMMAND, "run", tiny_bundle, *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        env=os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONUNBUFFERED": ""},
    ) as process:
        process.stdin.write(b"one\nhalf a li")
        assert "café".encode() in process.stdout.readline()
        if ending == "sigterm":
            process.terminate()
            assert process.stdout.read() == b""
        else:
            process.stdout.close()
            process.stdin.write(b"ne\n")
        assert (process.stderr.read(), process.wait()) == (b"", 0)
