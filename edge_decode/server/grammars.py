"""The form of the answer, in the words of OpenAI, llama-server or vLLM. None names a file."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from edge_automata import Choice, Gbnf, JsonSchema, Regex, Tools
from edge_automata.specs import Spec
from edge_automata.terms.binder import lists_of_tools
from edge_decode.server.body import parsed
from edge_decode.server.errors import ApiError, blaming
from edge_decode.server.fields import Fields

_ANY_OBJECT = {"type": "object"}
_VLLM_SWITCHES = ("disable_any_whitespace", "disable_additional_properties", "disable_fallback")
"""Each asks for what we do anyway."""


@dataclass(frozen=True)
class Constraint:
    grammar: Spec | str | None = None
    param: str | None = None
    describe: bool = False
    """As in the API that the parameter comes from: OpenAI tells the model, the others do not."""
    purpose: str | None = None
    """The client's own words on the form, for the system prompt."""
    tool_lists: frozenset[str] = frozenset()
    """The lists of the tools that this form stands beside, which it need not have."""


def text_constraint(fields: Fields, stored: Collection[str]) -> Constraint:
    """What the text of the answer is held to. `stored` names the grammars of the bundle."""
    given = [
        *_response_format(fields.within("response_format")),
        *_structured_outputs(fields.within("structured_outputs")),
        *_vllm_forms(fields, "guided_"),  # its older spelling
        *_optional(fields, "json_schema", JsonSchema, dict, bool),
        *_optional(fields, "grammar", lambda source: Gbnf(source) if source else None, str),
        *_named(fields, stored),
    ]
    if len(given) > 1:
        first, second = given[0].param, given[1].param
        raise ApiError(f"{first} and {second} each give the answer a form. Leave one out", second)
    return given[0] if given else Constraint()


def chat_constraints(fields: Fields, stored: Collection[str]) -> tuple[Constraint, ...]:
    """One, or tools and then the form for an answer that turns out to call none of them."""
    text = text_constraint(fields, stored)
    tools = fields.take("tools", list)
    choice = fields.take("tool_choice", str, dict, default="auto")
    # A client that names a tool expects one call of it, and instructor fails on a second.
    parallel = fields.take("parallel_tool_calls", bool, default=choice in ("auto", "required"))
    if not tools:
        if choice not in ("auto", "none"):
            raise fields.wrong("tool_choice", "asks for a call, but there are no tools. Give some")
        return (text,)
    with blaming("tools"):
        spec = Tools(tools, choice, parallel)
    calls = Constraint(spec, "tools", describe=True)
    if text.grammar is not None and choice in ("auto", "none"):
        text = replace(text, tool_lists=frozenset(lists_of_tools(spec)))
        return (calls, text) if choice == "auto" else (text,)
    return (calls,)


def _response_format(fields: Fields) -> list[Constraint]:
    kind = fields.take("type", str, default="text")
    found = []
    if kind == "json_schema":
        inner = fields.within("json_schema")
        beside = fields.take("schema", dict)  # llama-server's addition, as below
        spec = JsonSchema(inner.need("schema", dict, bool) if beside is None else beside)
        purpose = inner.take("description", str)
        inner.finish(("name", "strict"))
        found = [Constraint(spec, "response_format", describe=True, purpose=purpose)]
    elif kind == "json_object":
        schema = fields.take("schema", dict, default=_ANY_OBJECT)
        found = [Constraint(JsonSchema(schema), "response_format")]
    elif kind != "text":
        raise fields.wrong("type", "must be 'text', 'json_object' or 'json_schema'")
    fields.finish(("strict",))
    return found


def _structured_outputs(fields: Fields) -> list[Constraint]:
    found = _vllm_forms(fields, "")
    if fields.take("json_object", bool):
        found.append(Constraint(JsonSchema(_ANY_OBJECT), fields.place_of("json_object")))
    fields.finish(_VLLM_SWITCHES)
    return found


def _vllm_forms(fields: Fields, prefix: str) -> list[Constraint]:
    def schema(given: Any) -> JsonSchema:
        place = fields.place_of(f"{prefix}json")
        return JsonSchema(parsed(given.encode(), place) if isinstance(given, str) else given)

    return [
        *_optional(fields, f"{prefix}json", schema, dict, str),
        *_optional(fields, f"{prefix}regex", Regex, str),
        *_optional(fields, f"{prefix}choice", Choice, list),
        *_optional(fields, f"{prefix}grammar", Gbnf, str),
    ]


def _named(fields: Fields, stored: Collection[str]) -> list[Constraint]:
    name = fields.take("grammar_name", str)
    if name is not None and name not in stored:
        reason = f"must name a grammar of the bundle, which has: {', '.join(stored) or 'none'}"
        raise fields.wrong("grammar_name", reason)
    return [] if name is None else [Constraint(name, "grammar_name", describe=True)]


def _optional(
    fields: Fields, name: str, make: Callable[[Any], Spec | None], *kinds: type
) -> list[Constraint]:
    given, param = fields.take(name, *kinds), fields.place_of(name)
    with blaming(param):
        spec = None if given is None else make(given)
    return [] if spec is None else [Constraint(spec, param)]
