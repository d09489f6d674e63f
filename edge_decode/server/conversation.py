"""Messages as clients send them, brought to the form that the library takes and checks."""

from typing import Any

from edge_decode.prompting.messages import Message
from edge_decode.server.fields import Fields

_UNSEEN = (
    *("name", "annotations", "parsed", "cache_control", "provider_specific_fields"),
    *("reasoning", "reasoning_content"),
)
"""What clients add or echo back, and the model is not shown."""


def conversation(fields: Fields) -> list[Message]:
    given = fields.need("messages", list)
    return [_message(Fields(each, f"messages[{index}]")) for index, each in enumerate(given)]


def _message(fields: Fields) -> Message:
    role = fields.need("role", str)
    # Chat templates know the developer by the older name.
    message = {"role": "system" if role == "developer" else role}
    if role == "assistant":
        content = fields.take("content", str, list, default=fields.take("refusal", str, default=""))
        message["tool_calls"] = fields.take("tool_calls", list)
    else:
        content = fields.need("content", str, list)
    if role == "tool":
        message["tool_call_id"] = fields.take("tool_call_id", str)
        message["name"] = fields.take("name", str)
    fields.finish(_UNSEEN, {"tool_calls": []})
    return message | {"content": _text(content, fields.place_of("content"))}


def _text(content: str | list[Any], place: str) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(_part(part, f"{place}[{index}]") for index, part in enumerate(content))


def _part(part: object, place: str) -> str:
    if isinstance(part, str):
        return part
    fields = Fields(part, place)
    kind = fields.need("type", str)
    if kind not in ("text", "refusal"):
        raise fields.wrong("type", f"is {kind!r:.80}, but the model reads only 'text'")
    text: str = fields.need(kind, str)
    return text
