"""OpenAI's Responses API: parses a request to /v1/responses, and builds its response or events.

It is a chat completion in another shape. The server stores nothing, so each request has all of
its conversation.
"""

import json
from collections.abc import Sequence
from itertools import count
from secrets import token_hex
from time import time

from edge_automata import Vocabulary
from edge_decode.result import Delta, Result, ToolCall
from edge_decode.server.errors import ApiError
from edge_decode.server.fields import FieldReader
from edge_decode.server.grammars import parse_text_format
from edge_decode.server.limits import MAX_TOP_LOGPROBS
from edge_decode.server.messages import STATELESS, parse_input
from edge_decode.server.model import ServedModel
from edge_decode.server.requests import CompletionRequest, parse_conversation_fields
from edge_decode.server.responses import Json, ResponseBuilder
from edge_decode.server.tools import read_custom_input

_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
}
"""The parameters that a response repeats, with their defaults."""
_LOGPROBS = "message.output_text.logprobs"
"""The one value of `include` that adds anything here. The rest are about tools that OpenAI runs."""


def parse_responses_request(fields: FieldReader, model: ServedModel) -> CompletionRequest:
    """Parses the body of /v1/responses."""
    for name in ("previous_response_id", "conversation", "prompt", "background"):
        if fields.pop(name, str, dict, bool):
            raise fields.make_error(name, STATELESS, "unsupported_parameter")
    echoed = {name: _peek_echoed(fields, name) for name in _ECHOED}
    fields.pop("metadata", dict)
    fields.pop("max_tool_calls", int)  # it counts only the tools that OpenAI runs
    fields.pop("truncation", str)  # a prompt that does not fit is an error all the same
    fields.pop_int("n", 1, 1)
    text = fields.pop_object("text")
    format = parse_text_format(fields, model.grammar_names, text.pop_object("format"))
    text.reject_unread(("verbosity",))
    top_logprobs = fields.pop_int("top_logprobs", 0, MAX_TOP_LOGPROBS)
    wants_logprobs = _LOGPROBS in fields.pop("include", list, default=[]) or top_logprobs
    return parse_conversation_fields(
        fields,
        model,
        format,
        prompts=[parse_input(fields)],
        prompt_param="input",
        top_logprobs=(top_logprobs or 0) if wants_logprobs else None,
        echoed=echoed,
    )


def _peek_echoed(fields: FieldReader, name: str) -> object:
    """A number such as 1e999 is read as infinity, which no response could repeat."""
    value = fields.peek(name, _ECHOED[name])
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise fields.make_error(name, "has a number too large for a float. Lower it") from None
    return value


class ResponsesApiBuilder(ResponseBuilder):
    """Builds a response of /v1/responses. Its output is a message, calls, or one and then those."""

    def __init__(self, request: CompletionRequest, model: str, vocabulary: Vocabulary) -> None:
        super().__init__(request, model, vocabulary)
        self._output: list[Json] = []  # the finished items
        self._response: Json = {
            "id": f"resp_{token_hex(12)}",
            "object": "response",
            "created_at": int(time()),
            "model": model,
            "status": "in_progress",
            "output": [],
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "store": False,
            "temperature": request.sampling.temperature,
            "top_p": request.sampling.top_p,
            **request.echoed,
        }
        self._numbers = count()
        self._message_id = f"msg_{token_hex(12)}"
        self._texts: list[str] = []  # one for each event of text so far
        self._logprobs: list[Json] = []

    def build_body(self, deltas: Sequence[tuple[int, Delta]]) -> Json:
        for choice, delta in deltas:
            self.build_events(choice, delta)
        return self._response

    def build_first_events(self) -> list[Json]:
        return [self._build_event(it, response=self._response) for it in ("created", "in_progress")]

    def build_events(self, choice: int, delta: Delta) -> list[Json]:
        result = delta.result
        self._logprobs += (logprobs := list(map(self._build_logprob, delta.logprobs)))
        is_empty = result and result.finish_reason == "stop" and not (self._texts or delta.calls)
        events = self._add_text(delta.content, logprobs) if delta.content or is_empty else []
        if result is None:
            return events
        status = "incomplete" if result.finish_reason == "length" else "completed"
        if result.refusal:
            events += self._refuse(result.refusal)
        elif self._texts:
            events += self._finish_text(status)
        for call in delta.calls:
            events += self._add_call(call, status)
        return [*events, self._finish_response(result, status)]

    def build_error_event(self, error: ApiError) -> Json:
        """It has the error both ways, since OpenAI's SDK raises only for the usual body."""
        fields = {"code": error.code, "message": error.message, "param": error.param}
        return {"type": "error", "sequence_number": next(self._numbers), **fields, **error.body}

    def _add_text(self, text: str, logprobs: list[Json]) -> list[Json]:
        events = []
        if not self._texts:
            empty = _build_text_part("", [])
            events += [
                self._open_message(),
                self._build_part_event("content_part.added", part=empty),
            ]
        self._texts.append(text)
        return [*events, self._build_part_event("output_text.delta", delta=text, logprobs=logprobs)]

    def _finish_text(self, status: str) -> list[Json]:
        text = "".join(self._texts)
        part = _build_text_part(text, self._logprobs)
        return [
            self._build_part_event("output_text.done", text=text, logprobs=self._logprobs),
            self._build_part_event("content_part.done", part=part),
            self._finish_item(self._build_message(status, [part])),
        ]

    def _refuse(self, refusal: str) -> list[Json]:
        """Text that was streamed is never marked as done, and the finished message lacks it."""
        index, part = int(bool(self._texts)), {"type": "refusal", "refusal": refusal}
        return [
            *([] if self._texts else [self._open_message()]),
            self._build_part_event("content_part.added", index, part=part | {"refusal": ""}),
            self._build_part_event("refusal.delta", index, delta=refusal),
            self._build_part_event("refusal.done", index, refusal=refusal),
            self._build_part_event("content_part.done", index, part=part),
            self._finish_item(self._build_message("completed", [part])),
        ]

    def _add_call(self, call: ToolCall, status: str) -> list[Json]:
        if call.name in self._request.custom_tools:
            prefix, kind, key, text = "ctc", "custom_tool_call", "input", read_custom_input(call)
        else:
            prefix, kind, key, text = "fc", "function_call", "arguments", call.arguments
        ids = {"id": f"{prefix}_{token_hex(12)}", "call_id": f"call_{token_hex(12)}"}
        item = {"type": kind, **ids, "name": call.name}
        place = {"item_id": item["id"], "output_index": len(self._output)}
        return [
            self._open_item(item | {key: "", "status": "in_progress"}),
            self._build_event(f"{kind}_{key}.delta", **place, delta=text),
            self._build_event(f"{kind}_{key}.done", **place, name=call.name, **{key: text}),
            self._finish_item(item | {key: text, "status": status}),
        ]

    def _finish_response(self, result: Result, status: str) -> Json:
        self._stats.append(stats := result.stats)
        usage = {
            "input_tokens": stats.prompt_tokens,
            "input_tokens_details": {"cached_tokens": stats.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": stats.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": stats.prompt_tokens + stats.output_tokens,
        }
        self._response = self._response | {"status": status, "output": self._output, "usage": usage}
        if status == "incomplete":
            self._response["incomplete_details"] = {"reason": "max_output_tokens"}
        if result.dropped:
            self._response["dropped"] = result.dropped
        return self._build_event(status, response=self._response)

    def _open_message(self) -> Json:
        return self._open_item(self._build_message("in_progress", []))

    def _build_message(self, status: str, content: list[Json]) -> Json:
        message = {"type": "message", "id": self._message_id, "role": "assistant"}
        return message | {"status": status, "content": content}

    def _open_item(self, item: Json) -> Json:
        return self._build_event("output_item.added", output_index=len(self._output), item=item)

    def _finish_item(self, item: Json) -> Json:
        self._output.append(item)
        return self._build_event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _build_part_event(self, kind: str, index: int = 0, **fields: object) -> Json:
        place = {"item_id": self._message_id, "output_index": 0, "content_index": index}
        return self._build_event(kind, **place, **fields)

    def _build_event(self, kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}


def _build_text_part(text: str, logprobs: list[Json]) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}
