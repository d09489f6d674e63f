"""Parses the parameters that constrain an answer: those of OpenAI and of other servers.

A grammar is given inline or by its name in the bundle. No parameter can name a file or a URL.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from edge_automata import Choice, Gbnf, JsonSchema, Lark, Regex
from edge_automata.runtime import Spec, drop_unset_keywords
from edge_decode.server.errors import ApiError, translate_errors
from edge_decode.server.fields import FieldReader, parse_json

_ANY_OBJECT = {"type": "object"}
_VLLM_SWITCHES = ("disable_any_whitespace", "disable_additional_properties", "disable_fallback")
"""These are ignored, since each asks for what the engine does anyway."""
_GBNF_RULE = re.compile(r"^[ \t\ufeff]*[\w-]+\s*::=", re.MULTILINE)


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
    custom_tools: Mapping[str, "AnswerFormat"] = field(default_factory=dict)
    """The format of the input of each tool that is a custom tool, by its name."""


def parse_text_format(
    fields: FieldReader, grammar_names: Collection[str], openai_format: FieldReader
) -> AnswerFormat:
    """Returns the format of an answer that is no tool call.

    `grammar_names` are the bundle's. `openai_format` is `response_format` or `text.format`.
    """
    formats = [
        *_parse_openai_format(openai_format),
        *_parse_structured_outputs(fields.pop_object("structured_outputs")),
        *_parse_vllm_formats(fields, "guided_"),  # vLLM's older names
        *_parse_spec(fields, "json_schema", _make_schema, dict, bool),
        *_parse_spec(
            fields, "grammar", lambda source: _make_grammar(source) if source else None, str
        ),
        *_parse_grammar_name(fields, grammar_names),
    ]
    if len(formats) > 1:
        first, second = formats[0].param, formats[1].param
        raise ApiError(f"{first} and {second} both constrain the answer. Leave one out", second)
    return formats[0] if formats else AnswerFormat()


def _make_schema(schema: Any) -> JsonSchema:
    return JsonSchema(drop_unset_keywords(schema))


def _make_grammar(source: str) -> Gbnf | Lark:
    """One field takes both, as in vLLM. A rule's name is followed by `::=`, or in Lark by `:`."""
    return Lark(source) if ":" in source and not _GBNF_RULE.search(source) else Gbnf(source)


def _parse_openai_format(fields: FieldReader) -> list[AnswerFormat]:
    """llama-server and the Responses API have the `schema` next to the `type`."""
    kind, param = fields.pop("type", str, default="text"), fields.path
    formats = []
    with translate_errors(param):
        if kind == "json_schema":
            beside = fields.pop("schema", dict, bool)
            inner = fields.unwrap("json_schema")
            schema = inner.pop_required("schema", dict, bool) if beside is None else beside
            description = inner.pop("description", str)
            inner.reject_unread(("name", "strict"))
            formats = [AnswerFormat(_make_schema(schema), param, True, description)]
        elif kind == "json_object":
            schema = fields.pop("schema", dict, default=_ANY_OBJECT)
            formats = [AnswerFormat(_make_schema(schema), param)]
        elif kind == "lark_grammar":  # of the servers that are built on llguidance
            formats = [AnswerFormat(Lark(fields.pop_required(kind, str)), param)]
        elif kind != "text":
            reason = "must be 'text', 'json_object', 'json_schema' or 'lark_grammar'"
            raise fields.make_error("type", reason)
    fields.reject_unread(("name", "strict"))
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
        return _make_schema(parse_json(value.encode(), param) if isinstance(value, str) else value)

    return [
        *_parse_spec(fields, f"{prefix}json", make_schema, dict, str),
        *_parse_spec(fields, f"{prefix}regex", Regex, str),
        *_parse_spec(fields, f"{prefix}choice", Choice, list),
        *_parse_spec(fields, f"{prefix}grammar", _make_grammar, str),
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
