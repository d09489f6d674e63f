"""Benchmark tasks: requests with a known right answer, and the rule that judges an answer."""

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
    """The accepted values of each key. An empty string among them means that it may be left out."""
    max_tokens: int = 128


def make_tool_task(tool: Json, text: str, expected: Json) -> Task:
    """Returns a task that asks for the arguments of one function, defined in OpenAI's format."""
    system = (
        f"{tool['name']}: {tool['description']}\n"
        f"Give its arguments in JSON that follows this schema:\n{json.dumps(tool['parameters'])}"
    )
    return Task(system, text, close_schema(tool["parameters"]), expected)


def make_intent_task(
    intents: Mapping[str, Iterable[str]], text: str, right: Mapping[str, str]
) -> Task:
    """Returns a task that asks for an intent and its slots. `right` is the expected answer."""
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
    return Task(system, text, close_schema({"anyOf": branches}), expect_exactly(dict(right)))


def make_object_schema(**properties: Json) -> Json:
    """Returns the schema of an object that requires all of these properties."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def close_schema(schema: Json) -> Json:
    """Sets `additionalProperties` to false at every level, since engines differ in the default."""
    result = dict(schema)
    if "properties" in schema:
        result["properties"] = {
            key: close_schema(each) for key, each in schema["properties"].items()
        }
        result.setdefault("additionalProperties", False)
    if "items" in schema:
        result["items"] = close_schema(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [close_schema(each) for each in schema["anyOf"]]
    return result


def expect_exactly(value: Any) -> Any:
    """Converts a value to the format of `Task.expected`, as the only right answer."""
    if isinstance(value, dict):
        return {key: [expect_exactly(each)] for key, each in value.items()}
    return [expect_exactly(each) for each in value] if isinstance(value, list) else value


def is_right(value: Any, expected: Any) -> bool:
    """Compares a value with `Task.expected`, as the Berkeley Function Calling Leaderboard does."""
    if isinstance(expected, dict):
        return isinstance(value, dict) and all(_judge_keys(value, expected))
    if isinstance(expected, list):
        same_length = isinstance(value, list) and len(value) == len(expected)
        return same_length and all(map(is_right, value, expected))
    if isinstance(expected, str):
        return isinstance(value, str) and _normalize(value) == _normalize(expected)
    return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)


def score_keys(text: str, expected: Json) -> float:
    """Returns the share of expected or given keys that are right, so 1 for a right answer."""
    try:
        value = json.loads(text)
    except ValueError:
        return 0.0
    verdicts = _judge_keys(value, expected) if isinstance(value, dict) else [False]
    return sum(verdicts) / len(verdicts) if verdicts else 1.0


def _judge_keys(value: Json, expected: Json) -> list[bool]:
    verdicts = [False for key in value if key not in expected]
    for key, entry in expected.items():
        right = entry if isinstance(entry, list) else [entry]
        given = key in value
        verdicts.append(any(is_right(value[key], one) for one in right) if given else "" in right)
    return verdicts


def _normalize(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
