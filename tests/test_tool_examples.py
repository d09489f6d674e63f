import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("voice_tools", "The timer rings in 12 minutes."),
        ("reasoning", "'servers': 7}"),
        ("agent", "It is 31 degrees in the attic."),
    ],
)
def test_an_example_gets_its_answer_from_the_real_model(example, printed, bundle, capsys):
    runpy.run_path(str(EXAMPLES / f"{example}.py"))["main"](str(bundle))
    assert printed in capsys.readouterr().out
