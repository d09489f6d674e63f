"""Parses a conversation: a chat's `messages`, or the `input` items of the Responses API.

Either becomes messages with plain text as their content. The engine checks the rest.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from edge_decode.inputs.messages import Message
from edge_decode.server.fields import FieldReader
from edge_decode.server.tools import write_custom_arguments

STATELESS = "needs stored state, and this server keeps none. Send the whole conversation as input"

_IGNORED_IN_MESSAGE = ("name", "annotations", "parsed", "cache_control", "provider_specific_fields")
"""Fields that clients add to a message or echo back. The model does not see them."""
_IGNORED_IN_ITEM = ("id", "status", "phase", "name", "caller", "parsed_arguments", "provider_data")
_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
"""Where each type of content part has its text."""


def parse_messages(fields: FieldReader) -> list[Message]:
    return [
        _parse_message(FieldReader(message, f"messages[{index}]"))
        for index, message in enumerate(fields.pop_required("messages", list))
    ]


def parse_input(fields: FieldReader) -> list[Message]:
    """Parses `instructions` and `input`."""
    instructions = fields.pop("instructions", str)
    given = fields.pop_required("input", str, list)
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    parsed = (_parse_item(FieldReader(item, f"input[{i}]")) for i, item in enumerate(items))
    system = [{"role": "system", "content": instructions}] if instructions else []
    return _join_turns([*system, *filter(None, parsed)])


def _parse_message(fields: FieldReader) -> Message:
    message = {"role": _parse_role(fields)}
    if message["role"] == "assistant":
        content = fields.pop("content", str, list, default=fields.pop("refusal", str, default=""))
        reasoning = fields.pop("reasoning", str)
        message["reasoning_content"] = fields.pop("reasoning_content", str, default=reasoning)
        calls = enumerate(fields.pop("tool_calls", list, default=[]))
        path = fields.get_path("tool_calls")
        message["tool_calls"] = [_parse_call(call, f"{path}[{i}]") for i, call in calls]
    elif message["role"] == "tool":
        content = fields.pop("content", str, list, default="")  # Go leaves out an empty result
        message["tool_call_id"] = fields.pop("tool_call_id", str)
        message["name"] = fields.pop("name", str)
    else:
        content = fields.pop_required("content", str, list)
    fields.reject_unread(_IGNORED_IN_MESSAGE, {"tool_calls": [], "tool_call_id": ""})
    return message | {"content": _join_parts(content, fields.get_path("content"))}


def _parse_call(call: Any, path: str) -> Any:
    """Makes a custom tool's call a function's. Any other is left to the engine."""
    if not (isinstance(call, dict) and call.get("type") == "custom"):
        return call
    return {
        "id": call.get("id"),
        **_parse_custom_call(FieldReader(call, path).pop_object("custom")),
    }


def _parse_custom_call(fields: FieldReader) -> Message:
    name, text = fields.pop_required("name", str), fields.pop_required("input", str)
    return {"name": name, "arguments": write_custom_arguments(text)}


def _parse_item(fields: FieldReader) -> Message | None:
    """Returns None for earlier reasoning, which the model is not shown."""
    message: Message
    match kind := fields.pop("type", str, default="message"):
        case "message":
            role, content = _parse_role(fields), fields.pop_required("content", str, list)
            message = {"role": role, "content": _join_parts(content, fields.get_path("content"))}
        case "function_call" | "custom_tool_call":
            call = (
                {key: fields.pop_required(key, str) for key in ("name", "arguments")}
                if kind == "function_call"
                else _parse_custom_call(fields)
            )
            call["id"] = fields.pop_required("call_id", str)
            message = {"role": "assistant", "content": "", "tool_calls": [call]}
        case "function_call_output" | "custom_tool_call_output":
            output = _join_parts(
                fields.pop_required("output", str, list), fields.get_path("output")
            )
            message = {
                "role": "tool",
                "content": output,
                "tool_call_id": fields.pop("call_id", str),
            }
        case "reasoning":
            return None
        case "item_reference":
            raise fields.make_error("type", f"{kind!r} {STATELESS}", "unsupported_parameter")
        case _:
            reason = f"is {kind!r:.80}. Give messages, and the calls and outputs of your own tools"
            raise fields.make_error("type", reason, "unsupported_parameter")
    fields.reject_unread(_IGNORED_IN_ITEM, {"async": False, "async_": False})
    return message


def _join_turns(messages: Iterable[Message]) -> list[Message]:
    """Joins the items of one turn of the assistant or the system, as chat templates expect."""
    turns: list[Message] = []
    for role, group in groupby(messages, key=lambda message: message["role"]):
        run = list(group)
        if role in ("assistant", "system"):
            content = "\n\n".join(filter(None, (message["content"] for message in run)))
            calls = [call for message in run for call in message.get("tool_calls", ())]
            run = [{"role": role, "content": content, "tool_calls": calls or None}]
        turns += run
    return turns


def _parse_role(fields: FieldReader) -> Any:
    """Chat templates know OpenAI's "developer" role by its older name."""
    role = fields.pop_required("role", str)
    return "system" if role == "developer" else role


def _join_parts(content: str | list[Any], path: str) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(_parse_part(part, f"{path}[{i}]") for i, part in enumerate(content))


def _parse_part(part: object, path: str) -> str:
    """Returns the text of one part of a message's content."""
    if isinstance(part, str):
        return part
    fields = FieldReader(part, path)
    kind = fields.pop_required("type", str)
    if kind not in _TEXT_KEYS:
        raise fields.make_error("type", f"is {kind!r:.80}, but the model reads only text")
    text: str = fields.pop_required(_TEXT_KEYS[kind], str)
    return text
