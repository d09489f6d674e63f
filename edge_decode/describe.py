"""All the words that we write into a prompt: what `describe=True` says, and the agent's frame."""

import json
from typing import Any

from edge_automata.specs import Choice, Gbnf, JsonSchema, Regex, Spec, Template, Tools, Xml
from edge_automata.template.syntax import FreeText, Integer, Slot, Thinking, outline_of
from edge_automata.tools.definitions import chosen_tools
from edge_automata.tools.formats import END_THINK, FORMATS, THINK

TOOL_RESULT = "Result of {name}: {content}"
"""For a model whose chat template has no place for a tool's result."""

TURN = "Thought: {thought:line(200)}\nAction: {action}"
OBSERVATION = "Observation: {}"
CUT = " [the rest is cut]"
FINISH: dict[str, Any] = {
    "name": "finish",
    "description": "Give the final answer, once you know it.",
    "parameters": {"properties": {"answer": {"type": "string"}}, "required": ["answer"]},
}


def descriptions(spec: Spec, tools_are_listed: bool = False) -> tuple[str, str]:
    """In full, and in brief for when the context has no room for that.

    `tools_are_listed` says that the chat template presents the tools, in the model's own words.
    """
    full, brief = _wording(spec, tools_are_listed)
    return writable(full), brief


def agent_frame(turn: Template, system: str | None) -> str:
    rules = "Solve the task step by step. Each action is answered with an observation."
    return "\n\n".join(filter(None, (system, rules, descriptions(turn)[0])))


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


def _wording(spec: Spec, tools_are_listed: bool) -> tuple[str, str]:
    match spec:
        case JsonSchema(schema):
            return f"Answer in JSON that follows this schema:\n{_json(schema)}", "Answer in JSON."
        case Choice(options):
            text = "\n".join(options)
            return f"Answer with exactly one of these:\n{text}", "Answer with the name alone."
        case Regex(pattern):
            return f"Answer with text that matches this regex:\n{pattern}", ""
        case Gbnf(source):
            return f"Answer with text that follows this grammar:\n{source}", ""
        case Xml(schema, root):
            ask = f"Answer in XML with the element <{root}>" if root else "Answer in XML"
            return f"{ask} that follows this schema:\n{schema}", f"{ask}."
        case Tools():
            return "" if tools_are_listed else _tools(spec), ""
        case Template():
            return _template(spec, tools_are_listed), ""


def _tools(spec: Tools) -> str:
    tools = chosen_tools(spec.tools, spec.tool_choice)
    if not tools:
        return ""
    listing = "\n".join(map(_json, tools))
    example = FORMATS[spec.format].write([("NAME", "{...}")])
    lead = "To call a tool, answer" if spec.tool_choice == "auto" else "Answer with a call:"
    return f"You have these tools:\n{listing}\n{lead} {example}"


def _template(spec: Template, tools_are_listed: bool) -> str:
    outline = outline_of(spec)
    shape = outline.opening + "".join(_placeholder(slot) + slot.after for slot in outline.slots)
    notes = []
    for slot in outline.slots:
        match slot.kind:
            case JsonSchema({"type": "number" | "boolean"} as schema) if len(schema) == 1:
                continue
            case JsonSchema(schema):
                notes.append(f"<{slot.name}> is JSON that follows this schema:\n{_json(schema)}")
            case Tools() as tools if not tools_are_listed:
                notes.append(_tools(tools))
    return "\n".join([*filter(None, notes), f"Answer in this form:\n{shape}"])


def _placeholder(slot: Slot) -> str:
    match slot.kind:
        case Thinking():
            return f"{THINK}your reasoning{END_THINK}"
        case Integer() | JsonSchema({"type": "number"}):
            return f"<{slot.name}, a number>"
        case JsonSchema({"type": "boolean"}):
            return f"<{slot.name}, true or false>"
        case Choice(options):
            return f"<{' or '.join(options)}>"
        case Regex(pattern):
            return f"<{slot.name}, matching {pattern}>"
        case FreeText() | JsonSchema() | Tools():
            return f"<{slot.name}>"


def _json(schema: Any) -> str:
    return json.dumps(worded(schema), ensure_ascii=False)
