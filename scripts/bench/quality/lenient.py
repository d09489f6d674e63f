"""Reads an answer that no grammar held, as kindly as a user's own code could."""

import ast
import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import json_repair

from edge_decode.bench.tasks import Json
from quality.cases import Case

_NOTHING: tuple[object, ...] = (None, "", "null", "none", "None", "N/A", [], {})
_UNREADABLE = (SyntaxError, ValueError, TypeError)


def salvaged(text: str, case: Case) -> Json | None:
    """The answer that the text comes nearest to, from broken JSON or from a call as in Python."""
    key = case.selector
    choices = {name: branch["properties"] for name, branch in case.branches.items()}
    fields = _json_fields(text) or _call_fields(text, choices)
    name = _name(fields.get(key), text, list(choices))
    if name is None:
        return None
    if case.tools:
        schema = choices[name]["arguments"]
        return {"name": name, "arguments": _fitted(_holder(fields, schema["properties"]), schema)}
    slots = {slot: schema for slot, schema in choices[name].items() if slot != key}
    return {key: name, **_fitted(_holder(fields, slots), {"properties": slots})}


def _json_fields(text: str) -> Json:
    value = json_repair.loads(text[text.index("{") :]) if "{" in text else None
    while isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def _call_fields(text: str, choices: Json) -> Json:
    for name, branch in choices.items():
        order = branch.get("arguments", {}).get("properties", ())
        for source in re.findall(rf"{re.escape(name)}(\([^()]*\))", text):
            with suppress(*_UNREADABLE):
                call: Any = ast.parse(f"f{source}", mode="eval").body
                given = [
                    *zip(order, call.args, strict=False),
                    *((keyword.arg, keyword.value) for keyword in call.keywords),
                ]
                return {key: ast.literal_eval(node) for key, node in given}
    return {}


def _name(given: object, text: str, names: list[str]) -> str | None:
    """The only one, else the nearest to the one given, else the first that the text mentions."""
    if len(names) == 1:
        return names[0]
    nearest = get_close_matches(given, names, n=1) if isinstance(given, str) else []
    mentioned = sorted((n for n in names if n in text), key=lambda n: (text.index(n), -len(n)))
    return next(iter(nearest + mentioned), None)


def _holder(value: Json, keys: Json) -> Json:
    """The object, at any depth and under any key, that has most of `keys`; the deeper in a tie."""
    inner = [_holder(each, keys) for each in value.values() if isinstance(each, dict)]
    return max([*inner, value], key=lambda each: len(each.keys() & keys.keys()))


def _fitted(value: Any, schema: Json) -> Any:
    """Without undeclared keys and empty values, and in the declared type where it converts."""
    kind = schema.get("type")
    if isinstance(value, dict) and "properties" in schema:
        return {
            key: _fitted(value[key], each)
            for key, each in schema["properties"].items()
            if value.get(key) not in _NOTHING
        }
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [_fitted(item, schema.get("items", {})) for item in items]
    if isinstance(value, list) and len(value) == 1:
        return _fitted(value[0], schema)
    if kind == "string" and isinstance(value, int | float):
        return str(value)
    if kind in ("integer", "number", "boolean") and isinstance(value, str):
        with suppress(*_UNREADABLE):
            return ast.literal_eval(value.replace(",", "").capitalize())
    return value
