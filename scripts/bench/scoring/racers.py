"""Each engine at its fastest settings, on one thread, with its cheapest calls from Python.

All are set to the same language: `json.dumps`' spacing, with undeclared keys allowed.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from scoring.engines import llguidance_tokenizer, xgrammar_tokenizer


class Calls(NamedTuple):
    fill_mask: Callable[[], object]
    advance: Callable[..., bool]
    after_token: tuple[object, ...] = ()
    """The arguments of `advance` that follow the token."""


class Racer(Protocol):
    def compile(self, schema: Any, precompute: bool) -> Any: ...

    def start(self, grammar: Any) -> Calls: ...


class EdgeDecode:
    def __init__(self, folder: str) -> None:
        import edge_automata

        self._package = edge_automata
        self._vocabulary = edge_automata.Vocabulary.load(folder)
        self._mask = np.zeros((len(self._vocabulary) + 31) // 32, np.int32)

    def compile(self, schema: Any, precompute: bool) -> Any:
        spec = self._package.JsonSchema(schema, extra_keys=True)
        return self._package.compile_grammar(spec, self._vocabulary, precompute)

    def start(self, grammar: Any) -> Calls:
        matcher = grammar.matcher()
        return Calls(partial(matcher.fill_mask, self._mask), matcher.advance)


class Llguidance:
    """It has no full compile. One matcher serves all instances, so it keeps what it has learnt."""

    def __init__(self, folder: str) -> None:
        import llguidance

        self._matcher_type = llguidance.LLMatcher
        self._tokenizer = llguidance_tokenizer(folder)
        self._mask = np.zeros((self._tokenizer.vocab_size + 31) // 32, np.int32)
        self._buffer = (self._mask.ctypes.data, self._mask.nbytes)

    def compile(self, schema: Any, precompute: bool) -> Any:
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = self._matcher_type.grammar_from_json_schema(schema, spacing)
        matcher = self._matcher_type(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def start(self, grammar: Any) -> Calls:
        grammar.reset()
        return Calls(partial(grammar.unsafe_compute_mask_ptr, *self._buffer), grammar.consume_token)


class Xgrammar:
    """Always compiles in full, with its cache of rules on. Its Python wrappers are passed by."""

    def __init__(self, folder: str) -> None:
        import tvm_ffi
        import xgrammar

        info = xgrammar_tokenizer(folder)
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

    def start(self, grammar: Any) -> Calls:
        handle = self._matcher_type(grammar)._handle
        fill_mask = partial(handle.fill_next_token_bitmask, self._mask, 0, False)
        return Calls(fill_mask, handle.accept_token, (False,))


RACERS: dict[str, Callable[[str], Racer]] = {
    "edge-decode": EdgeDecode,
    "llguidance": Llguidance,
    "xgrammar": Xgrammar,
}
