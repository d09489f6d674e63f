"""Calling a typed Python function with the JSON arguments that a model wrote for it."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union

from edge_automata.specs import is_pydantic_model
from edge_automata.tools.functions import is_enum, needs_pydantic, parameters_of, plain, split_hint


def call(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Calls it with arguments that follow its definition, as the types that it asks for."""
    return function(**typed_arguments(function, arguments))


def typed_arguments(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Raises ValueError if one of Pydantic's validators refuses an argument."""
    hints = {parameter.name: parameter.annotation for parameter in parameters_of(function)}
    return {name: _typed(value, hints[name]) for name, value in arguments.items()}


def _typed(value: Any, hint: Any) -> Any:
    """Raises ValueError if the value is not of that type, which is how a union picks its member."""
    kind, arguments = split_hint(hint)
    if needs_pydantic(hint):
        from pydantic import TypeAdapter

        return TypeAdapter(hint).validate_json(json.dumps(value))
    if kind is Annotated:
        return _typed(value, arguments[0])
    if kind in (Union, UnionType):
        # A scalar's own type comes first, so that `float | int` leaves an integer as it is.
        # None comes next, so that the error that is raised is that of a real type.
        *others, last = sorted(
            arguments, key=lambda it: (it is not type(value), it is not NoneType)
        )
        for member in others:
            with suppress(ValueError):
                return _typed(value, member)
        return _typed(value, last)
    if is_pydantic_model(kind):
        return kind.model_validate_json(json.dumps(value))
    if is_enum(kind):
        return kind(value)
    for member in arguments if kind is Literal else ():
        if plain(member) == value and isinstance(plain(member), bool) == isinstance(value, bool):
            return member
    if kind in (list, Sequence) and isinstance(value, list):
        return [_typed(item, arguments[0] if arguments else Any) for item in value]
    if kind in (dict, Mapping) and isinstance(value, dict):
        return {
            key: _typed(item, arguments[1] if arguments else Any) for key, item in value.items()
        }
    if kind is Any or kind is type(value):
        return value
    if type(value) in (int, float) and (kind is float or (kind is int and value % 1 == 0)):
        return kind(value)
    raise ValueError(f"{value!r} is not of the type {hint}")
