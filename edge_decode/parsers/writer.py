"""Writes a value as the text of an answer: the reverse of a parser."""

import json
from typing import Any

from edge_automata import JsonSchema, Template, Tools
from edge_automata.runtime import (
    CALL_FORMATS,
    END_THINK,
    THINK,
    ArgumentTypes,
    IntegerSlot,
    Spec,
    ThinkingSlot,
    parse_template,
)
from edge_decode.parsers.fields import FieldType, find_field_type


def write_answer(spec: Spec, value: Any, source: str = "") -> str:
    """Returns the text that would be parsed as `value`. `spec` is that of a compiled grammar.

    The text is not checked against the grammar. Raises ValueError if the value has the wrong shape.
    A marker is written as its text, which `inputs.given.tokenize_given` makes a control token.
    Optional members that are copied from `source` come last, in the order that they have there.
    """
    match spec, value:
        case JsonSchema(schema, whitespace), _:
            separators = (",", ":") if whitespace == "compact" else (", ", ": ")
            ordered = _sort_keys(value, FieldType.from_schema(schema), source)
            return json.dumps(ordered, ensure_ascii=False, separators=separators)
        case Tools(), {"calls": list(calls)}:
            return CALL_FORMATS[spec.format].write(
                _write_call(spec, call, source) for call in calls
            )
        case Tools(), _:
            raise ValueError('a value for tools is {"calls": [{"name": ..., "arguments": {...}}]}')
        case Template(), _:
            return _write_template(spec, value)
        case _, str(text):
            return text
    raise ValueError("a value for this grammar is a string")


def order_arguments(spec: Tools, call: Any, source: str = "") -> dict[str, Any]:
    """Returns a call with its keys in an order that the grammar allows."""
    match call:
        case {"name": str(name), "arguments": dict(arguments)}:
            field = find_field_type(spec, ("calls", "0", "arguments"), name) or FieldType()
            is_alphabetical = CALL_FORMATS[spec.format].syntax.sorts_keys
            return {
                "name": name,
                "arguments": _sort_keys(arguments, field, source, is_alphabetical),
            }
    raise ValueError('a call is {"name": ..., "arguments": {...}}')


def _write_call(spec: Tools, call: Any, source: str) -> tuple[str, str]:
    name, arguments = order_arguments(spec, call, source).values()
    schema: Any = next((it["parameters"] for it in spec.tools if it["name"] == name), {})
    return name, CALL_FORMATS[spec.format].syntax.write_object(arguments, ArgumentTypes(schema))


def _write_template(spec: Template, value: Any) -> str:
    template = parse_template(spec)
    names = [slot.name for slot in template.slots]
    if not isinstance(value, dict) or value.keys() != set(names):
        raise ValueError(f"a value for this template is an object with the keys {', '.join(names)}")
    text = template.opening
    for slot in template.slots:
        part = value[slot.name]
        if isinstance(slot.kind, Spec):
            part = write_answer(slot.kind, part)
        elif isinstance(slot.kind, ThinkingSlot):
            part = f"{THINK}{part}{END_THINK}"
        elif isinstance(slot.kind, IntegerSlot):
            part = json.dumps(part)
        text += f"{part}{slot.after}"
    return text


def _sort_keys(value: Any, field: FieldType, source: str, is_alphabetical: bool = False) -> Any:
    """Puts the declared keys first and in order, which every `key_order` allows."""
    if isinstance(value, list):
        return [
            _sort_keys(item, field.get_child(str(i)), source, is_alphabetical)
            for i, item in enumerate(value)
        ]
    if not isinstance(value, dict):
        return value
    # Alternatives may order the same keys differently, so the one with most of them decides.
    declared = (list(branch.get("properties", ())) for branch in field.branches)
    order = max(declared, key=lambda keys: (len(value.keys() & keys), -len(keys)), default=[])
    keys = list(dict.fromkeys([*filter(value.__contains__, order), *value]))
    if is_alphabetical:
        known = set(field.keys)
        keys.sort(key=lambda key: (key not in known, key.lower()))
    elif source:
        required = field.get_keyword("required") or ()
        texts = (it for it in keys if isinstance(value[it], str) and it not in required)
        copied = (it for it in texts if not field.get_child(it).options)
        places = {key: source.casefold().find(value[key].casefold()) for key in copied}
        keys.sort(key=lambda key: places.get(key, -1))
    return {
        key: _sort_keys(value[key], field.get_child(key), source, is_alphabetical) for key in keys
    }
