"""Converts a tool call's JSON arguments to the types that a Python function declares."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union

from edge_automata.frontends.specs import is_pydantic_model
from edge_automata.frontends.specs.functions import (
    is_enum,
    needs_pydantic,
    read_parameters,
    split_hint,
    unwrap_enum,
)


def call_function(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Calls a tool's function with the JSON arguments that a model wrote for it."""
    return function(**convert_arguments(function, arguments))


def convert_arguments(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Converts each argument to its declared type. Raises ValueError if a validator fails."""
    hints = {parameter.name: parameter.annotation for parameter in read_parameters(function)}
    return {name: _convert(value, hints[name]) for name, value in arguments.items()}


def _convert(value: Any, hint: Any) -> Any:
    """Raises ValueError if the value does not have the type, so a union can try each member."""
    kind, arguments = split_hint(hint)
    if needs_pydantic(hint):
        from pydantic import TypeAdapter

        return TypeAdapter(hint).validate_json(json.dumps(value))
    if kind is Annotated:
        return _convert(value, arguments[0])
    if kind in (Union, UnionType):
        # A scalar's own type comes first, so that `float | int` leaves an integer as it is.
        # None comes next, so that the error that is raised is that of a real type.
        *others, last = sorted(
            arguments, key=lambda it: (it is not type(value), it is not NoneType)
        )
        for member in others:
            with suppress(ValueError):
                return _convert(value, member)
        return _convert(value, last)
    if is_pydantic_model(kind):
        return kind.model_validate_json(json.dumps(value))
    if is_enum(kind):
        return kind(value)
    for member in arguments if kind is Literal else ():
        if unwrap_enum(member) == value and isinstance(unwrap_enum(member), bool) == isinstance(
            value, bool
        ):
            return member
    if kind in (list, Sequence) and isinstance(value, list):
        return [_convert(item, arguments[0] if arguments else Any) for item in value]
    if kind in (dict, Mapping) and isinstance(value, dict):
        return {
            key: _convert(item, arguments[1] if arguments else Any) for key, item in value.items()
        }
    if kind is Any or kind is type(value):
        return value
    if type(value) in (int, float) and (kind is float or (kind is int and value % 1 == 0)):
        return kind(value)
    raise ValueError(f"{value!r} is not of the type {hint}")
