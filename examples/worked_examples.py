"""Commands to intents and slots, taught by the nearest worked examples. Needs a bundle.

python examples/worked_examples.py build/demo
"""

import json
import re
import sys
from itertools import combinations_with_replacement

from edge_automata import JsonSchema
from edge_decode import Engine

SLOTS = {"PlayMusic": ["artist", "room"], "GetWeather": ["city", "day"], "Remind": ["task", "day"]}
EXAMPLES = {
    "Play Nina Simone in the kitchen": {
        "intent": "PlayMusic",
        "artist": "Nina Simone",
        "room": "kitchen",
    },
    "Play something by Queen": {"intent": "PlayMusic", "artist": "Queen"},
    "Put on some music in the garage": {"intent": "PlayMusic", "room": "garage"},
    "Will it rain in Oslo on Friday?": {"intent": "GetWeather", "city": "Oslo", "day": "Friday"},
    "What is the weather in Lima?": {"intent": "GetWeather", "city": "Lima"},
    "Will it be cold tomorrow?": {"intent": "GetWeather", "day": "tomorrow"},
    "Remind me to buy milk": {"intent": "Remind", "task": "buy milk"},
    "On Monday remind me to pay rent": {"intent": "Remind", "day": "Monday", "task": "pay rent"},
}
COMMANDS = ["Will it snow in Turin on Sunday?", "Remind me to water the plants"]

SPAN = {"type": "string", "x-edge-list": "spans"}
BRANCHES = [
    {
        "type": "object",
        "properties": {"intent": {"const": intent}} | dict.fromkeys(slots, SPAN),
        "required": ["intent"],
    }
    for intent, slots in SLOTS.items()
]
# In any order, so that the slots can follow the words of the command, as in the examples.
GRAMMAR = JsonSchema({"anyOf": BRANCHES}, key_order="any")


def overlap(first: str, second: str) -> float:
    ours, theirs = (set(re.findall(r"\w+", text.lower())) for text in (first, second))
    return len(ours & theirs) / len(ours | theirs)


def spans(text: str) -> list[str]:
    """Of the command alone: `x-edge-extract` would also allow spans of the examples."""
    words = list(re.finditer(r"\w+", text))
    return [text[a.start() : b.end()] for a, b in combinations_with_replacement(words, 2)]


def understand(engine: Engine, command: str) -> object:
    messages = [{"role": "system", "content": "Give the intent and the slots in JSON."}]
    for said in sorted(EXAMPLES, key=lambda said: overlap(command, said))[-6:]:
        messages.append({"role": "user", "content": said})
        messages.append({"role": "assistant", "content": json.dumps(EXAMPLES[said])})
    messages.append({"role": "user", "content": command})
    return engine.generate(messages, GRAMMAR, describe=False, lists={"spans": spans(command)}).value


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    for command in COMMANDS:
        print(f"{command}\n  {understand(engine, command)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
