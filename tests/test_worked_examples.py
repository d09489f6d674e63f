import runpy
from pathlib import Path

from edge_decode import Engine

EXAMPLE = Path(__file__).parent.parent / "examples" / "worked_examples.py"


def test_the_nearest_examples_teach_the_real_model_an_intent_and_its_slots(bundle):
    understand = runpy.run_path(str(EXAMPLE))["understand"]
    value = understand(Engine.load(bundle), "Will it snow in Turin on Sunday?")
    assert value == {"intent": "GetWeather", "city": "Turin", "day": "Sunday"}
