"""Parses the parameters that constrain an answer: OpenAI's, llama-server's and vLLM's.

A grammar is given inline or by its name in the bundle. No parameter can name a file or a URL.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from edge_automata import Choice, Gbnf, JsonSchema, Regex, Tools
from edge_automata.runtime import Spec, find_tool_lists
from edge_decode.server.errors import ApiError, translate_errors
from edge_decode.server.fields import FieldReader, parse_json

_ANY_OBJECT = {"type": "object"}
_VLLM_SWITCHES = ("disable_any_whitespace", "disable_additional_properties", "disable_fallback")
"""These are ignored, since each asks for what the engine does anyway."""


@dataclass(frozen=True)
class AnswerFormat:
    """The grammar that a client asked for. Without one, the answer is free text."""

    grammar: Spec | str | None = None
    param: str | None = None
    """The request parameter that gave the grammar, which errors name."""
    describe: bool = False
    """Whether the prompt describes the grammar. OpenAI does that, llama-server and vLLM do not."""
    description: str | None = None
    """The client's own description of the format, which goes into the system prompt."""
    tool_lists: frozenset[str] = frozenset()
    """The list slots of tools in the same request. This grammar need not have those slots."""


def parse_text_format(fields: FieldReader, grammar_names: Collection[str]) -> AnswerFormat:
    """Returns the format of an answer that is no tool call. `grammar_names` are the bundle's."""
    formats = [
        *_parse_response_format(fields.pop_object("response_format")),
        *_parse_structured_outputs(fields.pop_object("structured_outputs")),
        *_parse_vllm_formats(fields, "guided_"),  # vLLM's older names
        *_parse_spec(fields, "json_schema", JsonSchema, dict, bool),
        *_parse_spec(fields, "grammar", lambda source: Gbnf(source) if source else None, str),
        *_parse_grammar_name(fields, grammar_names),
    ]
    if len(formats) > 1:
        first, second = formats[0].param, formats[1].param
        raise ApiError(f"{first} and {second} both constrain the answer. Leave one out", second)
    return formats[0] if formats else AnswerFormat()


def parse_chat_formats(fields: FieldReader, grammar_names: Collection[str]) -> list[AnswerFormat]:
    """Returns one format, or two: the tools, then a fallback for when the model calls none."""
    text = parse_text_format(fields, grammar_names)
    tools = fields.pop("tools", list)
    choice = fields.pop("tool_choice", str, dict, default="auto")
    # A client that names a tool expects one call of it, and instructor fails on a second.
    parallel = fields.pop("parallel_tool_calls", bool, default=choice in ("auto", "required"))
    if not tools:
        if choice not in ("auto", "none"):
            reason = "asks for a tool call, but the request has no tools. Add tools"
            raise fields.make_error("tool_choice", reason)
        return [text]
    with translate_errors("tools"):
        spec = Tools(tools, choice, parallel)
    calls = AnswerFormat(spec, "tools", describe=True)
    if text.grammar is not None and choice in ("auto", "none"):
        text = replace(text, tool_lists=frozenset(find_tool_lists(spec)))
        return [calls, text] if choice == "auto" else [text]
    return [calls]


def _parse_response_format(fields: FieldReader) -> list[AnswerFormat]:
    """Parses OpenAI's `response_format`. llama-server also allows a `schema` next to its `type`."""
    kind = fields.pop("type", str, default="text")
    formats = []
    if kind == "json_schema":
        inner = fields.pop_object("json_schema")
        schema = fields.pop("schema", dict)
        spec = JsonSchema(inner.pop_required("schema", dict, bool) if schema is None else schema)
        description = inner.pop("description", str)
        inner.reject_unread(("name", "strict"))
        formats = [AnswerFormat(spec, "response_format", describe=True, description=description)]
    elif kind == "json_object":
        schema = fields.pop("schema", dict, default=_ANY_OBJECT)
        formats = [AnswerFormat(JsonSchema(schema), "response_format")]
    elif kind != "text":
        raise fields.make_error("type", "must be 'text', 'json_object' or 'json_schema'")
    fields.reject_unread(("strict",))
    return formats


def _parse_structured_outputs(fields: FieldReader) -> list[AnswerFormat]:
    formats = _parse_vllm_formats(fields, "")
    if fields.pop("json_object", bool):
        formats.append(AnswerFormat(JsonSchema(_ANY_OBJECT), fields.get_path("json_object")))
    fields.reject_unread(_VLLM_SWITCHES)
    return formats


def _parse_vllm_formats(fields: FieldReader, prefix: str) -> list[AnswerFormat]:
    def make_schema(value: Any) -> JsonSchema:
        param = fields.get_path(f"{prefix}json")
        return JsonSchema(parse_json(value.encode(), param) if isinstance(value, str) else value)

    return [
        *_parse_spec(fields, f"{prefix}json", make_schema, dict, str),
        *_parse_spec(fields, f"{prefix}regex", Regex, str),
        *_parse_spec(fields, f"{prefix}choice", Choice, list),
        *_parse_spec(fields, f"{prefix}grammar", Gbnf, str),
    ]


def _parse_grammar_name(fields: FieldReader, names: Collection[str]) -> list[AnswerFormat]:
    name = fields.pop("grammar_name", str)
    if name is not None and name not in names:
        reason = f"must name a grammar of the bundle, which has: {', '.join(names) or 'none'}"
        raise fields.make_error("grammar_name", reason)
    return [] if name is None else [AnswerFormat(name, "grammar_name", describe=True)]


def _parse_spec(
    fields: FieldReader, name: str, make_spec: Callable[[Any], Spec | None], *types: type
) -> list[AnswerFormat]:
    """Returns the format that the field `name` gives, or an empty list if it gives none."""
    value, param = fields.pop(name, *types), fields.get_path(name)
    with translate_errors(param):
        spec = None if value is None else make_spec(value)
    return [] if spec is None else [AnswerFormat(spec, param)]
