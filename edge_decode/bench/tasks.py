"""A request with a known right answer, and how an answer to it is judged."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Task:
    system: str
    text: str
    schema: Json
    expected: Json
    """For each key, a list of its right values, with "" among them where it may be left out."""
    max_tokens: int = 128


def tool_task(tool: Json, text: str, expected: Json) -> Task:
    """Asks for the arguments of one function, which is in OpenAI's form."""
    system = (
        f"{tool['name']}: {tool['description']}\n"
        f"Give its arguments in JSON that follows this schema:\n{json.dumps(tool['parameters'])}"
    )
    return Task(system, text, closed(tool["parameters"]), expected)


def intent_task(intents: Mapping[str, Iterable[str]], text: str, right: Mapping[str, str]) -> Task:
    """Asks for one of `intents` and any of its slots. `right` holds "intent" and the slots."""
    listing = "\n".join(f"{intent}: {', '.join(slots)}" for intent, slots in intents.items())
    system = (
        "Give the intent of the user's command in JSON, with the slots that the command mentions. "
        f"These are the intents and their slots:\n{listing}"
    )
    branches = [
        {
            "type": "object",
            "properties": {"intent": {"const": intent}} | {s: {"type": "string"} for s in slots},
            "required": ["intent"],
        }
        for intent, slots in intents.items()
    ]
    return Task(system, text, closed({"anyOf": branches}), exactly(dict(right)))


def object_of(**properties: Json) -> Json:
    """The schema of an object that needs all of these keys."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def closed(schema: Json) -> Json:
    """Forbids undeclared keys in so many words, since engines differ in what they assume."""
    result = dict(schema)
    if "properties" in schema:
        result["properties"] = {key: closed(each) for key, each in schema["properties"].items()}
        result.setdefault("additionalProperties", False)
    if "items" in schema:
        result["items"] = closed(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [closed(each) for each in schema["anyOf"]]
    return result


def exactly(value: Any) -> Any:
    """What `is_right` takes where `value` is the only right answer."""
    if isinstance(value, dict):
        return {key: [exactly(each)] for key, each in value.items()}
    return [exactly(each) for each in value] if isinstance(value, list) else value


def is_right(value: Any, expected: Any) -> bool:
    """The rule of the Berkeley Function Calling Leaderboard; see `Task.expected`."""
    if isinstance(expected, dict):
        return isinstance(value, dict) and all(_verdicts(value, expected))
    if isinstance(expected, list):
        same_length = isinstance(value, list) and len(value) == len(expected)
        return same_length and all(map(is_right, value, expected))
    if isinstance(expected, str):
        return isinstance(value, str) and _letters(value) == _letters(expected)
    return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)


def share_right(text: str, expected: Json) -> float:
    """Of the keys that are expected or given, the share that is right. 1 is a right answer."""
    try:
        value = json.loads(text)
    except ValueError:
        return 0.0
    verdicts = _verdicts(value, expected) if isinstance(value, dict) else [False]
    return sum(verdicts) / len(verdicts) if verdicts else 1.0


def _verdicts(value: Json, expected: Json) -> list[bool]:
    verdicts = [False for key in value if key not in expected]
    for key, entry in expected.items():
        right = entry if isinstance(entry, list) else [entry]
        given = key in value
        verdicts.append(any(is_right(value[key], one) for one in right) if given else "" in right)
    return verdicts


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
