"""The worker of mask_speed.py: times an engine's compile and masks for each schema.

Each engine has its fastest settings, one thread, and its cheapest calls from Python. All accept the
same language: the spacing of `json.dumps`, with undeclared keys allowed.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter_ns
from typing import Any, NamedTuple, Protocol

import numpy as np

from schemas.coverage_worker import (
    load_llguidance_tokenizer,
    load_xgrammar_tokenizer,
    serve_schemas,
)

_WARM_UP_SCHEMA = {
    "properties": {"warm": {"enum": ["a", "b"]}, "up": {"type": "string", "pattern": "c"}}
}


class MatcherCalls(NamedTuple):
    fill_mask: Callable[[], object]
    advance: Callable[..., bool]
    after_token: tuple[object, ...] = ()
    """The arguments of `advance` that follow the token."""


class FastEngine(Protocol):
    def compile(self, schema: Any, precompute: bool) -> Any: ...

    def start(self, grammar: Any) -> MatcherCalls: ...


class FastEdgeDecode:
    def __init__(self, folder: str) -> None:
        import edge_automata

        self._package = edge_automata
        self._vocabulary = edge_automata.Vocabulary.load(folder)
        self._mask = np.zeros((len(self._vocabulary) + 31) // 32, np.int32)

    def compile(self, schema: Any, precompute: bool) -> Any:
        spec = self._package.JsonSchema(schema, extra_keys=True)
        return self._package.compile_grammar(spec, self._vocabulary, precompute)

    def start(self, grammar: Any) -> MatcherCalls:
        matcher = grammar.matcher()
        return MatcherCalls(partial(matcher.fill_mask, self._mask), matcher.advance)


class FastLlguidance:
    """llguidance has no full compile. One matcher serves all instances, so its caches stay warm."""

    def __init__(self, folder: str) -> None:
        import llguidance

        self._matcher_type = llguidance.LLMatcher
        self._tokenizer = load_llguidance_tokenizer(folder)
        self._mask = np.zeros((self._tokenizer.vocab_size + 31) // 32, np.int32)
        self._buffer = (self._mask.ctypes.data, self._mask.nbytes)

    def compile(self, schema: Any, precompute: bool) -> Any:
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = self._matcher_type.grammar_from_json_schema(schema, spacing)
        matcher = self._matcher_type(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def start(self, grammar: Any) -> MatcherCalls:
        grammar.reset()
        return MatcherCalls(
            partial(grammar.unsafe_compute_mask_ptr, *self._buffer), grammar.consume_token
        )


class FastXgrammar:
    """xgrammar always compiles in full. Its rule cache is on, and its Python wrappers bypassed."""

    def __init__(self, folder: str) -> None:
        import tvm_ffi
        import xgrammar

        info = load_xgrammar_tokenizer(folder)
        self._matcher_type = xgrammar.GrammarMatcher
        self._compiler = xgrammar.GrammarCompiler(info, max_threads=1, cache_limit_bytes=1 << 30)
        self._mask = tvm_ffi.from_dlpack(xgrammar.allocate_token_bitmask(1, info.vocab_size))

    def compile(self, schema: Any, precompute: bool) -> Any:
        return self._compiler.compile_json_schema(
            json.dumps(schema, ensure_ascii=False),
            any_whitespace=False,
            separators=(", ", ": "),
            strict_mode=False,
        )

    def start(self, grammar: Any) -> MatcherCalls:
        handle = self._matcher_type(grammar)._handle
        fill_mask = partial(handle.fill_next_token_bitmask, self._mask, 0, False)
        return MatcherCalls(fill_mask, handle.accept_token, (False,))


ENGINES: dict[str, Callable[[str], FastEngine]] = {
    "edge-decode": FastEdgeDecode,
    "llguidance": FastLlguidance,
    "xgrammar": FastXgrammar,
}


def time_steps(calls: MatcherCalls, tokens: list[int]) -> list[int] | None:
    """Returns the nanoseconds of each mask and advance, or None if a token is refused."""
    fill_mask, advance, after_token = calls
    times = []
    for arguments in [(token, *after_token) for token in tokens]:
        started = perf_counter_ns()
        fill_mask()
        is_taken = advance(*arguments)
        times.append(perf_counter_ns() - started)
        if not is_taken:
            return None
    return times


def time_schema(
    engine: FastEngine, schema: Any, precompute: bool, instances: list[list[int]]
) -> dict[str, Any]:
    started = perf_counter_ns()
    grammar = engine.compile(schema, precompute)
    compiled = perf_counter_ns()
    engine.start(grammar).fill_mask()
    return {
        "outcome": "timed",
        "compile": compiled - started,
        "first_mask": perf_counter_ns() - started,
        "steps": [time_steps(engine.start(grammar), tokens) for tokens in instances],
    }


if __name__ == "__main__":
    name, tokenizer = sys.argv[1:]
    serve_schemas(
        lambda: partial(time_schema, ENGINES[name](tokenizer)),
        schema=_WARM_UP_SCHEMA,
        precompute=True,
        instances=[[100]],
    )
