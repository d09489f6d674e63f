"""Derives a tool definition from a Python function's signature and docstring."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from importlib.util import find_spec
from itertools import filterfalse
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from edge_automata.errors import GrammarError
from edge_automata.frontends.specs.schemas import is_pydantic_model, to_json_schema

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}

_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters|Returns|Raises):$|:\w[^:\n]*:)", re.M)
_ARGUMENTS = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t].*\n?|\n)*)", re.M)
# An entry goes on over the lines that are indented further than its first.
_GOOGLE = re.compile(r"^([ \t]+)(\w+)(?: \([^\n]*?\))?:(.*(?:\n\1[ \t].*)*)", re.M)
_SPHINX = re.compile(r"^:param (?:[^:\n]+ )?(\w+):(.*(?:\n[ \t].*)*)", re.M)


def describe_function(function: Callable[..., Any]) -> dict[str, Any]:
    """Returns OpenAI's function object for a typed Python function."""
    name = getattr(function, "__name__", "")
    if not (inspect.isroutine(function) and name.isidentifier()):
        raise GrammarError(f"{function!r:.80} is not a named function; define one with `def`")
    description, parameter_docs = _parse_docstring(inspect.getdoc(function) or "")
    properties, required = {}, []
    definitions: dict[str, Any] = {}
    for parameter in read_parameters(function):
        try:
            schema = _hint_to_schema(parameter.annotation, definitions)
        except GrammarError as error:
            raise GrammarError(error.reason, f"tool {name}, parameter {parameter.name}") from None
        if parameter.name in parameter_docs:
            schema.setdefault("description", parameter_docs[parameter.name])
        default = unwrap_enum(parameter.default)
        if default is parameter.empty:
            required.append(parameter.name)
        elif isinstance(default, str | int):
            schema["default"] = default
        properties[parameter.name] = schema
    parameters = {"type": "object", "properties": properties, "required": required}
    shared = {"$defs": definitions} if definitions else {}
    return {"name": name, "description": description, "parameters": parameters | shared}


def read_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Returns a function's parameters with resolved type hints. Rejects untyped and *args."""
    place = f"tool {function.__name__}"
    try:
        parameters = inspect.signature(function).parameters.values()
        hints = get_type_hints(function, include_extras=True)
    except Exception as error:  # an annotation in quotes is evaluated, and may raise anything
        reason = f"its signature cannot be read ({error}); use types that its module defines"
        raise GrammarError(reason, place) from error
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            reason = f"a tool call passes each argument by name, so '{parameter}' cannot be used"
            raise GrammarError(reason, place)
        if _is_field(parameter.default):  # the function would be given the Field itself
            reason = f"the default of {parameter.name} is a Field; write Annotated[T, Field(...)]"
            raise GrammarError(reason, place)
        if parameter.name not in hints:
            raise GrammarError(f"the parameter {parameter.name} has no type; annotate it", place)
    return [parameter.replace(annotation=hints[parameter.name]) for parameter in parameters]


def split_hint(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """Splits a type hint into its origin, such as `list`, and its arguments."""
    return NoneType if hint is None else get_origin(hint) or hint, get_args(hint)


def _hint_to_schema(hint: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    kind, arguments = split_hint(hint)
    if needs_pydantic(hint) and kind is not Annotated:
        return _hoist_definitions(_convert_with_pydantic(hint), definitions)
    inner = partial(_hint_to_schema, definitions=definitions)
    if kind is Any:
        return {}
    if isinstance(kind, type) and kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if kind is Annotated:
        return _annotated_to_schema(arguments[0], arguments[1:], definitions)
    if kind is Literal or is_enum(kind):
        values = [unwrap_enum(member) for member in arguments or kind]
        is_text = all(isinstance(value, str) for value in values)
        return {"type": "string", "enum": values} if is_text else {"enum": values}
    if kind in (Union, UnionType):
        return {"anyOf": list(map(inner, arguments))}
    if kind in (list, Sequence):
        return {"type": "array"} | ({"items": inner(arguments[0])} if arguments else {})
    if kind in (dict, Mapping):
        return {"type": "object", "additionalProperties": inner(arguments[1] if arguments else Any)}
    return _hoist_definitions(to_json_schema(kind), definitions)


def needs_pydantic(hint: Any) -> bool:
    """Returns whether only Pydantic can parse this type from JSON. Nested types are not checked."""
    kind, arguments = split_hint(hint)
    if kind is Annotated:
        return any(_is_for_pydantic(item) and not _is_field(item) for item in arguments[1:])
    if kind in (dict, Mapping):
        return bool(arguments) and arguments[:-1] != (str,)
    is_plain = kind in (Any, Literal, Union, UnionType, list, Sequence, *_SCALARS)
    return not (is_plain or is_enum(kind) or is_pydantic_model(kind))


def takes_pydantic_types(function: Callable[..., Any]) -> bool:
    """Returns whether Pydantic parses any argument of a function, and so may run validators."""
    hints = [parameter.annotation for parameter in read_parameters(function)]
    for hint in hints:
        kind, arguments = split_hint(hint)
        if needs_pydantic(hint) or is_pydantic_model(kind):
            return True
        hints += () if kind is Literal else arguments[:1] if kind is Annotated else arguments
    return False


def _convert_with_pydantic(hint: Any) -> dict[str, Any]:
    if find_spec("pydantic") is None:
        raise GrammarError(
            f"the type {hint!r:.80} has no JSON form without Pydantic; install it, or use str, "
            "int, float, bool, Literal, Enum, list, dict or a union"
        )
    from edge_automata.frontends.pydantic_schema import convert_type

    # Pydantic would drop nested metadata, such as a description of a list's items.
    if _has_own_metadata(hint):
        raise GrammarError(
            "this type needs Pydantic, which would ignore the Annotated metadata inside it; "
            "write that metadata as a Field"
        )
    schema = convert_type(hint)
    # Pydantic passes a bound that does not suit the type on under its own name.
    if stray_bounds := schema.keys() & {"gt", "ge", "lt", "le", "multiple_of"}:
        raise GrammarError(f"{min(stray_bounds)} bounds a number; put the Field on an int or float")
    return schema


def _annotated_to_schema(
    hint: Any, metadata: tuple[Any, ...], definitions: dict[str, Any]
) -> dict[str, Any]:
    if fields := tuple(filter(_is_for_pydantic, metadata)):
        schema = _convert_with_pydantic(Annotated[(hint, *fields)])
    else:
        schema = _hint_to_schema(hint, definitions)
    for item in filterfalse(_is_for_pydantic, metadata):
        if not isinstance(item, str | Mapping):  # it may be a constraint, and would be lost
            raise GrammarError(
                f"{item!r:.80} cannot be enforced; annotate with a description, a Pydantic Field, "
                'or a dict of JSON Schema keywords such as {"minimum": 0}'
            )
        schema |= {"description": item} if isinstance(item, str) else item
    return _hoist_definitions(schema, definitions)


def _hoist_definitions(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Moves a schema's `$defs` into the tool's shared `definitions`, where its `$ref`s point."""
    for name, definition in schema.pop("$defs", {}).items():
        if definitions.setdefault(name, definition) != definition:
            raise GrammarError(f"two different models are named {name}; rename one")
    return schema


def _has_own_metadata(hint: Any) -> bool:
    """Returns whether a hint has `Annotated` metadata, at any depth, that Pydantic ignores."""
    arguments = get_args(hint)
    if get_origin(hint) is Annotated and not all(map(_is_for_pydantic, arguments[1:])):
        return True
    return any(map(_has_own_metadata, arguments))


def _is_for_pydantic(item: object) -> bool:
    """Returns whether Pydantic acts on this metadata, as on a `Field`, validator or constraint."""
    package = type(item).__module__.partition(".")[0]
    return package in ("pydantic", "annotated_types") or hasattr(
        item, "__get_pydantic_core_schema__"
    )


def _is_field(value: object) -> bool:
    """Recognizes Pydantic's `Field` by its class name, so that Pydantic need not be installed."""
    return type(value).__name__ == "FieldInfo"


def is_enum(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Enum)


def unwrap_enum(value: Any) -> Any:
    return value.value if isinstance(value, Enum) else value


def _parse_docstring(text: str) -> tuple[str, dict[str, str]]:
    """Returns the text before the first section, and a one-line description of each parameter.

    Both Google's and Sphinx's styles are understood.
    """
    docs = dict(_SPHINX.findall(text))
    for section in _ARGUMENTS.findall(text):
        docs |= {name: doc for _, name, doc in _GOOGLE.findall(section)}
    summary = _SECTION.split(text, maxsplit=1)[0]
    return " ".join(summary.split()), {name: " ".join(doc.split()) for name, doc in docs.items()}
