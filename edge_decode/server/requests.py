"""Parses the body of a chat or text completion request, and what all routes have in common.

It takes OpenAI's parameters and the common ones of llama-server and vLLM. Any other is an error.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from edge_decode.arguments import is_between
from edge_decode.request import GREEDY, OnLength, Prompt
from edge_decode.sampling import MAX_ADJUSTMENT, Sampling
from edge_decode.server.errors import ApiError, translate_errors
from edge_decode.server.fields import FieldReader
from edge_decode.server.grammars import AnswerFormat, parse_text_format
from edge_decode.server.limits import MAX_CHOICES, MAX_TOP_LOGPROBS
from edge_decode.server.messages import parse_messages
from edge_decode.server.model import ServedModel
from edge_decode.server.tools import parse_tool_formats

_UNLIMITED = sys.maxsize
"""A `max_tokens` that is later lowered to the server's limit and to the room in the context."""
_DEFAULT_TEXT_TOKENS = 16
"""OpenAI's default `max_tokens` for a text completion."""
_UNSET = -1
"""How llama-server and vLLM spell "none" for `seed`, `top_k` and `max_tokens`."""
_MAX_TOKENS_ALIASES = ("max_completion_tokens", "max_output_tokens", "max_tokens", "n_predict")
_SAMPLING_FLOATS = ("top_p", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty")
_TOKEN_ID = re.compile(r"[0-9]{1,9}")

_IGNORED = (
    *("model", "user", "metadata", "store", "service_tier", "safety_identifier", "prediction"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "verbosity"),
    *("cache_prompt", "id_slot", "timings_per_token", "n_keep", "reasoning_format"),  # llama-server
    *("request_id", "guided_decoding_backend"),  # vLLM
    *("keep_alive", "client_metadata"),  # Ollama and Codex
    # These tune samplers that cannot be turned on.
    *("mirostat_tau", "mirostat_eta", "xtc_threshold", "dynatemp_exponent", "dry_base"),
    *("dry_allowed_length", "dry_penalty_last_n", "dry_sequence_breakers"),
)
"""Parameters that cannot change the answer, and hints that a model may pass over."""
_NEUTRAL = {
    "best_of": 1,
    "echo": False,
    "suffix": "",
    "modalities": ["text"],
    "functions": [],
    "function_call": "none",
    "context_management": [],
    # llama-server's
    "chat_template_kwargs": {},
    "dry_multiplier": 0,
    "dynatemp_range": 0,
    "ignore_eos": False,
    "mirostat": 0,
    "n_probs": 0,
    "parse_tool_calls": True,
    "return_progress": False,
    "top_n_sigma": -1,
    "typical_p": 1,
    "xtc_probability": 0,
    # vLLM's
    "add_generation_prompt": True,
    "bad_words": [],
    "continue_final_message": False,
    "include_reasoning": True,
    "include_stop_str_in_output": False,
    "length_penalty": 1,
    "min_tokens": 0,
    "priority": 0,
    "return_token_ids": False,
    "skip_special_tokens": True,
    "spaces_between_special_tokens": True,
    "stop_token_ids": [],
    "use_beam_search": False,
}
"""Unsupported parameters, each with the value at which it has no effect and so is accepted."""


@dataclass(frozen=True, kw_only=True)
class CompletionRequest:
    """A parsed request to any route. Each of its prompts becomes one `Request` to the engine."""

    is_chat: bool
    prompts: Sequence[Prompt]
    prompt_param: str
    """The parameter that gave the prompts, which errors name."""
    formats: Sequence[AnswerFormat]
    """One format, or tools and then the fallback for an answer that does not start with a call."""
    n: int
    max_tokens: int
    on_length: OnLength
    decline: bool
    sampling: Sampling
    lists: dict[str, Any] | None
    top_logprobs: int | None
    """None if the client wants no log-probabilities at all."""
    stream: bool
    include_usage: bool
    """Whether a stream ends with a chunk of token counts."""
    continue_final_message: bool = False
    chat_template_kwargs: Mapping[str, Any] = field(default_factory=dict)
    echoed: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that the response repeats."""

    @property
    def custom_tools(self) -> Mapping[str, AnswerFormat]:
        return self.formats[0].custom_tools


def parse_chat_request(fields: FieldReader, model: ServedModel) -> CompletionRequest:
    """Parses the body of /v1/chat/completions."""
    messages = parse_messages(fields)
    top_logprobs = fields.pop_int("top_logprobs", 0, MAX_TOP_LOGPROBS)
    wants_logprobs = fields.pop("logprobs", bool)
    if top_logprobs and not wants_logprobs:
        raise fields.make_error("top_logprobs", "needs logprobs to be true")
    return parse_conversation_fields(
        fields,
        model,
        parse_text_format(fields, model.grammar_names, fields.pop_object("response_format")),
        prompts=[messages],
        prompt_param="messages",
        top_logprobs=(top_logprobs or 0) if wants_logprobs else None,
    )


def parse_conversation_fields(
    fields: FieldReader, model: ServedModel, text: AnswerFormat, **parsed: Any
) -> CompletionRequest:
    """Parses the rest of a chat or a Responses request."""
    formats = parse_tool_formats(fields, text)
    if (describe := fields.pop("describe", bool)) is not None:
        formats = [replace(each, describe=describe) for each in formats]
    continues = fields.pop("continue_final_message", bool, default=False)
    if fields.pop("add_generation_prompt", bool, default=not continues) == continues:
        reason = "must be the opposite of continue_final_message. Leave it out"
        raise fields.make_error("add_generation_prompt", reason)
    thinking = _parse_thinking(fields)
    return _parse_shared_fields(
        fields,
        model,
        formats,
        is_chat=True,
        max_tokens=_parse_max_tokens(fields, _UNLIMITED),
        continue_final_message=continues,
        chat_template_kwargs=thinking | fields.pop("chat_template_kwargs", dict, default={}),
        **parsed,
    )


def _parse_thinking(fields: FieldReader) -> dict[str, bool]:
    """Returns the chat template's switch for thinking, which each provider has its own name for."""
    reasoning, thinking = fields.pop_object("reasoning"), fields.pop_object("thinking")
    efforts = (fields.pop("reasoning_effort", str), reasoning.pop("effort", str))
    if (kind := thinking.pop("type", str)) not in (None, "adaptive", "enabled", "disabled"):
        raise thinking.make_error("type", "must be 'enabled', 'disabled' or 'adaptive'")
    switches = {
        fields.pop("enable_thinking", bool),
        fields.pop("think", bool),
        reasoning.pop("enabled", bool),
        {"enabled": True, "disabled": False}.get(kind),
        False if "none" in efforts else None,
    } - {None}
    reasoning.reject_unread(("summary", "generate_summary", "context", "mode"), {"exclude": False})
    thinking.reject_unread()
    if len(switches) > 1:
        raise ApiError("the request turns thinking both on and off. Leave one of those options out")
    return {"enable_thinking": True in switches} if switches else {}


def parse_text_request(fields: FieldReader, model: ServedModel) -> CompletionRequest:
    """Parses the body of /v1/completions."""
    value = fields.pop_required("prompt", str, list)
    prompts = [value] if isinstance(value, str) else value
    if not prompts or not all(isinstance(prompt, str) for prompt in prompts):
        reason = "must be a string or an array of strings, not of token ids"
        raise fields.make_error("prompt", reason)
    text = parse_text_format(fields, model.grammar_names, fields.pop_object("response_format"))
    default_tokens = _DEFAULT_TEXT_TOKENS if text.grammar is None else _UNLIMITED
    return _parse_shared_fields(
        fields,
        model,
        [replace(text, describe=False, description=None)],
        is_chat=False,
        prompts=prompts,
        prompt_param="prompt",
        max_tokens=_parse_max_tokens(fields, default_tokens),
        top_logprobs=fields.pop_int("logprobs", 0, MAX_TOP_LOGPROBS),
    )


def _parse_shared_fields(
    fields: FieldReader, model: ServedModel, formats: Sequence[AnswerFormat], **parsed: Any
) -> CompletionRequest:
    """Parses the parameters that all routes take, and rejects any that are left over."""
    stream_options = fields.pop_object("stream_options")
    on_length = fields.pop("on_length", str, default="error")
    if on_length not in get_args(OnLength):
        raise fields.make_error("on_length", "must be 'steer' or 'error'")
    request = CompletionRequest(
        formats=formats,
        on_length=on_length,
        decline=fields.pop("decline", bool, default=True),
        n=fields.pop_int("n", 1, MAX_CHOICES) or 1,
        # Sampling at random, or a penalty on repeats, would spoil a value or a tool call.
        sampling=_parse_sampling(fields, model.sampling if formats[0].grammar is None else GREEDY),
        lists=fields.pop("lists", dict),
        stream=fields.pop("stream", bool, default=False),
        include_usage=stream_options.pop("include_usage", bool, default=False),
        **parsed,
    )
    stream_options.reject_unread(("include_obfuscation",), {"continuous_usage_stats": False})
    fields.reject_unread(_IGNORED, _NEUTRAL)
    if len(request.prompts) * request.n > MAX_CHOICES:
        reason = f"and n ask for over {MAX_CHOICES} answers. Split the request"
        raise fields.make_error("prompt", reason)
    return request


def _parse_max_tokens(fields: FieldReader, default: int) -> int:
    """Returns the smallest limit that is given under any of its names."""
    given = [fields.pop_int(name, _UNSET, _UNLIMITED) for name in _MAX_TOKENS_ALIASES]
    return min((_UNLIMITED if n == _UNSET else n for n in given if n is not None), default=default)


def _parse_sampling(fields: FieldReader, defaults: Sampling) -> Sampling:
    fields.accept_alias("repeat_penalty", "repetition_penalty")
    floats = {it: fields.pop(it, float, default=getattr(defaults, it)) for it in _SAMPLING_FLOATS}
    seed = fields.pop_int("seed", -(2**63), 2**64 - 1)
    top_k = fields.pop("top_k", int, default=defaults.top_k)
    temperature = fields.pop("temperature", float, default=defaults.temperature)
    with translate_errors(None):
        return Sampling(
            temperature,
            None if seed == _UNSET else seed,
            top_k=0 if top_k == _UNSET else top_k,
            logit_bias=_parse_logit_bias(fields),
            stop=fields.pop("stop", str, list) or (),
            **floats,
        )


def _parse_logit_bias(fields: FieldReader) -> dict[int, float]:
    """Takes OpenAI's object or llama-server's list of pairs. A bias of false bans the token."""
    given = fields.pop("logit_bias", dict, list, default=[])
    biases: dict[int, float] = defaultdict(float)
    for pair in given.items() if isinstance(given, dict) else given:
        match pair:
            case (token, False) if _TOKEN_ID.fullmatch(str(token)):
                biases[int(token)] = -MAX_ADJUSTMENT
            case (token, bias) if _TOKEN_ID.fullmatch(str(token)) and _is_bias(bias):
                biases[int(token)] += bias
            case _:
                reason = "must give each token id a number, usually from -100 to 100, or false"
                raise fields.make_error("logit_bias", reason)
    return biases


def _is_bias(value: object) -> bool:
    return value is not True and is_between(value, -MAX_ADJUSTMENT, MAX_ADJUSTMENT)
