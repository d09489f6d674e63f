"""Parses an unconstrained answer as leniently as a user's own code could."""

import ast
import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import json_repair

from edge_decode.tools.bench.tasks import Json
from quality.cases import AccuracyCase

_EMPTY_VALUES: tuple[object, ...] = (None, "", "null", "none", "None", "N/A", [], {})
_PARSE_ERRORS = (SyntaxError, ValueError, TypeError)


def parse_leniently(text: str, case: AccuracyCase) -> Json | None:
    """Returns the closest valid answer to a text of broken JSON or a Python-style call."""
    key = case.selector
    choices = {name: branch["properties"] for name, branch in case.branches.items()}
    fields = _parse_json_fields(text) or _parse_python_call(text, choices)
    name = _guess_name(fields.get(key), text, list(choices))
    if name is None:
        return None
    if case.tools:
        schema = choices[name]["arguments"]
        return {
            "name": name,
            "arguments": _coerce(_find_best_object(fields, schema["properties"]), schema),
        }
    slots = {slot: schema for slot, schema in choices[name].items() if slot != key}
    return {key: name, **_coerce(_find_best_object(fields, slots), {"properties": slots})}


def _parse_json_fields(text: str) -> Json:
    value = json_repair.loads(text[text.index("{") :]) if "{" in text else None
    while isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def _parse_python_call(text: str, choices: Json) -> Json:
    for name, branch in choices.items():
        order = branch.get("arguments", {}).get("properties", ())
        for source in re.findall(rf"{re.escape(name)}(\([^()]*\))", text):
            with suppress(*_PARSE_ERRORS):
                call: Any = ast.parse(f"f{source}", mode="eval").body
                given = [
                    *zip(order, call.args, strict=False),
                    *((keyword.arg, keyword.value) for keyword in call.keywords),
                ]
                return {key: ast.literal_eval(node) for key, node in given}
    return {}


def _guess_name(given: object, text: str, names: list[str]) -> str | None:
    """Returns the only name, or the closest to `given`, or the first that the text mentions."""
    if len(names) == 1:
        return names[0]
    nearest = get_close_matches(given, names, n=1) if isinstance(given, str) else []
    mentioned = sorted((n for n in names if n in text), key=lambda n: (text.index(n), -len(n)))
    return next(iter(nearest + mentioned), None)


def _find_best_object(value: Json, keys: Json) -> Json:
    """Returns the nested object that has the most of `keys`, and the deeper one in a tie."""
    inner = [_find_best_object(each, keys) for each in value.values() if isinstance(each, dict)]
    return max([*inner, value], key=lambda each: len(each.keys() & keys.keys()))


def _coerce(value: Any, schema: Json) -> Any:
    """Drops undeclared keys and empty values, and converts to the declared types if possible."""
    kind = schema.get("type")
    if isinstance(value, dict) and "properties" in schema:
        return {
            key: _coerce(value[key], each)
            for key, each in schema["properties"].items()
            if value.get(key) not in _EMPTY_VALUES
        }
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [_coerce(item, schema.get("items", {})) for item in items]
    if isinstance(value, list) and len(value) == 1:
        return _coerce(value[0], schema)
    if kind == "string" and isinstance(value, int | float):
        return str(value)
    if kind in ("integer", "number", "boolean") and isinstance(value, str):
        with suppress(*_PARSE_ERRORS):
            return ast.literal_eval(value.replace(",", "").capitalize())
    return value
