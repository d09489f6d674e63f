"""An independent judge of answers, and random walks through the masks to get answers."""

import json
import math
from fractions import Fraction

import jsonschema
import numpy as np

from tests.automata.frontends.json_schema.harness import byte_vocabulary


def _unique_keys(pairs):
    assert len(dict(pairs)) == len(pairs), f"a key is written twice in {pairs}"
    return dict(pairs)


def _finite(text):
    assert math.isfinite(float(text)), text
    return float(text)


def _multiple_of(validator, step, value, schema):
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{value} is no multiple of {step}")


def _is_integer(checker, value):
    return checker.is_type(value, "number") and value == int(value)


_BASE = jsonschema.Draft202012Validator
_Validator = jsonschema.validators.extend(
    _BASE,
    {"multipleOf": _multiple_of},
    type_checker=_BASE.TYPE_CHECKER.redefine("integer", _is_integer),
)


def _as_decimals(value):
    if isinstance(value, dict):
        return {key: _as_decimals(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_as_decimals(part) for part in value]
    return Fraction(repr(value)) if isinstance(value, float) else value


def is_valid(schema, text):
    """Validates under draft 2020-12, and takes numbers as the decimals that were written."""
    parsed = json.loads(text, object_pairs_hook=_unique_keys, parse_float=_finite)
    json.dumps(parsed, ensure_ascii=False).encode()  # raises for a lone surrogate
    return _Validator(_as_decimals(schema)).is_valid(json.loads(text, parse_float=Fraction))


def random_answer(grammar, rng, longest=700):
    """Returns a text of random allowed bytes, or None if it grows too long. Fails at a dead end."""
    vocabulary = byte_vocabulary()
    (end,) = vocabulary.end_tokens
    matcher = grammar.matcher()
    mask = np.zeros(-(-len(vocabulary) // 32), np.int32)
    text = b""
    while len(text) < longest:
        matcher.fill_mask(mask)
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
        assert allowed, f"a dead end after {text}"
        if end in allowed and (len(allowed) == 1 or rng.random() < 0.3):
            return text.decode()
        by_byte = {vocabulary.token_bytes[token]: token for token in allowed if token != end}
        likely = b'"]}' if len(text) > 80 and rng.random() < 0.8 else b'"]},ab0.\\'
        pool = [byte for byte in by_byte if byte in likely] if rng.random() < 0.7 else []
        byte = rng.choice(pool or list(by_byte))
        assert matcher.advance(by_byte[byte])
        text += byte
    return None
