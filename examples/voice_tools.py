"""Turns the text of spoken commands into calls of Python functions.

Give it a bundle, such as the one that scripts/demo makes:

    python examples/voice_tools.py build/demo
"""

import sys
from typing import Literal

from edge_automata import Tools
from edge_decode import Engine

COMMANDS = ["Set a timer for 12 minutes", "Dim the kitchen lights to 30 percent", "Who wrote Emma?"]


def set_timer(minutes: int) -> str:
    """Start a countdown timer."""
    return f"The timer rings in {minutes} minutes."


def dim_lights(room: Literal["kitchen", "bedroom"], percent: int) -> str:
    """Dim the lights of a room."""
    return f"The {room} lights are at {percent}%."


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    functions = {"set_timer": set_timer, "dim_lights": dim_lights}
    tools = Tools(functions.values())
    for command in COMMANDS:
        result = engine.generate(command, grammar=tools)
        if result.refusal:
            print(f"{command}\n  {result.refusal}")
            continue
        (call,) = result.value["calls"]
        print(f"{command}\n  {call}\n  {functions[call['name']](**call['arguments'])}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
