"""Deltas in OpenAI's shapes: as the chunks of a stream, or as one body."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from secrets import token_hex
from time import time
from typing import Any

from edge_automata.vocabulary import Vocabulary
from edge_decode.result import Stats
from edge_decode.scoring.logprobs import TokenScore
from edge_decode.server.deltas import Call, Delta
from edge_decode.server.orders import Order

Json = dict[str, Any]


class Reply(ABC):
    """To one request. It is shown each delta once, in order."""

    _ID_PREFIX: str
    _OBJECT: str
    _CHUNK_OBJECT: str

    def __init__(self, order: Order, model: str, vocabulary: Vocabulary) -> None:
        self._order = order
        self._token_bytes = vocabulary.token_bytes
        self._head = {
            "id": f"{self._ID_PREFIX}-{token_hex(12)}",
            "object": self._CHUNK_OBJECT if order.stream else self._OBJECT,
            "created": int(time()),
            "model": model,
        }
        self._stats: list[Stats] = []

    def whole(self, deltas: Sequence[Delta]) -> Json:
        choices = list(map(self._choice, deltas))
        return self._head | {"choices": choices, "usage": self.usage()}

    def chunks(self, delta: Delta) -> list[Json]:
        """Each call has a chunk of its own, as clients expect of OpenAI, before the last."""
        deltas = [delta]
        if delta.calls:
            calls = [Delta(delta.choice, "", [call]) for call in delta.calls]
            deltas = [replace(calls[0], text=delta.text), *calls[1:]]
            deltas.append(replace(delta, text="", calls=()))
        return [self._head | {"choices": [self._choice(each)]} for each in deltas]

    def usage_chunk(self) -> Json:
        return self._head | {"choices": [], "usage": self.usage()}

    def usage(self) -> Json:
        """A prompt counts once, however many choices it has."""
        firsts = self._stats[:: self._order.n]
        prompt = sum(stats.prompt_tokens for stats in firsts)
        completion = sum(stats.output_tokens for stats in self._stats)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(each.cached_tokens for each in firsts)},
        }

    def _choice(self, delta: Delta) -> Json:
        dropped = {}
        if delta.result:
            self._stats.append(delta.result.stats)
            dropped = {"dropped": delta.result.dropped} if delta.result.dropped else {}
        return {
            "index": delta.choice,
            "finish_reason": delta.result.finish_reason if delta.result else None,
            "logprobs": None if self._order.top_logprobs is None else self._logprobs(delta),
            **dropped,
        } | self._content(delta)

    def _bytes(self, token: int) -> bytes:
        """A model may have more logits than its tokenizer has tokens."""
        return self._token_bytes[token] if token < len(self._token_bytes) else b""

    def _text(self, token: int) -> str:
        return self._bytes(token).decode(errors="backslashreplace")

    @abstractmethod
    def _content(self, delta: Delta) -> Json: ...

    @abstractmethod
    def _logprobs(self, delta: Delta) -> Json: ...


class ChatReply(Reply):
    _ID_PREFIX, _OBJECT, _CHUNK_OBJECT = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, order: Order, model: str, vocabulary: Vocabulary) -> None:
        super().__init__(order, model, vocabulary)
        self._begun: set[int] = set()
        self._calling: set[int] = set()

    def _content(self, delta: Delta) -> Json:
        message: Json = {} if delta.choice in self._begun else {"role": "assistant"}
        self._begun.add(delta.choice)
        message["content"] = delta.text
        if delta.calls:
            self._calling.add(delta.choice)
            message["tool_calls"] = list(map(self._call, delta.calls))
        content: Json = {"delta" if self._order.stream else "message": message}
        if delta.choice in self._calling:
            message["content"] = delta.text or None
            if delta.result and delta.result.finish_reason == "stop":
                content["finish_reason"] = "tool_calls"
        return content

    def _call(self, call: Call) -> Json:
        place: Json = {"index": call.index} if self._order.stream else {}
        function = {"name": call.name, "arguments": call.arguments}
        return place | {"id": f"call_{token_hex(12)}", "type": "function", "function": function}

    def _logprobs(self, delta: Delta) -> Json:
        return {"content": list(map(self._scored, delta.scores)), "refusal": None}

    def _scored(self, score: TokenScore) -> Json:
        top = [self._token(token, logprob) for token, logprob in score.top]
        return self._token(score.token, score.logprob) | {"top_logprobs": top}

    def _token(self, token: int, logprob: float) -> Json:
        return {"token": self._text(token), "bytes": list(self._bytes(token)), "logprob": logprob}


class TextReply(Reply):
    _ID_PREFIX, _OBJECT, _CHUNK_OBJECT = "cmpl", "text_completion", "text_completion"

    def __init__(self, order: Order, model: str, vocabulary: Vocabulary) -> None:
        super().__init__(order, model, vocabulary)
        self._characters: Counter[int] = Counter()  # of the tokens scored so far, by choice

    def _content(self, delta: Delta) -> Json:
        return {"text": delta.text}

    def _logprobs(self, delta: Delta) -> Json:
        scores = delta.scores
        return {
            "tokens": [self._text(score.token) for score in scores],
            "token_logprobs": [score.logprob for score in scores],
            "top_logprobs": [
                # With the chosen token, even if it is not among the likeliest.
                {self._text(token): p for token, p in (*score.top, (score.token, score.logprob))}
                for score in scores
            ],
            "text_offset": [self._offset(delta.choice, score.token) for score in scores],
        }

    def _offset(self, choice: int, token: int) -> int:
        """As OpenAI counts it: in characters, from the start of the prompt."""
        offset = len(self._order.prompts[choice // self._order.n]) + self._characters[choice]
        self._characters[choice] += sum(not 0x80 <= byte < 0xC0 for byte in self._bytes(token))
        return offset
