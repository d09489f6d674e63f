"""Scores one schema for each line of stdin. Runs in the engine's own environment.

An instance is accepted when each token is in the mask before it, and the last mask holds an end
token. A schema passes when it compiles and every instance is judged rightly, or when it is refused
because it matches nothing and no instance is valid.
"""

import sys
from functools import partial
from typing import Any

from scoring.engines import ENGINES, Engine, Refusal
from scoring.serving import serve, short


def accepts(engine: Engine, grammar: Any, tokens: list[int]) -> bool:
    matcher = engine.start(grammar)
    for token in tokens:
        if not _holds(engine.mask(matcher), token):
            return False
        engine.advance(matcher, token)
    mask = engine.mask(matcher)
    return any(_holds(mask, token) for token in engine.end_tokens)


def score(engine: Engine, schema: Any, tests: list[tuple[bool, list[int]]]) -> dict[str, Any]:
    try:
        grammar = engine.compile(schema)
    except Refusal as refusal:
        is_right = refusal.matches_nothing and not any(valid for valid, _ in tests)
        return {"outcome": "pass" if is_right else "refused", "reason": short(str(refusal))}
    wrong: dict[str, list[int]] = {}
    for index, (valid, tokens) in enumerate(tests):
        if accepts(engine, grammar, tokens) != valid:
            wrong.setdefault("valid_refused" if valid else "invalid_accepted", []).append(index)
    return {"outcome": "wrong" if wrong else "pass", **wrong}


def _holds(mask: Any, token: int) -> bool:
    return bool(int(mask[token // 32]) >> token % 32 & 1)


def main(name: str, tokenizer: str) -> None:
    serve(lambda: partial(score, ENGINES[name](tokenizer)), [{"type": "string"}, [(False, [])]])


if __name__ == "__main__":
    main(*sys.argv[1:])
