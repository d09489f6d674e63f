"""Turns the engine's deltas into OpenAI's responses: one JSON body, or server-sent events."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from secrets import token_hex
from time import time
from typing import Any

from edge_automata import Vocabulary
from edge_decode.result import Delta, Stats, TokenLogprob, ToolCall
from edge_decode.server.errors import ApiError
from edge_decode.server.requests import CompletionRequest
from edge_decode.server.tools import read_custom_input

Json = dict[str, Any]


class ResponseBuilder(ABC):
    """Builds the JSON for one request. It keeps counts, so give it each delta once, in order."""

    def __init__(self, request: CompletionRequest, model: str, vocabulary: Vocabulary) -> None:
        self._request = request
        self._token_bytes = vocabulary.token_bytes
        self._stats: list[Stats] = []  # one for each finished choice

    @abstractmethod
    def build_body(self, deltas: Sequence[tuple[int, Delta]]) -> Json:
        """Returns a response that is not streamed, from the one delta of each choice."""

    def build_first_events(self) -> list[Json]:
        return []

    @abstractmethod
    def build_events(self, choice: int, delta: Delta) -> list[Json]:
        """Returns the events of a streamed response that carry one delta."""

    def build_last_events(self) -> list[Json]:
        return []

    def build_error_event(self, error: ApiError) -> Json:
        return error.body

    @property
    def usage(self) -> Json:
        """The token counts so far. A prompt counts once, however many choices it has."""
        firsts = self._stats[:: self._request.n]
        prompt = sum(stats.prompt_tokens for stats in firsts)
        completion = sum(stats.output_tokens for stats in self._stats)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(each.cached_tokens for each in firsts)},
        }

    def _build_logprob(self, score: TokenLogprob) -> Json:
        top = [self._build_token(token, logprob) for token, logprob in score.top]
        return self._build_token(score.token, score.logprob) | {"top_logprobs": top}

    def _build_token(self, token: int, logprob: float) -> Json:
        data = list(self._get_bytes(token))
        return {"token": self._get_text(token), "bytes": data, "logprob": logprob}

    def _get_bytes(self, token: int) -> bytes:
        # A model may have more logits than its tokenizer has tokens.
        return self._token_bytes[token] if token < len(self._token_bytes) else b""

    def _get_text(self, token: int) -> str:
        return self._get_bytes(token).decode(errors="backslashreplace")


class _CompletionBuilder(ResponseBuilder):
    """Builds a response that has `choices`, and is streamed as chunks of the same shape."""

    _ID_PREFIX: str
    _OBJECT: str
    _CHUNK_OBJECT: str

    def __init__(self, request: CompletionRequest, model: str, vocabulary: Vocabulary) -> None:
        super().__init__(request, model, vocabulary)
        self._header = {
            "id": f"{self._ID_PREFIX}-{token_hex(12)}",
            "object": self._CHUNK_OBJECT if request.stream else self._OBJECT,
            "created": int(time()),
            "model": model,
        }

    def build_body(self, deltas: Sequence[tuple[int, Delta]]) -> Json:
        choices = [self._build_choice(choice, delta) for choice, delta in deltas]
        return self._header | {"choices": choices, "usage": self.usage}

    def build_events(self, choice: int, delta: Delta) -> list[Json]:
        parts = self._split(delta)
        return [self._header | {"choices": [self._build_choice(choice, part)]} for part in parts]

    def build_last_events(self) -> list[Json]:
        chunk = self._header | {"choices": [], "usage": self.usage}
        return [chunk] if self._request.include_usage else []

    def _build_choice(self, choice: int, delta: Delta) -> Json:
        dropped = {}
        if delta.result:
            self._stats.append(delta.result.stats)
            dropped = {"dropped": delta.result.dropped} if delta.result.dropped else {}
        wants_logprobs = self._request.top_logprobs is not None
        return {
            "index": choice,
            "finish_reason": delta.result.finish_reason if delta.result else None,
            "logprobs": self._build_logprobs(choice, delta) if wants_logprobs else None,
            **dropped,
        } | self._build_content(choice, delta)

    @abstractmethod
    def _split(self, delta: Delta) -> list[Delta]:
        """Splits a delta into one for each chunk that it is streamed as."""

    @abstractmethod
    def _build_content(self, choice: int, delta: Delta) -> Json: ...

    @abstractmethod
    def _build_logprobs(self, choice: int, delta: Delta) -> Json: ...


class ChatResponseBuilder(_CompletionBuilder):
    """Builds the response of /v1/chat/completions."""

    _ID_PREFIX, _OBJECT, _CHUNK_OBJECT = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, request: CompletionRequest, model: str, vocabulary: Vocabulary) -> None:
        super().__init__(request, model, vocabulary)
        self._started_choices: set[int] = set()
        self._calls_sent: Counter[int] = Counter()  # by choice

    def _split(self, delta: Delta) -> list[Delta]:
        # OpenAI's clients expect each tool call in a chunk of its own, before the final chunk.
        if not delta.calls:
            return [delta] if delta.content or delta.logprobs or delta.result else []
        first, *others = (Delta("", calls=(call,)) for call in delta.calls)
        return [
            replace(first, content=delta.content),
            *others,
            replace(delta, content="", calls=()),
        ]

    def _build_content(self, choice: int, delta: Delta) -> Json:
        message: Json = {} if choice in self._started_choices else {"role": "assistant"}
        self._started_choices.add(choice)
        message["content"] = delta.content
        if delta.calls:
            message["tool_calls"] = [self._build_call(choice, call) for call in delta.calls]
        content: Json = {"delta" if self._request.stream else "message": message}
        if delta.result and delta.result.refusal:
            message |= {"content": None, "refusal": delta.result.refusal}
            content["finish_reason"] = "stop"
        if choice in self._calls_sent:
            message["content"] = delta.content or None
            if delta.result and delta.result.finish_reason == "stop":
                content["finish_reason"] = "tool_calls"
        return content

    def _build_call(self, choice: int, call: ToolCall) -> Json:
        index: Json = {"index": self._calls_sent[choice]} if self._request.stream else {}
        self._calls_sent[choice] += 1
        kind, body = "function", {"name": call.name, "arguments": call.arguments}
        if call.name in self._request.custom_tools:
            kind, body = "custom", {"name": call.name, "input": read_custom_input(call)}
        return index | {"id": f"call_{token_hex(12)}", "type": kind, kind: body}

    def _build_logprobs(self, choice: int, delta: Delta) -> Json:
        return {"content": list(map(self._build_logprob, delta.logprobs)), "refusal": None}


class TextResponseBuilder(_CompletionBuilder):
    """Builds the response of /v1/completions."""

    _ID_PREFIX, _OBJECT, _CHUNK_OBJECT = "cmpl", "text_completion", "text_completion"

    def __init__(self, request: CompletionRequest, model: str, vocabulary: Vocabulary) -> None:
        super().__init__(request, model, vocabulary)
        self._characters_sent: Counter[int] = Counter()  # by choice

    def _split(self, delta: Delta) -> list[Delta]:
        return [delta]

    def _build_content(self, choice: int, delta: Delta) -> Json:
        if delta.result and delta.result.refusal:  # this route has no place of its own for one
            return {"text": "", "refusal": delta.result.refusal, "finish_reason": "content_filter"}
        return {"text": delta.text}

    def _build_logprobs(self, choice: int, delta: Delta) -> Json:
        scores = delta.logprobs
        return {
            "tokens": [self._get_text(score.token) for score in scores],
            "token_logprobs": [score.logprob for score in scores],
            "top_logprobs": [
                # OpenAI includes the chosen token, even if it is not among the likeliest.
                {self._get_text(t): p for t, p in (*score.top, (score.token, score.logprob))}
                for score in scores
            ],
            "text_offset": [self._advance_offset(choice, score.token) for score in scores],
        }

    def _advance_offset(self, choice: int, token: int) -> int:
        """Returns where the next token starts, in characters from the start of the prompt."""
        prompt = self._request.prompts[choice // self._request.n]
        offset = len(prompt) + self._characters_sent[choice]
        # UTF-8 continuation bytes start no character.
        self._characters_sent[choice] += sum(not 0x80 <= b < 0xC0 for b in self._get_bytes(token))
        return offset
