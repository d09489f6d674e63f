"""Each engine behind the same four verbs, set to follow the specification as closely as it can.

An environment holds only one of them, so each is imported where it is set up.
"""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

_MATCHES_NOTHING = re.compile("matches nothing|unsatisfiable|cannot accept any value", re.I)


class Refusal(Exception):
    """The engine says that it cannot compile the schema."""

    @property
    def matches_nothing(self) -> bool:
        return bool(_MATCHES_NOTHING.search(str(self)))


class Engine(Protocol):
    end_tokens: Sequence[int]

    def compile(self, schema: Any) -> Any: ...

    def start(self, grammar: Any) -> Any: ...

    def mask(self, matcher: Any) -> Any:
        """int32[ceil(V/32)]: token t is bit t % 32 of word t // 32."""

    def advance(self, matcher: Any, token: int) -> None: ...


class EdgeDecode:
    def __init__(self, folder: str) -> None:
        from edge_automata import Vocabulary

        self._vocabulary = Vocabulary.load(folder)
        self._mask = np.zeros((len(self._vocabulary) + 31) // 32, np.int32)
        self.end_tokens: Sequence[int] = self._vocabulary.end_tokens

    def compile(self, schema: Any) -> Any:
        from edge_automata import GrammarError, JsonSchema, compile_grammar

        try:
            spec = JsonSchema(schema, extra_keys=True)
            return compile_grammar(spec, self._vocabulary, precompute=False)
        except GrammarError as error:
            raise Refusal(str(error)) from None

    def start(self, grammar: Any) -> Any:
        return grammar.matcher()

    def mask(self, matcher: Any) -> Any:
        matcher.fill_mask(self._mask)
        return self._mask

    def advance(self, matcher: Any, token: int) -> None:
        if not matcher.advance(token):
            raise RuntimeError(f"token {token} is in the mask, but does not advance")


def llguidance_tokenizer(folder: str) -> Any:
    import llguidance

    settings = json.loads(Path(folder, "generation_config.json").read_text(encoding="utf-8"))
    return llguidance.LLTokenizer(
        Path(folder, "tokenizer.json").read_text(encoding="utf-8"),
        eos_token=settings["eos_token_id"],
        slices=llguidance.LLTokenizer.json_slices(),
    )


def xgrammar_tokenizer(folder: str) -> Any:
    import xgrammar
    from transformers import AutoTokenizer

    return xgrammar.TokenizerInfo.from_huggingface(AutoTokenizer.from_pretrained(folder))


class Llguidance:
    """Its limits are raised tenfold. `lenient` and `coerce_one_of` would admit invalid answers."""

    def __init__(self, folder: str) -> None:
        import llguidance

        self._matcher_type = llguidance.LLMatcher
        self._tokenizer = llguidance_tokenizer(folder)
        self._limits = llguidance.LLParserLimits(
            max_items_in_row=20_000,
            initial_lexer_fuel=10_000_000,
            step_lexer_fuel=2_000_000,
            step_max_items=500_000,
            max_lexer_states=2_500_000,
            max_grammar_size=5_000_000,
            verbose_errors=False,
        )
        self.end_tokens: Sequence[int] = self._tokenizer.eos_tokens

    def compile(self, schema: Any) -> Any:
        # Options can be given only with an object.
        options = {"json_allow_general_unicode_escapes": True} if isinstance(schema, dict) else None
        try:
            grammar = self._matcher_type.grammar_from_json_schema(json.dumps(schema), options)
        except ValueError as error:
            raise Refusal(str(error)) from None
        matcher = self._matcher_type(self._tokenizer, grammar, log_level=0, limits=self._limits)
        if matcher.is_error():
            raise Refusal(matcher.get_error())
        return matcher

    def start(self, grammar: Any) -> Any:
        return grammar.deep_copy()

    def mask(self, matcher: Any) -> Any:
        mask = np.frombuffer(matcher.compute_bitmask(), np.int32)
        # After an error it offers the end token, to stop the model; that accepts nothing.
        return np.zeros_like(mask) if matcher.is_error() else mask

    def advance(self, matcher: Any, token: int) -> None:
        matcher.consume_token(token)


class Xgrammar:
    """`strict_mode` is off, since it forbids the undeclared keys that the specification allows."""

    def __init__(self, folder: str) -> None:
        import xgrammar

        info = xgrammar_tokenizer(folder)
        self._matcher_type = xgrammar.GrammarMatcher
        self._compiler = xgrammar.GrammarCompiler(info, cache_limit_bytes=1 << 30)
        self._mask = xgrammar.allocate_token_bitmask(1, info.vocab_size)
        self.end_tokens: Sequence[int] = info.stop_token_ids

    def compile(self, schema: Any) -> Any:
        try:
            source = json.dumps(schema, ensure_ascii=False)
            return self._compiler.compile_json_schema(source, strict_mode=False)
        except (RuntimeError, ValueError) as error:
            raise Refusal(str(error)) from None

    def start(self, grammar: Any) -> Any:
        return self._matcher_type(grammar)

    def mask(self, matcher: Any) -> Any:
        matcher.fill_next_token_bitmask(self._mask)
        return self._mask.numpy()[0]

    def advance(self, matcher: Any, token: int) -> None:
        if not matcher.accept_token(token):
            raise RuntimeError(f"token {token} is in the mask, but does not advance")


ENGINES: dict[str, Callable[[str], Engine]] = {
    "edge-decode": EdgeDecode,
    "llguidance": Llguidance,
    "xgrammar": Xgrammar,
}
