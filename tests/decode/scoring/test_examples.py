import runpy
from pathlib import Path

import pytest

from edge_decode import Engine

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("name", "shown"),
    [("confidence", "Did you mean Carol?"), ("beams", "'nights': 3"), ("classify", " weather")],
)
def test_the_example_runs(bundle, engine, monkeypatch, capsys, name, shown):
    monkeypatch.setattr(Engine, "load", lambda _: engine)
    runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](str(bundle))
    assert shown in capsys.readouterr().out
