"""All the words that we write into a prompt: for `describe=True`, a retry and the agent."""

import json
import re
from typing import Any

from edge_automata.specs import Choice, Gbnf, JsonSchema, Regex, Spec, Template, Tools, Xml
from edge_automata.template.syntax import FreeText, Integer, Slot, Thinking, outline_of
from edge_automata.tools.definitions import Definition, chosen_tools
from edge_automata.tools.formats import END_THINK, FORMATS, THINK

TOOL_RESULT = "Result of {name}: {content}"
"""For a model whose chat template has no place for a tool's result."""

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
_NAME_KEY = re.compile(r'name": \{', re.IGNORECASE)
"""An argument such as `name` or `city_name`, into which a small model would copy "NAME"."""


def description(spec: Spec, tools_are_listed: bool = False) -> str:
    """`tools_are_listed` says that the chat template presents the tools, in the model's words."""
    return writable(_wording(spec, tools_are_listed))


def agent_frame(turn: Template, system: str | None) -> str:
    rules = "Solve the task step by step. Each action is answered with an observation."
    return "\n\n".join(filter(None, (system, rules, description(turn))))


def failure(error: Exception) -> str:
    return f"the call failed with {type(error).__name__}: {error}"


def writable(text: str) -> str:
    """An annotation may hold a lone surrogate, which a prompt may not."""
    return text.encode(errors="backslashreplace").decode()


def worded(schema: Any) -> Any:
    """The schema with our own keywords put into words, since no model has seen them."""
    if isinstance(schema, list):
        return list(map(worded, schema))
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
            plain[key] = worded(value)
    if notes:
        plain["description"] = "; ".join(map(str, filter(None, [plain.get("description"), *notes])))
    return plain


def _wording(spec: Spec, tools_are_listed: bool) -> str:
    match spec:
        case JsonSchema(schema):
            return f"Answer in JSON that follows this schema:\n{_json(schema)}"
        case Choice(options):
            return "\n".join(("Answer with exactly one of these:", *options))
        case Regex(pattern):
            return f"Answer with text that matches this regex:\n{pattern}"
        case Gbnf(source):
            return f"Answer with text that follows this grammar:\n{source}"
        case Xml(schema, root):
            ask = f"Answer in XML with the element <{root}>" if root else "Answer in XML"
            return f"{ask} that follows this schema:\n{schema}"
        case Tools():
            return "" if tools_are_listed else _tools(spec)
        case Template():
            return _template(spec, tools_are_listed)


def _tools(spec: Tools) -> str:
    tools = chosen_tools(spec.tools, spec.tool_choice)
    if not tools:
        return ""
    listing = "\n".join(map(_tool, tools))
    example = FORMATS[spec.format].write([("NAME", "{...}")])
    # Among several tools the placeholder stays, since it helps the model to choose one.
    if len(tools) == 1 and _NAME_KEY.search(_json(tools[0]["parameters"])):
        example = example.replace('"NAME"', "...")
    lead = "To call a tool, answer" if spec.tool_choice == "auto" else "Answer with a call:"
    return f"You have these tools:\n{listing}\n{lead} {example}"


def _tool(tool: Definition) -> str:
    """A line for each argument, in far fewer tokens than its schema and with no worse answers."""
    parameters = worded(tool["parameters"])
    lines = [f"{tool['name']}: {tool.get('description', '')}".rstrip(": ")]
    if not parameters.keys() <= _LISTED_KEYWORDS:
        return f"{lines[0]}\n  arguments: {_json(parameters)}"
    for name, schema in parameters.get("properties", {}).items():
        rest = dict(schema) if isinstance(schema, dict) else {}
        note = f": {rest.pop('description')}" if "description" in rest else ""
        lines.append(f"  {name} ({_type(rest)}){note}")
    return "\n".join(lines)


def _type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return " or ".join(map(_json, schema["enum"]))
    is_plain = isinstance(schema.get("type"), str) and schema.keys() <= {"type", "title", "default"}
    return schema["type"] if is_plain else _json(schema)


def _template(spec: Template, tools_are_listed: bool) -> str:
    """In prose: shown the template itself, a small model copies its placeholders."""
    slots = outline_of(spec).slots
    tools = [_tools(slot.kind) for slot in slots if isinstance(slot.kind, Tools)]
    *others, last = (f"the {slot.name.replace('_', ' ')}{_hint(slot)}" for slot in slots)
    wanted = f"Give {', '.join(others)} and {last}." if others else f"Give {last}."
    return "\n".join(filter(None, [wanted] if tools_are_listed else [*tools, wanted]))


def _hint(slot: Slot) -> str:
    match slot.kind:
        case Thinking():
            return f" (between {THINK} and {END_THINK})"
        case FreeText(is_line=False) if slot.stop.strip():
            return f" (followed by {_json(slot.stop.strip())})"
        case Integer() | JsonSchema({"type": "number"}):
            return " (a number)"
        case JsonSchema({"type": "boolean"}):
            return " (true or false)"
        case JsonSchema(schema):
            return f" (JSON that follows the schema {_json(schema)})"
        case Choice(options):
            return f" ({' or '.join(options)})"
        case Regex(pattern):
            return f" (matching the regex {pattern})"
    return ""


def _json(schema: Any) -> str:
    return json.dumps(worded(schema), ensure_ascii=False)
