"""Parses `tools` and `tool_choice`, as chat completions and the Responses API write them.

The engine knows only functions. A custom tool, whose input is text, becomes a function with one
string argument, since models fill arguments best. A plain regex becomes that argument's `pattern`.
Under any other grammar the argument is a draft. If the grammar does not accept it, the model writes
the input again, as an answer of its own.
"""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from edge_automata import Lark, Regex, Tools
from edge_automata.runtime import Spec, find_tool_lists
from edge_decode.inputs.describe import describe_grammar
from edge_decode.result import ToolCall
from edge_decode.server.errors import translate_errors
from edge_decode.server.fields import FieldReader
from edge_decode.server.grammars import AnswerFormat

_INPUT = "input"
_SYNTAXES: dict[str, type[Lark | Regex]] = {"lark": Lark, "regex": Regex}
_DIALECT = re.compile(r"\(\?(?!:)|\\(?![dDsSnrt])[A-Za-z]|\{,|\[[\[:]|&&|--|~~")
"""What may mean something else in a `pattern` than in a `Regex`, as flags and `\\w` do."""
_ASK_FOR_INPUT = "Write the input for the tool {name}. {description}"
_IGNORED_IN_TOOL = ("strict", "cache_control", "defer_loading", "allowed_callers")
"""These cannot change a call: a grammar is always enforced, and only the model calls tools."""


def parse_tool_formats(fields: FieldReader, text: AnswerFormat) -> list[AnswerFormat]:
    """Returns one format, or two: the tools, then `text` for when the model calls none."""
    given = enumerate(fields.pop("tools", list, default=[]))
    parsed = [_parse_tool(FieldReader(tool, f"tools[{index}]")) for index, tool in given]
    choice, allowed = _parse_choice(fields, {function["name"] for function, _ in parsed})
    parsed = [it for it in parsed if allowed is None or it[0]["name"] in allowed]
    # A client that names a tool expects one call of it, and instructor fails on a second.
    parallel = fields.pop("parallel_tool_calls", bool, default=choice in ("auto", "required"))
    if not parsed:
        if choice not in ("auto", "none"):
            reason = "asks for a tool call, but the request has no tools. Add tools"
            raise fields.make_error("tool_choice", reason)
        return [text]
    custom = {function["name"]: format for function, format in parsed if format}
    # Two drafts that had to be written again would come out the same.
    grammars = (format.grammar for format in custom.values() if format.grammar)
    parallel = parallel and all(map(_build_pattern, grammars))
    with translate_errors("tools"):
        spec = Tools([function for function, _ in parsed], choice, parallel)
    calls = AnswerFormat(spec, "tools", describe=True, custom_tools=custom)
    if text.grammar is not None and choice in ("auto", "none"):
        text = replace(text, tool_lists=frozenset(find_tool_lists(spec)))
        return [calls, text] if choice == "auto" else [text]
    return [calls]


def write_custom_arguments(text: str) -> str:
    """Returns the arguments of the function that stands for a custom tool with this input."""
    return json.dumps({_INPUT: text}, ensure_ascii=False)


def read_custom_input(call: ToolCall) -> str:
    text: str = json.loads(call.arguments)[_INPUT]
    return text


def _parse_tool(tool: FieldReader) -> tuple[dict[str, Any], AnswerFormat | None]:
    """Returns a function for `Tools` and, if it stands for a custom tool, its input's format."""
    kind = tool.pop("type", str, default="function")
    if kind not in ("function", "custom"):
        reason = f"is {kind!r:.80}, but the server runs no tool itself. Give 'function' or 'custom'"
        raise tool.make_error("type", reason, "unsupported_parameter")
    fields = tool.unwrap(kind)
    function = {"name": fields.pop_required("name", str)}
    format = None
    if kind == "custom":
        description = function["description"] = fields.pop("description", str)
        format = _parse_input_format(fields.pop_object("format"), function["name"], description)
        function["parameters"] = {
            "properties": {_INPUT: _build_input_schema(format.grammar)},
            "required": [_INPUT],
        }
    else:
        function |= fields.pop_rest()
    for each in (tool, fields):
        each.reject_unread(_IGNORED_IN_TOOL)
    return function, format


def _build_input_schema(grammar: Spec | str | None) -> dict[str, str]:
    if pattern := _build_pattern(grammar):
        return {"type": "string", "pattern": pattern}
    if isinstance(grammar, Lark | Regex):
        return {"type": "string", "description": describe_grammar(grammar)}
    return {"type": "string"}


def _build_pattern(grammar: Spec | str | None) -> str | None:
    """Returns the grammar as a schema's `pattern`, if it is a plain regex."""
    if isinstance(grammar, Regex) and not _DIALECT.search(grammar.pattern):
        return f"^(?:{grammar.pattern})$"
    return None


def _parse_input_format(fields: FieldReader, name: str, description: str | None) -> AnswerFormat:
    kind = fields.pop("type", str, default="text")
    if kind not in ("text", "grammar"):
        raise fields.make_error("type", "must be 'text' or 'grammar'")
    format = AnswerFormat()
    if kind == "grammar":
        grammar = fields.unwrap("grammar")
        if (syntax := grammar.pop_required("syntax", str)) not in _SYNTAXES:
            raise grammar.make_error("syntax", "must be 'lark' or 'regex'")
        spec = _SYNTAXES[syntax](grammar.pop_required("definition", str))
        ask = _ASK_FOR_INPUT.format(name=name, description=description or "").rstrip()
        format = AnswerFormat(spec, grammar.get_path("definition"), describe=True, description=ask)
        grammar.reject_unread()
    fields.reject_unread()
    return format


def _parse_choice(fields: FieldReader, names: Collection[str]) -> tuple[Any, set[str] | None]:
    """Returns the `tool_choice` for `Tools`, and the names of `allowed_tools` if it has any."""
    given = fields.pop("tool_choice", str, dict, default="auto")
    if isinstance(given, str):
        return given, None
    choice = FieldReader(given, "tool_choice")
    if given.get("type") != "allowed_tools":
        return {"name": _parse_reference(choice, names)}, None
    allowed = choice.unwrap("allowed_tools")
    if (mode := allowed.pop_required("mode", str)) not in ("auto", "required"):
        raise allowed.make_error("mode", "must be 'auto' or 'required'")
    tools, path = enumerate(allowed.pop_required("tools", list)), allowed.get_path("tools")
    return mode, {_parse_reference(FieldReader(it, f"{path}[{i}]"), names) for i, it in tools}


def _parse_reference(fields: FieldReader, names: Collection[str]) -> str:
    """Returns the name of the tool that a part of `tool_choice` refers to."""
    if (kind := fields.pop("type", str, default="function")) not in ("function", "custom"):
        raise fields.make_error("type", "must be 'function' or 'custom'")
    fields = fields.unwrap(kind)
    name: str = fields.pop_required("name", str)
    if name not in names:
        raise fields.make_error("name", f"is {name!r:.80}, which is not among the request's tools")
    return name
