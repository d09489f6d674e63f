"""Checks a prompt, or a conversation in OpenAI's shape, and normalises it.

Afterwards each call has an id of our own, which suits every chat template, and its arguments as
a dict. Each result has the id and name of its call, and the results follow the order of the calls.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from edge_automata.runtime import ROLES, TOOL_NAME, short_repr
from edge_decode.errors import RequestError

Message = dict[str, Any]

MAX_CALLS = 256
"""The most tool calls in one message."""

_EXTRA_KEYS = {"assistant": ("tool_calls", "reasoning_content"), "tool": ("tool_call_id", "name")}


def check_messages(prompt: object) -> list[Message]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": check_text(prompt, "the prompt")}]
    if not isinstance(prompt, Sequence) or isinstance(prompt, bytes | bytearray):
        raise RequestError(
            f"the prompt must be a string or a list of messages, not {type(prompt).__name__}"
        )
    if not prompt:
        raise RequestError("the list of messages is empty. Give at least one")
    calls = _CallTracker()
    messages = [
        _check_message(message, f"messages[{i}]", calls) for i, message in enumerate(prompt)
    ]
    # Most templates write no ids, so only its position says which call a result answers.
    runs = groupby(messages, key=lambda message: "tool_call_id" in message)
    return [m for _, run in runs for m in sorted(run, key=lambda m: m.get("tool_call_id", ""))]


def check_text(text: object, place: str) -> str:
    if not isinstance(text, str):
        raise RequestError(f"{place} must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise RequestError(
            f"{place} is not valid Unicode: character {error.start + 1} is a lone surrogate, "
            "as left by bytes that are not UTF-8. Convert the text to UTF-8"
        ) from None
    return text


class _CallTracker:
    """Numbers the calls of a conversation, and pairs each result with one of the latest."""

    def __init__(self) -> None:
        self._count = 0
        self._waiting: list[tuple[object, Message]] = []  # the user's id, and the call

    def add_calls(self, calls: object, place: str) -> list[Message]:
        if not isinstance(calls, list | tuple) or len(calls) > MAX_CALLS:
            raise RequestError(f"the tool_calls of {place} must be a list of {MAX_CALLS} at most")
        self._waiting = []
        for index, call in enumerate(calls):
            function = _check_call(call, f"{place}.tool_calls[{index}]")
            self._count += 1
            ours = {"id": f"c{self._count:08}", "type": "function", "function": function}
            self._waiting.append((call.get("id"), ours))
        return [call for _, call in self._waiting]

    def match_result(self, result: Mapping[str, Any], place: str) -> Message:
        """Returns the id and name of a result's call. If it names none, that is the next call."""
        wanted, name = result.get("tool_call_id"), result.get("name")
        for index, (given, call) in enumerate(self._waiting):
            called = call["function"]["name"]
            if wanted == given if wanted and given else name in (None, called):
                del self._waiting[index]
                return {"tool_call_id": call["id"], "name": called}
        if wanted or name:
            raise RequestError(
                f"{place} is the result of {wanted or name!r:.80}, but no such call awaits one. "
                "Put the assistant's message with that call before it"
            )
        return {}


def _check_message(message: object, place: str, calls: _CallTracker) -> Message:
    if not isinstance(message, Mapping) or "role" not in message:
        raise _make_keys_error(message, place)
    # Templates write a role as it is, some as part of a control token, so it cannot be free text.
    if (role := message["role"]) not in ROLES:
        raise RequestError(
            f"{place} has the role {short_repr(role)}. Use one of {', '.join(ROLES)}"
        )
    role = "system" if role == "developer" else role  # most templates would drop the newer name
    known = ("role", "content", *_EXTRA_KEYS.get(role, ()))
    has_calls = message.get("tool_calls") not in (None, [], ())
    is_known = all(key in known or value is None for key, value in message.items())
    if not is_known or not (has_calls or "content" in message):
        raise _make_keys_error(message, place)
    content = "" if has_calls and message.get("content") is None else message["content"]
    checked = {"role": role, "content": check_text(content, f"the content of {place}")}
    if (reasoning := message.get("reasoning_content")) is not None:
        checked["reasoning_content"] = check_text(reasoning, f"the reasoning_content of {place}")
    if has_calls:
        return {**checked, "tool_calls": calls.add_calls(message["tool_calls"], place)}
    return checked | calls.match_result(message, place) if role == "tool" else checked


def _make_keys_error(message: object, place: str) -> RequestError:
    found = list(message) if isinstance(message, Mapping) else type(message).__name__
    return RequestError(
        f"{place} must be a dict with the keys 'role' and 'content' alone, not {found}. Only an "
        "assistant's message adds 'tool_calls' and 'reasoning_content', and a tool's "
        "'tool_call_id' and 'name'"
    )


def _check_call(call: object, place: str) -> Message:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    name = function.get("name") if isinstance(function, Mapping) else None
    if not (function and isinstance(name, str) and TOOL_NAME.fullmatch(name)):
        raise RequestError(f"{place} names no tool. Give its 'name' and its 'arguments'")
    given = function.get("arguments", {})
    try:
        arguments = _parse_arguments(given) if isinstance(given, str | None) else given
        text = json.dumps(arguments, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"the arguments of {place} are not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise RequestError(f"the arguments of {place} must be a JSON object, or the text of one")
    return {"name": name, "arguments": json.loads(check_text(text, f"the arguments of {place}"))}


def _parse_arguments(text: str | None) -> Message:
    """Keeps what a model once wrote wrongly as a string, so that the conversation can go on."""
    with suppress(ValueError):
        value = json.loads(text) if text and text.strip() else None
        if isinstance(value, dict | None):
            return value or {}
    return {"invalid_json": text}
