"""Finds the intent and slots of a command, with the most similar examples in the prompt.

Give it a bundle, such as the one that scripts/demo makes:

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

# `x-edge-extract` would also allow quotes from the examples, so the command's spans are a list.
SPAN = {"type": "string", "x-edge-list": "spans"}
BRANCHES = [
    {
        "type": "object",
        "properties": {"intent": {"const": intent}} | dict.fromkeys(slots, SPAN),
        "required": ["intent"],
    }
    for intent, slots in SLOTS.items()
]
# Keys may come in any order, so that the slots can follow the spoken order.
GRAMMAR = JsonSchema({"anyOf": BRANCHES}, key_order="any")


def measure_overlap(first: str, second: str) -> float:
    """Returns the Jaccard similarity of the words of two texts."""
    left, right = (set(re.findall(r"\w+", text.lower())) for text in (first, second))
    return len(left & right) / len(left | right)


def list_spans(text: str) -> list[str]:
    """Returns every run of consecutive words in a text."""
    words = list(re.finditer(r"\w+", text))
    return [text[a.start() : b.end()] for a, b in combinations_with_replacement(words, 2)]


def parse_command(engine: Engine, command: str) -> object:
    messages = [{"role": "system", "content": "Give the intent and the slots in JSON."}]
    by_overlap = sorted(EXAMPLES, key=lambda utterance: measure_overlap(command, utterance))
    for utterance in by_overlap[-6:]:
        messages.append({"role": "user", "content": utterance})
        messages.append({"role": "assistant", "content": json.dumps(EXAMPLES[utterance])})
    messages.append({"role": "user", "content": command})
    lists = {"spans": list_spans(command)}
    return engine.generate(messages, GRAMMAR, describe=False, lists=lists).value


def main(bundle: str) -> None:
    engine = Engine.load(bundle)
    for command in COMMANDS:
        print(f"{command}\n  {parse_command(engine, command)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
