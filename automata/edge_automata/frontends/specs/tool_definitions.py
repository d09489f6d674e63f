"""Validates tools and `tool_choice`, and normalizes them to OpenAI's format.

They may also come in the formats of Anthropic and of MCP.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

from edge_automata.errors import GrammarError
from edge_automata.frontends.specs.functions import describe_function
from edge_automata.frontends.specs.schemas import (
    drop_unset_keywords,
    is_pydantic_model,
    unwrap_schema,
)

ToolDefinition = dict[str, Any]
"""OpenAI's function object: `name`, an optional `description`, and `parameters` as a schema."""

ToolChoice = str | Mapping[str, Any]

MAX_TOOLS = 1_024
TOOL_NAME = re.compile(r"[\w.:/-]{1,128}")
"""None of these characters needs an escape in JSON."""

_MODES = ("auto", "required", "none")
_ANTHROPIC_MODES = {"auto": "auto", "any": "required", "none": "none"}
_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema")
_KEYS = (
    *("name", "description", "strict", "type", *_SCHEMA_KEYS),
    # MCP and Anthropic have these too. None of them says what a valid call is.
    *(
        "title",
        "annotations",
        "icons",
        "execution",
        "outputSchema",
        "output_schema",
        "_meta",
        "meta",
    ),
    *(
        "cache_control",
        "input_examples",
        "defer_loading",
        "allowed_callers",
        "eager_input_streaming",
    ),
)
_REQUEST_KEYS = {"tool_choice", "parallel_tool_calls"}
_NON_PROPERTY_KEYWORDS = {"type", "title", "description", "$schema"}


def unwrap_tools(value: Any) -> Any:
    """Returns the list in an MCP `tools/list` reply or its result. Other values stay as given."""
    reply = _to_plain(value)
    if isinstance(reply, Mapping):
        result = reply.get("result", reply)
        if isinstance(result, Mapping) and "tools" in result and _REQUEST_KEYS.isdisjoint(result):
            return result["tools"]
    return reply


def _to_plain(value: Any) -> Any:
    """Converts an object of MCP's Python library, which is a Pydantic instance, to a dict."""
    is_instance = is_pydantic_model(type(value))
    return value.model_dump(by_alias=True, exclude_none=True) if is_instance else value


def check_tools(tools: object) -> tuple[ToolDefinition, ...]:
    """Returns validated copies, so that later changes to the caller's dicts have no effect."""
    if not isinstance(tools, Iterable) or isinstance(tools, str | bytes | Mapping):
        raise GrammarError(f"tools are a list of dicts or functions, not {type(tools).__name__}")
    given = list(tools)
    if not 1 <= len(given) <= MAX_TOOLS:
        raise GrammarError(f"there are {len(given):,} tools; give from 1 to {MAX_TOOLS:,}")
    by_name: dict[str, ToolDefinition] = {}
    for index, tool in enumerate(given):
        definition = _check_tool(_to_plain(tool), place := f"tools[{index}]")
        if by_name.setdefault(definition["name"], definition) is not definition:
            raise GrammarError(
                f"an earlier tool is named {definition['name']!r}; rename one", place
            )
    return tuple(by_name.values())


def check_tool_choice(choice: object, tools: tuple[ToolDefinition, ...]) -> ToolChoice:
    """Returns "auto", "required", "none", or OpenAI's object that names one tool.

    The object form is needed because a tool may itself be called "auto".
    """
    if isinstance(choice, str) and choice in _MODES:
        return choice
    for kind, mode in _ANTHROPIC_MODES.items():
        if choice == {"type": kind}:
            return mode
    name = choice
    if isinstance(choice, Mapping) and choice.get("type", "function") in ("function", "tool"):
        function = choice.get("function", choice)
        name = function.get("name") if isinstance(function, Mapping) else None
    names = [tool["name"] for tool in tools]
    if name not in names:
        raise GrammarError(
            f"tool_choice is {choice!r:.200}; use {', '.join(map(repr, _MODES))} or the name of a "
            f"tool ({', '.join(names):.400})"
        )
    return {"type": "function", "function": {"name": name}}


def select_tools(
    tools: tuple[ToolDefinition, ...], choice: ToolChoice
) -> tuple[ToolDefinition, ...]:
    """Returns the tools that the model may call. `choice` comes from `check_tool_choice`."""
    if isinstance(choice, str):
        return () if choice == "none" else tools
    return tuple(tool for tool in tools if tool["name"] == choice["function"]["name"])


def _check_tool(tool: Any, place: str) -> ToolDefinition:
    if callable(tool):
        tool = describe_function(tool)
    function = tool.get("function", tool) if isinstance(tool, Mapping) else tool
    if not isinstance(function, Mapping):
        raise GrammarError(f"a tool is a dict or a function, not {type(function).__name__}", place)
    kind = tool.get("type", "function")
    if kind != "function" and not (kind in ("custom", None) and "input_schema" in tool):
        raise GrammarError(f"its type is {kind!r:.80}; only 'function' can be enforced", place)
    # A misspelt "parameters" must not pass for a tool that takes none.
    unknown = [key for key in function if key not in _KEYS]
    if function is not tool:
        unknown += [key for key in tool if key not in ("type", "function")]
    if unknown:
        reason = f"the key {unknown[0]!r:.80} is unknown here; a function has a name, a description"
        raise GrammarError(f"{reason} and parameters", place)
    name, description = function.get("name"), function.get("description")
    if description is None:
        description = function.get("title")
    if not (isinstance(name, str) and TOOL_NAME.fullmatch(name)):
        reason = f"its name is {name!r:.80}; use 1 to 128 letters, digits and any of _ - . : /"
        raise GrammarError(reason, place)
    if not isinstance(description, str | None):
        raise GrammarError("its description must be a string", place)
    described = {"description": description} if description else {}
    keys = [key for key in _SCHEMA_KEYS if function.get(key) is not None]
    if len(keys) > 1:
        raise GrammarError(f"it has both {keys[0]} and {keys[1]}; remove one", place)
    parameters = _check_parameters(function[keys[0]] if keys else {}, place)
    return {"name": name, **described, "parameters": parameters}


def _check_parameters(parameters: object, place: str) -> Any:
    if isinstance(inner := unwrap_schema(parameters), Mapping):
        try:
            parameters = drop_unset_keywords(json.loads(json.dumps({"type": "object", **inner})))
        except (TypeError, ValueError, RecursionError) as error:
            raise GrammarError(f"its parameters are not plain JSON data: {error}", place) from None
    if not _is_object_schema(parameters):
        raise GrammarError(
            'its parameters must be a JSON Schema of "type": "object", with each argument under '
            '"properties"',
            place,
        )
    empty: ToolDefinition = (
        {"properties": {}} if parameters.keys() <= _NON_PROPERTY_KEYWORDS else {}
    )
    return {"type": "object", **parameters, **empty}


def _is_object_schema(value: object) -> TypeGuard[Mapping[str, Any]]:
    return isinstance(value, Mapping) and value.get("type", "object") == "object"
