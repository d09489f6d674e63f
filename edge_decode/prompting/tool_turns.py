"""The calls and results of a conversation, in a form that the model's chat template can write."""

import json
from collections.abc import Iterator
from itertools import groupby

from edge_automata.tools.formats import CallFormat
from edge_decode.prompting.describe import TOOL_RESULT
from edge_decode.prompting.messages import Message


def as_plain_turns(messages: list[Message], form: CallFormat) -> Iterator[Message]:
    """Calls become the assistant's text, and their results one message of the user."""
    for are_results, run in groupby(messages, key=lambda message: "tool_call_id" in message):
        if are_results:
            yield {"role": "user", "content": "\n".join(map(TOOL_RESULT.format_map, run))}
        else:
            yield from (_calls_as_text(m, form) if "tool_calls" in m else m for m in run)


def one_call_a_turn(messages: list[Message]) -> Iterator[Message]:
    """Each call gets a message of its own, and its result follows it."""
    results = {m["tool_call_id"]: m for m in messages if "tool_call_id" in m}
    for message in messages:
        for call in message.get("tool_calls", ()):
            yield message | {"tool_calls": [call]}
            if call["id"] in results:
                yield results[call["id"]]
        if "tool_calls" not in message and "tool_call_id" not in message:
            yield message


def _calls_as_text(message: Message, form: CallFormat) -> Message:
    functions = (call["function"] for call in message["tool_calls"])
    calls = form.write(
        (f["name"], json.dumps(f["arguments"], ensure_ascii=False)) for f in functions
    )
    return {"role": "assistant", "content": "\n".join(filter(None, (message["content"], calls)))}
