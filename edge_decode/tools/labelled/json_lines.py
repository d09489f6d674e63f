"""Reads examples from JSON: {"prompt", "value"} objects, or OpenAI's {"messages"} objects.

They may stand one to a line, be indented over several lines, or be the items of one array.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from edge_automata import JsonSchema, Tools
from edge_automata.runtime import CALL_FORMATS, Spec, short_repr
from edge_decode.examples.example import Example
from edge_decode.parsers import ParseError, make_parser
from edge_decode.tools.labelled.faults import LineFault

_RECORD_START = re.compile(r"[^\s,]")
_NEXT_OBJECT = re.compile(r"\n(?=\{)|\Z")
_CALL_STARTS = tuple({start for each in CALL_FORMATS.values() for start in each.call_starts})
_MAX_SYNTAX_ERRORS = 100
"""Python counts lines from the start of the text for each one, which is slow in a large file."""


def read_json(text: str, spec: Spec) -> Iterator[Example | LineFault]:
    for line, record in _split_records(text):
        try:
            yield record if isinstance(record, LineFault) else _read_record(record, line, spec)
        except ValueError as error:
            yield LineFault(line, str(error))


def parse_json(text: str, what: str) -> Any:
    """Parses the JSON in a message or a cell. Raises ValueError, which calls it `what`."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{what} is not valid JSON: {_explain(error)}") from None


def _make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {short_repr(key)} occurs twice")
    return members


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value; for a missing one write null")


_DECODER = json.JSONDecoder(object_pairs_hook=_make_object, parse_constant=_refuse_constant)


def _explain(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        found = error.doc[error.pos : error.pos + 20].partition("\n")[0]
        return f"{error.msg.removesuffix(' at')} at {repr(found) if found else 'its end'}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _split_records(text: str) -> Iterator[tuple[int, Any]]:
    """Yields each JSON value, or a LineFault, with the line that it starts on."""
    text = text.rstrip()
    is_array = text.lstrip().startswith("[") and text.endswith("]")
    if is_array:
        text = text.replace("[", " ", 1)[:-1]
    line, start, end, failures = 1, 0, 0, 0
    while failures < _MAX_SYNTAX_ERRORS and (found := _RECORD_START.search(text, end)):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            record, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            record = LineFault(line, f"is not valid JSON: {_explain(error)}")
            end, failures = next(_NEXT_OBJECT.finditer(text, start)).end(), failures + 1
        yield line, record


def _read_record(record: Any, line: int, spec: Spec) -> Example:
    if isinstance(record, dict):
        record = {key.strip().lower(): value for key, value in record.items()} | record
    match record:
        case {"prompt": str(prompt), "value": value}:
            return Example(prompt, value, line)
        case {"prompt": prompt, "value": _}:
            raise ValueError(f"the prompt is {short_repr(prompt)}. Give a string")
        case {"messages": list(messages)}:
            return Example(*_read_conversation(messages, spec), line)
    found = (
        f"has the keys {short_repr(list(record))}" if isinstance(record, dict) else "is no object"
    )
    raise ValueError(f'{found}. Write {{"prompt": ..., "value": ...}} or {{"messages": [...]}}')


def _read_conversation(messages: list[Any], spec: Spec) -> tuple[str, Any]:
    """Returns the last user message, and the value of the assistant's reply to it."""
    roles = [message.get("role") if isinstance(message, dict) else None for message in messages]
    asked = max((at for at, role in enumerate(roles) if role == "user"), default=len(roles))
    if "assistant" not in roles[asked:]:
        raise ValueError('the messages need a "user" message, and an "assistant" reply to the last')
    reply = messages[roles.index("assistant", asked)]
    return _read_content(messages[asked]), _read_reply(reply, spec)


def _read_content(message: dict[str, Any]) -> str:
    match message.get("content"):
        case None:
            return ""
        case str(text):
            return text
        case list(parts) if all(isinstance(it, dict) and "text" in it for it in parts):
            return "\n".join(str(part["text"]) for part in parts)
    raise ValueError(f"the content of the {message['role']}'s message is not text. Give a string")


def _read_reply(reply: dict[str, Any], spec: Spec) -> Any:
    if reply.get("refusal"):
        return None
    if calls := reply.get("tool_calls") or reply.get("function_call"):
        if not isinstance(spec, Tools):
            raise ValueError("the assistant calls a tool, but the grammar has no tools")
        return {"calls": list(map(_read_call, calls if isinstance(calls, list) else [calls]))}
    text = _read_content(reply)
    if isinstance(spec, Tools):
        if text.lstrip().startswith(_CALL_STARTS):
            raise ValueError('the assistant writes a call as text. Move it to "tool_calls"')
        return None
    if isinstance(spec, JsonSchema):
        return parse_json(text, "the assistant's content")
    try:
        return make_parser(spec, gives_instances=False).parse(text)
    except (ValueError, ParseError):
        raise ValueError("the assistant's content does not match the grammar") from None


def _read_call(call: Any) -> Any:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict):
        return call
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        arguments = parse_json(arguments, "the text of the call's arguments")
    return {"name": function.get("name"), "arguments": arguments}
