"""A typed Python function as the definition of a tool."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from importlib.util import find_spec
from itertools import filterfalse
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
    for parameter in parameters_of(function):
        try:
            schema = _schema(parameter.annotation, definitions)
        except GrammarError as error:
            raise GrammarError(error.reason, f"tool {name}, parameter {parameter.name}") from None
        if parameter.name in notes:
            schema.setdefault("description", notes[parameter.name])
        default = plain(parameter.default)
        if default is parameter.empty:
            required.append(parameter.name)
        elif isinstance(default, str | int):
            schema["default"] = default
        properties[parameter.name] = schema
    parameters = {"type": "object", "properties": properties, "required": required}
    shared = {"$defs": definitions} if definitions else {}
    return {"name": name, "description": description, "parameters": parameters | shared}


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    place = f"tool {function.__name__}"
    try:
        parameters = inspect.signature(function).parameters.values()
        hints = get_type_hints(function, include_extras=True)
    except Exception as error:  # an annotation in quotes is evaluated, and may raise anything
        reason = f"its signature cannot be read ({error}); use types that its module defines"
        raise GrammarError(reason, place) from error
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise GrammarError(f"a call names each argument, so '{parameter}' cannot be one", place)
        if _is_field(parameter.default):  # the function would be given the Field itself
            reason = f"the default of {parameter.name} is a Field; write Annotated[T, Field(...)]"
            raise GrammarError(reason, place)
        if parameter.name not in hints:
            raise GrammarError(f"the parameter {parameter.name} has no type; annotate it", place)
    return [parameter.replace(annotation=hints[parameter.name]) for parameter in parameters]


def split_hint(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """A type's kind, such as `list`, and its arguments."""
    return NoneType if hint is None else get_origin(hint) or hint, get_args(hint)


def _schema(hint: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    kind, arguments = split_hint(hint)
    if needs_pydantic(hint) and kind is not Annotated:
        return _hoisted(_pydantic_schema(hint), definitions)
    inner = partial(_schema, definitions=definitions)
    if kind is Any:
        return {}
    if isinstance(kind, type) and kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if kind is Annotated:
        return _annotated_schema(arguments[0], arguments[1:], definitions)
    if kind is Literal or is_enum(kind):
        values = [plain(member) for member in arguments or kind]
        is_text = all(isinstance(value, str) for value in values)
        return {"type": "string", "enum": values} if is_text else {"enum": values}
    if kind in (Union, UnionType):
        return {"anyOf": list(map(inner, arguments))}
    if kind in (list, Sequence):
        return {"type": "array"} | ({"items": inner(arguments[0])} if arguments else {})
    if kind in (dict, Mapping):
        return {"type": "object", "additionalProperties": inner(arguments[1] if arguments else Any)}
    return _hoisted(JsonSchema(kind).schema, definitions)


def needs_pydantic(hint: Any) -> bool:
    """Whether only Pydantic can read a value of this type from JSON. It does not look within."""
    kind, arguments = split_hint(hint)
    if kind is Annotated:
        return any(_is_for_pydantic(note) and not _is_field(note) for note in arguments[1:])
    if kind in (dict, Mapping):
        return bool(arguments) and arguments[:-1] != (str,)
    is_plain = kind in (Any, Literal, Union, UnionType, list, Sequence, *_SCALARS)
    return not (is_plain or is_enum(kind) or is_pydantic_model(kind))


def takes_pydantic_types(function: Callable[..., Any]) -> bool:
    """Whether Pydantic reads any of its arguments, and so may run validators on them."""
    hints = [parameter.annotation for parameter in parameters_of(function)]
    for hint in hints:
        kind, arguments = split_hint(hint)
        if needs_pydantic(hint) or is_pydantic_model(kind):
            return True
        hints += () if kind is Literal else arguments[:1] if kind is Annotated else arguments
    return False


def _pydantic_schema(hint: Any) -> dict[str, Any]:
    if find_spec("pydantic") is None:
        raise GrammarError(
            f"the type {hint!r:.80} has no JSON form without Pydantic; install it, or use str, "
            "int, float, bool, Literal, Enum, list, dict or a union"
        )
    from edge_automata.pydantic_schema import schema_of_type

    # Pydantic would drop the notes within, such as those of a list's items.
    if _has_notes(hint):
        raise GrammarError(
            "Pydantic reads this type, and not the notes within; write each as a Field"
        )
    schema = schema_of_type(hint)
    # Pydantic passes a bound that does not suit the type on under its own name.
    if misfits := schema.keys() & {"gt", "ge", "lt", "le", "multiple_of"}:
        raise GrammarError(f"{min(misfits)} bounds a number; put the Field on an int or float")
    return schema


def _annotated_schema(
    hint: Any, notes: tuple[Any, ...], definitions: dict[str, Any]
) -> dict[str, Any]:
    if fields := tuple(filter(_is_for_pydantic, notes)):
        schema = _pydantic_schema(Annotated[(hint, *fields)])
    else:
        schema = _schema(hint, definitions)
    for note in filterfalse(_is_for_pydantic, notes):
        if not isinstance(note, str | Mapping):  # it may be a constraint, and would be lost
            raise GrammarError(
                f"{note!r:.80} cannot be enforced; annotate with a description, a Pydantic Field, "
                'or a dict of JSON Schema keywords such as {"minimum": 0}'
            )
        schema |= {"description": note} if isinstance(note, str) else note
    return _hoisted(schema, definitions)


def _hoisted(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Its definitions move to the root of the parameters, where its references then point."""
    for name, definition in schema.pop("$defs", {}).items():
        if definitions.setdefault(name, definition) != definition:
            raise GrammarError(f"two different models are named {name}; rename one")
    return schema


def _has_notes(hint: Any) -> bool:
    arguments = get_args(hint)
    if get_origin(hint) is Annotated and not all(map(_is_for_pydantic, arguments[1:])):
        return True
    return any(map(_has_notes, arguments))


def _is_for_pydantic(note: object) -> bool:
    """Whether Pydantic acts on a note, as on a `Field`, a validator or a constraint."""
    package = type(note).__module__.partition(".")[0]
    return package in ("pydantic", "annotated_types") or hasattr(
        note, "__get_pydantic_core_schema__"
    )


def _is_field(value: object) -> bool:
    """Whether Pydantic's `Field` made it. Told by name, so that Pydantic need not be installed."""
    return type(value).__name__ == "FieldInfo"


def is_enum(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Enum)


def plain(value: Any) -> Any:
    return value.value if isinstance(value, Enum) else value
