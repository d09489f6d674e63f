"""The Python snippets of the pages on decoding run as they stand, and give what they show."""

import ast
import json
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_decode import Engine
from edge_decode.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def engine(bundle, tmp_path_factory):
    smol = shutil.copytree(bundle, tmp_path_factory.mktemp("manual") / "smol")
    sources = [str(ROOT / "examples/grammars" / name) for name in ("timer.json", "topic.choices")]
    assert CliRunner().invoke(main, ["compile", *sources, "--bundle", str(smol)]).exit_code == 0
    yield Engine.load(smol, device="cpu")
    shutil.rmtree(smol)


@pytest.mark.parametrize("page", ["decoding", "tools", "scoring"])
def test_the_snippets_of_a_page(engine, page):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    snippets, names = re.findall(r"```python\n(.*?)```", text, re.DOTALL), {"engine": engine}
    assert snippets
    for snippet in snippets:
        code, _, shown = snippet.partition("\n# ")
        statements = ast.parse(code).body
        last = statements.pop() if shown else None
        exec("\n".join(map(ast.unparse, statements)), names)
        if shown:
            assert eval(ast.unparse(last), names) == json.loads(shown)
