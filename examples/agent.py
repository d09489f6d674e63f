"""Runs an agent that reads a sensor before it answers.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/agent.py build/demo
"""

import sys
from typing import Literal

from edge_decode import Agent, Engine

TASK = "Read the attic temperature and tell me."
SENSORS = {"attic": 31, "cellar": 12}


def read_temperature(room: Literal["attic", "cellar"]) -> str:
    """Read the temperature in a room."""
    return f"It is {SENSORS[room]} degrees in the {room}."


def main(bundle: str) -> None:
    outcome = Agent(Engine.load(bundle), [read_temperature], max_turns=3).run(TASK)
    print(TASK)
    for step in outcome.steps:
        print(f"  {step.thought}\n  {step.name}({step.arguments}): {step.observation}")
    print(outcome.answer)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
