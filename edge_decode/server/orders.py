"""The body of a request, as what the library is to be asked and how the client wants it back."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edge_decode.messages import Prompt
from edge_decode.sampling import Sampling
from edge_decode.server.conversation import conversation
from edge_decode.server.errors import blaming
from edge_decode.server.fields import Fields
from edge_decode.server.grammars import Constraint, chat_constraints, text_constraint
from edge_decode.server.limits import MAX_CHOICES, MAX_TOP_LOGPROBS

_UNBOUNDED = sys.maxsize
"""The library lowers a budget to what the context has room for."""
_FREE_COMPLETION_TOKENS = 16
"""OpenAI's default."""

_HARMLESS = (
    *("model", "user", "metadata", "store", "service_tier", "safety_identifier", "prediction"),
    *("prompt_cache_key", "prompt_cache_retention", "cache_prompt"),
)
_NEUTRAL = {
    "best_of": 1,
    "echo": False,
    "suffix": "",
    "modalities": ["text"],
    "functions": [],
    "verbosity": "medium",
    "ignore_eos": False,
    "min_tokens": 0,
    "mirostat": 0,
    "repeat_penalty": 1,
    "typical_p": 1,
    "use_beam_search": False,
}
_FACTORS = ("top_p", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty")
_TOKEN_ID = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True, kw_only=True)
class Order:
    is_chat: bool
    prompts: Sequence[Prompt]
    constraints: Sequence[Constraint]
    """Each but the last counts only if the answer under it starts with a call."""
    n: int
    max_tokens: int
    sampling: Sampling
    lists: dict[str, Any] | None
    top_logprobs: int | None
    """None for no log-probabilities at all."""
    stream: bool
    streams_usage: bool


def chat_order(fields: Fields, stored: Collection[str]) -> Order:
    prompts = [conversation(fields)]
    top = fields.count("top_logprobs", 0, MAX_TOP_LOGPROBS)
    wants_logprobs = fields.take("logprobs", bool)
    if top and not wants_logprobs:
        raise fields.wrong("top_logprobs", "needs logprobs to be true")
    older = _budget(fields, "max_tokens", _UNBOUNDED)
    return _order(
        fields,
        is_chat=True,
        prompts=prompts,
        constraints=chat_constraints(fields, stored),
        max_tokens=_budget(fields, "max_completion_tokens", older),
        top_logprobs=(top or 0) if wants_logprobs else None,
    )


def completion_order(fields: Fields, stored: Collection[str]) -> Order:
    given = fields.need("prompt", str, list)
    prompts = [given] if isinstance(given, str) else given
    if not prompts or not all(isinstance(prompt, str) for prompt in prompts):
        raise fields.wrong("prompt", "must be a string or an array of strings, not of token ids")
    constraint = replace(text_constraint(fields, stored), describe=False, purpose=None)
    budget = _FREE_COMPLETION_TOKENS if constraint.grammar is None else _UNBOUNDED
    return _order(
        fields,
        is_chat=False,
        prompts=prompts,
        constraints=[constraint],
        max_tokens=_budget(fields, "max_tokens", budget),
        top_logprobs=fields.count("logprobs", 0, MAX_TOP_LOGPROBS),
    )


def _order(fields: Fields, **particular: Any) -> Order:
    """Reads what the two routes have in common, and refuses what is left."""
    options = fields.within("stream_options")
    order = Order(
        n=fields.count("n", 1, MAX_CHOICES) or 1,
        sampling=_sampling(fields),
        lists=fields.take("lists", dict),
        stream=fields.take("stream", bool, default=False),
        streams_usage=options.take("include_usage", bool, default=False),
        **particular,
    )
    options.finish(("include_obfuscation",), {"continuous_usage_stats": False})
    fields.finish(_HARMLESS, _NEUTRAL)
    if len(order.prompts) * order.n > MAX_CHOICES:
        raise fields.wrong("prompt", f"and n ask for over {MAX_CHOICES} answers. Split the request")
    return order


def _budget(fields: Fields, name: str, default: int) -> int:
    """To llama-server, -1 is no limit."""
    given: int = fields.take(name, int, default=default)
    if given < -1:
        raise fields.wrong(name, "must be 0 or more")
    return _UNBOUNDED if given == -1 else given


def _sampling(fields: Fields) -> Sampling:
    factors = {name: value for name in _FACTORS if (value := fields.take(name, float)) is not None}
    bias = fields.take("logit_bias", dict, default={})
    if not all(map(_TOKEN_ID.fullmatch, bias)):
        raise fields.wrong("logit_bias", "must have token ids as its keys")
    top_k = fields.take("top_k", int, default=0)
    with blaming(None):
        return Sampling(
            fields.take("temperature", float, default=1.0),
            fields.take("seed", int),
            top_k=0 if top_k == -1 else top_k,  # vLLM's word for all tokens
            logit_bias={int(token): value for token, value in bias.items()},
            stop=fields.take("stop", str, list) or (),
            **factors,
        )
