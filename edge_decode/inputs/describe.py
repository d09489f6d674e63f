"""All the text that the engine adds to prompts: a grammar's description, retries and the agent."""

import json
from collections.abc import Iterable
from typing import Any

from edge_automata import Choice, Gbnf, JsonSchema, Lark, Regex, Template, Tools, Xml
from edge_automata.runtime import (
    CALL_FORMATS,
    END_THINK,
    JSON,
    THINK,
    IntegerSlot,
    Spec,
    TemplateSlot,
    TextSlot,
    ThinkingSlot,
    ToolDefinition,
    parse_template,
    select_tools,
)
from edge_decode.examples.example import Example
from edge_decode.parsers.writer import order_arguments, write_answer

TOOL_RESULT = "Result of {name}: {content}"
"""A tool's result as a user message, for a chat template that has no role for it."""

RETRY = "That answer is wrong: {}\nAnswer again."

TURN = "Thought: {thought:line(200)}\nAction: {action}"
OBSERVATION = "Observation: {}"
CUT = " [the rest is cut]"
FINISH: dict[str, Any] = {
    "name": "finish",
    "description": "Give the final answer, once you know it.",
    "parameters": {"properties": {"answer": {"type": "string"}}, "required": ["answer"]},
}

_LISTED_KEYWORDS = {"type", "properties", "required", "additionalProperties", "title", "$schema"}
"""Parameters with any other keyword, such as `$defs`, are shown as their schema."""
_SUMMED_UP = ("$comment", "pattern", "anyOf")
"""The keywords that a `$comment` of the form "format: ..." stands in for in the prompt."""


def describe_grammar(spec: Spec, tools_are_listed: bool = False) -> str:
    """Returns the system prompt that tells the model a grammar.

    `tools_are_listed` says that the chat template lists the tools itself.
    """
    return escape_surrogates(_describe_spec(spec, tools_are_listed))


def describe_agent(turn: Template, system: str | None) -> str:
    rules = "Solve the task step by step. Each action is answered with an observation."
    return "\n\n".join(filter(None, (system, rules, describe_grammar(turn))))


def write_example_turns(spec: Spec, examples: Iterable[Example]) -> list[dict[str, Any]]:
    """Returns each example as a user's message and the assistant's answer."""
    turns: list[dict[str, Any]] = []
    for example in examples:
        answer: dict[str, Any] = {"content": write_answer(spec, example.value)}
        if isinstance(spec, Tools) and CALL_FORMATS[spec.format].call_marker:
            # Its markers are control tokens, which a message's content never has.
            answer = {"tool_calls": [order_arguments(spec, it) for it in example.value["calls"]]}
        turns += [{"role": "user", "content": example.prompt}, {"role": "assistant", **answer}]
    return turns


def describe_failure(error: Exception) -> str:
    return f"the call failed with {type(error).__name__}: {error}"


def escape_surrogates(text: str) -> str:
    """An annotation may hold a lone surrogate, which a prompt may not."""
    return text.encode(errors="backslashreplace").decode()


def simplify_schema(schema: Any) -> Any:
    """Returns the schema as the model is shown it, with our `x-edge-` keywords put into words."""
    if isinstance(schema, list):
        return list(map(simplify_schema, schema))
    if not isinstance(schema, dict):
        return schema
    comment = schema.get("$comment")
    if isinstance(comment, str) and comment.startswith("format: "):  # sums up a long pattern
        kept = {key: it for key, it in schema.items() if key not in _SUMMED_UP}
        schema = kept | {"format": comment.removeprefix("format: ")}
    plain, notes = {}, []
    for key, value in schema.items():
        if key == "x-edge-list" and isinstance(value, str):
            notes.append(f"one of the {value}")
        elif key == "x-edge-extract" and value is True:
            notes.append("copied word for word from the message")
        else:
            plain[key] = simplify_schema(value)
    if notes:
        plain["description"] = "; ".join(map(str, filter(None, [plain.get("description"), *notes])))
    return plain


def _describe_spec(spec: Spec, tools_are_listed: bool) -> str:
    match spec:
        case JsonSchema(schema):
            return f"Answer in JSON that follows this schema:\n{_format_json(schema)}"
        case Choice(options):
            return "\n".join(("Answer with exactly one of these:", *options))
        case Regex(pattern):
            return f"Answer with text that matches this regex:\n{pattern}"
        case Gbnf(source) | Lark(source):
            return f"Answer with text that follows this grammar:\n{source}"
        case Xml(schema, root):
            ask = f"Answer in XML with the element <{root}>" if root else "Answer in XML"
            return f"{ask} that follows this schema:\n{schema}"
        case Tools():
            return (
                CALL_FORMATS[spec.format].instruction if tools_are_listed else _describe_tools(spec)
            )
        case Template():
            return _describe_template(spec, tools_are_listed)


def _describe_tools(spec: Tools) -> str:
    tools = select_tools(spec.tools, spec.tool_choice)
    if not tools:
        return ""
    listing = "\n".join(map(_describe_tool, tools))
    # No word stands in for the tool's name, since a small model would copy it into an argument.
    form = CALL_FORMATS[spec.format]
    arguments = "{...}" if form.syntax is JSON else form.syntax.write_object({"...": "..."})
    example = form.write([("...", arguments)]).replace('"..."', "...")
    lead = "To call a tool, answer" if spec.tool_choice == "auto" else "Answer with a call:"
    return f"You have these tools:\n{listing}\n{lead} {example}"


def _describe_tool(tool: ToolDefinition) -> str:
    """Writes a line for each argument. That takes far fewer tokens than the schema does."""
    parameters = simplify_schema(tool["parameters"])
    lines = [f"{tool['name']}: {tool.get('description', '')}".rstrip(": ")]
    if not parameters.keys() <= _LISTED_KEYWORDS:
        return f"{lines[0]}\n  arguments: {_format_json(parameters)}"
    for name, schema in parameters.get("properties", {}).items():
        rest = dict(schema) if isinstance(schema, dict) else {}
        note = f": {rest.pop('description')}" if "description" in rest else ""
        lines.append(f"  {name} ({_describe_type(rest)}){note}")
    return "\n".join(lines)


def _describe_type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return " or ".join(map(_format_json, schema["enum"]))
    is_plain = isinstance(schema.get("type"), str) and schema.keys() <= {"type", "title", "default"}
    return schema["type"] if is_plain else _format_json(schema)


def _describe_template(spec: Template, tools_are_listed: bool) -> str:
    """Uses prose, since a small model that is shown the template copies its placeholders."""
    slots = parse_template(spec).slots
    tools = [_describe_tools(slot.kind) for slot in slots if isinstance(slot.kind, Tools)]
    *others, last = (f"the {slot.name.replace('_', ' ')}{_describe_slot(slot)}" for slot in slots)
    wanted = f"Give {', '.join(others)} and {last}." if others else f"Give {last}."
    return "\n".join(filter(None, [wanted] if tools_are_listed else [*tools, wanted]))


def _describe_slot(slot: TemplateSlot) -> str:
    match slot.kind:
        case ThinkingSlot():
            return f" (between {THINK} and {END_THINK})"
        case TextSlot(is_line=False) if slot.stop.strip():
            return f" (followed by {_format_json(slot.stop.strip())})"
        case IntegerSlot() | JsonSchema({"type": "number"}):
            return " (a number)"
        case JsonSchema({"type": "boolean"}):
            return " (true or false)"
        case JsonSchema(schema):
            return f" (JSON that follows the schema {_format_json(schema)})"
        case Choice(options):
            return f" ({' or '.join(options)})"
        case Regex(pattern):
            return f" (matching the regex {pattern})"
    return ""


def _format_json(schema: Any) -> str:
    return json.dumps(simplify_schema(schema), ensure_ascii=False)
