"""A typed Python function as a tool: its definition, and its arguments back from JSON."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from edge_automata.errors import GrammarError
from edge_automata.specs import JsonSchema, is_pydantic_model
from edge_automata.tools.definitions import Definition
from edge_automata.tools.docstrings import read_docstring

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def definition_of(function: Callable[..., Any]) -> Definition:
    name = getattr(function, "__name__", "")
    if not (inspect.isroutine(function) and name.isidentifier()):
        raise GrammarError(f"{function!r:.80} is not a named function; define one with `def`")
    description, notes = read_docstring(inspect.getdoc(function) or "")
    properties, required = {}, []
    definitions: dict[str, Any] = {}
    for parameter in _parameters(function):
        try:
            schema = _schema(parameter.annotation, definitions)
        except GrammarError as error:
            raise GrammarError(error.reason, f"tool {name}, parameter {parameter.name}") from None
        if parameter.name in notes:
            schema.setdefault("description", notes[parameter.name])
        default = _plain(parameter.default)
        if default is parameter.empty:
            required.append(parameter.name)
        elif isinstance(default, str | int):
            schema["default"] = default
        properties[parameter.name] = schema
    parameters = {"type": "object", "properties": properties, "required": required}
    shared = {"$defs": definitions} if definitions else {}
    return {"name": name, "description": description, "parameters": parameters | shared}


def call(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Calls it with arguments that follow its definition, as the types that it asks for."""
    hints = {parameter.name: parameter.annotation for parameter in _parameters(function)}
    return function(**{name: _typed(value, hints[name]) for name, value in arguments.items()})


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    place = f"tool {function.__name__}"
    try:
        parameters = inspect.signature(function).parameters.values()
        hints = get_type_hints(function, include_extras=True)
    except (NameError, TypeError, ValueError) as error:
        reason = f"its signature cannot be read ({error}); define its types at the top of a module"
        raise GrammarError(reason, place) from error
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise GrammarError(f"a call names each argument, so '{parameter}' cannot be one", place)
        if parameter.name not in hints:
            raise GrammarError(f"the parameter {parameter.name} has no type; annotate it", place)
    return [parameter.replace(annotation=hints[parameter.name]) for parameter in parameters]


def _schema(hint: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    inner = partial(_schema, definitions=definitions)
    if kind is Any:
        return {}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if kind is Annotated:
        schema = inner(arguments[0])
        for note in arguments[1:]:
            if not isinstance(note, str | Mapping):  # it may be a constraint, and would be lost
                raise GrammarError(
                    f"{note!r:.80} cannot be enforced; annotate with a description, or with a dict "
                    'of JSON Schema keywords such as {"minimum": 0}'
                )
            schema |= {"description": note} if isinstance(note, str) else note
        return schema
    if kind is Literal or _is_enum(kind):
        values = [_plain(member) for member in arguments or kind]
        is_text = all(isinstance(value, str) for value in values)
        return {"type": "string", "enum": values} if is_text else {"enum": values}
    if kind in (Union, UnionType):
        return {"anyOf": list(map(inner, arguments))}
    if kind in (list, Sequence):
        return {"type": "array"} | ({"items": inner(arguments[0])} if arguments else {})
    if kind in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return {"type": "object", "additionalProperties": inner(arguments[1] if arguments else Any)}
    if is_pydantic_model(kind):
        return _model_schema(kind, definitions)
    raise GrammarError(
        f"the type {hint!r:.80} has no JSON form; use str, int, float, bool, Literal, Enum, list, "
        "dict, a union or a Pydantic model"
    )


def _model_schema(model: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    """Its definitions move to the root of the parameters, where its references then point."""
    schema: dict[str, Any] = JsonSchema(model).schema
    for name, definition in schema.pop("$defs", {}).items():
        if definitions.setdefault(name, definition) != definition:
            raise GrammarError(f"two different models are named {name}; rename one")
    return schema


def _typed(value: Any, hint: Any) -> Any:
    """Raises ValueError if the value is not of that type, which is how a union picks its member."""
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind is Annotated:
        return _typed(value, arguments[0])
    if kind in (Union, UnionType):
        # A scalar's own type comes first, so that `float | int` leaves an integer as it is.
        *others, last = sorted(arguments, key=lambda member: member is not type(value))
        for member in others:
            with suppress(ValueError):
                return _typed(value, member)
        return _typed(value, last)
    if is_pydantic_model(kind):
        return kind.model_validate_json(json.dumps(value))
    if _is_enum(kind):
        return kind(value)
    if kind is Literal and value in (values := list(map(_plain, arguments))):
        return arguments[values.index(value)]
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


def _is_enum(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Enum)


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, Enum) else value
