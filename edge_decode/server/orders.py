"""The body of a request, as what the library is to be asked and how the client wants it back."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from edge_decode.prompting.messages import Prompt
from edge_decode.request import OnLength
from edge_decode.sampling import Sampling
from edge_decode.server.choosing import sampling
from edge_decode.server.conversation import conversation
from edge_decode.server.fields import Fields
from edge_decode.server.grammars import Constraint, chat_constraints, text_constraint
from edge_decode.server.limits import MAX_CHOICES, MAX_TOP_LOGPROBS

_UNBOUNDED = sys.maxsize
"""Lowered later to the server's own limit, and to what the context has room for."""
_FREE_COMPLETION_TOKENS = 16
"""OpenAI's default."""
_BUDGETS = ("max_completion_tokens", "max_tokens", "n_predict")

_HARMLESS = (
    *("model", "user", "metadata", "store", "service_tier", "safety_identifier", "prediction"),
    *("prompt_cache_key", "prompt_cache_retention"),
    *("cache_prompt", "id_slot", "timings_per_token"),  # llama-server's
    *("request_id", "guided_decoding_backend"),  # vLLM's
)
_NEUTRAL = {
    "best_of": 1,
    "echo": False,
    "suffix": "",
    "modalities": ["text"],
    "functions": [],
    "function_call": "none",
    "verbosity": "medium",
    # llama-server's
    "chat_template_kwargs": {},
    "dry_multiplier": 0,
    "dynatemp_range": 0,
    "ignore_eos": False,
    "mirostat": 0,
    "n_probs": 0,
    "typical_p": 1,
    "xtc_probability": 0,
    # vLLM's
    "add_generation_prompt": True,
    "bad_words": [],
    "continue_final_message": False,
    "include_stop_str_in_output": False,
    "length_penalty": 1,
    "min_tokens": 0,
    "priority": 0,
    "skip_special_tokens": True,
    "stop_token_ids": [],
    "use_beam_search": False,
}


@dataclass(frozen=True, kw_only=True)
class Order:
    is_chat: bool
    prompts: Sequence[Prompt]
    constraints: Sequence[Constraint]
    """Each but the last counts only if the answer under it starts with a call."""
    n: int
    max_tokens: int
    on_length: OnLength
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
    constraints = chat_constraints(fields, stored)
    if (describe := fields.take("describe", bool)) is not None:
        constraints = tuple(replace(each, describe=describe) for each in constraints)
    return _order(
        fields,
        constraints,
        is_chat=True,
        prompts=prompts,
        max_tokens=_budget(fields, _UNBOUNDED),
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
        [constraint],
        is_chat=False,
        prompts=prompts,
        max_tokens=_budget(fields, budget),
        top_logprobs=fields.count("logprobs", 0, MAX_TOP_LOGPROBS),
    )


def _order(fields: Fields, constraints: Sequence[Constraint], **particular: Any) -> Order:
    """Reads what the two routes have in common, and refuses what is left."""
    options = fields.within("stream_options")
    on_length = fields.take("on_length", str, default="error")
    if on_length not in get_args(OnLength):
        raise fields.wrong("on_length", "must be 'steer' or 'error'")
    order = Order(
        constraints=constraints,
        on_length=on_length,
        n=fields.count("n", 1, MAX_CHOICES) or 1,
        sampling=sampling(fields, has_form=constraints[0].grammar is not None),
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


def _budget(fields: Fields, default: int) -> int:
    """The least that is given under any name. To llama-server, -1 is no limit."""
    given = [fields.count(name, -1, _UNBOUNDED) for name in _BUDGETS]
    return min((_UNBOUNDED if n == -1 else n for n in given if n is not None), default=default)
