"""How tokens are chosen, in the words of OpenAI, llama-server or vLLM."""

import re
from collections import defaultdict

from edge_decode.arguments import is_between
from edge_decode.sampling import MAX_ADJUSTMENT, Sampling
from edge_decode.server.errors import blaming
from edge_decode.server.fields import Fields

_FACTORS = ("top_p", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty")
_TOKEN_ID = re.compile(r"[0-9]{1,9}")
_UNSET = -1
"""What llama-server and vLLM take for no seed, and for no top_k."""


def sampling(fields: Fields, has_form: bool) -> Sampling:
    """Free text has OpenAI's default temperature. A random draw would spoil a value or a call."""
    fields.respell("repeat_penalty", "repetition_penalty")
    factors = {name: value for name in _FACTORS if (value := fields.take(name, float)) is not None}
    seed, top_k = fields.count("seed", -(2**63), 2**64 - 1), fields.take("top_k", int, default=0)
    with blaming(None):
        return Sampling(
            fields.take("temperature", float, default=0.0 if has_form else 1.0),
            None if seed == _UNSET else seed,
            top_k=0 if top_k == _UNSET else top_k,
            logit_bias=_bias(fields),
            stop=fields.take("stop", str, list) or (),
            **factors,
        )


def _bias(fields: Fields) -> dict[int, float]:
    """llama-server also takes a list of pairs, and false for a token that is never to be chosen."""
    given = fields.take("logit_bias", dict, list, default=[])
    sums: dict[int, float] = defaultdict(float)
    for pair in given.items() if isinstance(given, dict) else given:
        match pair:
            case (token, False) if _TOKEN_ID.fullmatch(str(token)):
                sums[int(token)] = -MAX_ADJUSTMENT
            case (token, amount) if _TOKEN_ID.fullmatch(str(token)) and _is_amount(amount):
                sums[int(token)] += amount
            case _:
                reason = "must give each token id a number, usually from -100 to 100, or false"
                raise fields.wrong("logit_bias", reason)
    return sums


def _is_amount(value: object) -> bool:
    return value is not True and is_between(value, -MAX_ADJUSTMENT, MAX_ADJUSTMENT)
