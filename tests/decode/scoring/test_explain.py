import json
import sys
from io import BytesIO, TextIOWrapper

import numpy as np
import pytest
from click.testing import CliRunner

from edge_automata import Regex, compile_grammar
from edge_decode.cli.group import main
from edge_decode.request import Request

PATTERN = r"[qxz]{2}\x1b\[2J\x9bé\r[0-9]{1,3}"


@pytest.fixture
def arguments(tiny_bundle, tmp_path):
    (source := tmp_path / "odd.regex").write_text(PATTERN)
    return ["explain", str(tiny_bundle), "Pick", "--grammar", str(source), "--no-describe"]


def test_each_step_is_what_a_matcher_and_the_model_say(tiny, oracle, arguments):
    shown = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    result = tiny.generate("Pick", Regex(PATTERN), describe=False)
    *steps, end = shown["tokens"]
    assert (shown["text"], [step["id"] for step in steps]) == (result.text, result.token_ids)
    assert end["id"] in tiny.vocabulary.end_tokens
    assert sum(step["forced"] for step in steps) == result.stats.forced_tokens > 0
    matcher = compile_grammar(Regex(PATTERN), tiny.vocabulary).matcher()
    prompt = tiny.prepare(Request("Pick")).prompt
    for step, row in zip(shown["tokens"], np.exp(oracle(prompt, result.token_ids)), strict=True):
        allowed = [token for token in range(len(row)) if matcher.fork().advance(token)]
        assert step["allowed"] == len(allowed)
        assert 1 - step["removed"] == pytest.approx(row[allowed].sum(), rel=0.05)
        assert step["probability"] == pytest.approx(row[step["id"]], rel=0.05)
        assert (step["wanted"] or step)["probability"] == pytest.approx(row.max(), rel=0.05)
        matcher.advance(step["id"])


@pytest.mark.parametrize("more", [[], ["--json"], ["--max-tokens", "12"]])
def test_no_control_character_is_printed(arguments, more):
    shown = CliRunner().invoke(main, [*arguments, *more])
    assert shown.exit_code == 0
    assert shown.stdout_bytes.decode().replace("\n", "").isprintable()
    assert "[2J" in shown.stdout


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_declines(arguments, monkeypatch, no_color, is_coloured):
    class Terminal(BytesIO):
        def isatty(self):
            return True

    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr(sys, "stdout", TextIOWrapper(terminal := Terminal()))
    main(arguments, standalone_mode=False)
    assert (b"\x1b[31m" in terminal.getvalue()) == is_coloured
    assert b"\x1b[2J" not in terminal.getvalue()


def test_free_text_from_stdin_says_where_it_was_cut(tiny_bundle):
    shown = CliRunner().invoke(main, ["explain", str(tiny_bundle), "--max-tokens", "3"], "Pick\n")
    assert "The budget cut the answer short at its end." in shown.stdout
