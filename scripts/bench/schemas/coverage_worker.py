"""The worker of schema_coverage.py: checks which instances of a schema an engine accepts.

An instance is accepted if each token is in the mask before it, and the last mask allows an end
token. A schema passes if it compiles and every instance is judged correctly, or if it is refused
for matching nothing and no instance is valid.

Each environment has only one of the engines, so each is imported in its constructor.
"""

import json
import re
import resource
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from contenders.worker import serve

SchemaHandler = Callable[..., dict[str, Any]]

_MAX_MEMORY_BYTES = 6 << 30
_MAX_REASON_LENGTH = 300
_MATCHES_NOTHING = re.compile("matches nothing|unsatisfiable|cannot accept any value", re.I)


class SchemaRefusedError(Exception):
    """The engine says that it cannot compile the schema."""

    @property
    def matches_nothing(self) -> bool:
        return bool(_MATCHES_NOTHING.search(str(self)))


class StrictEngine(Protocol):
    """An engine that is configured to follow the JSON Schema specification as closely as it can."""

    end_tokens: Sequence[int]

    def compile(self, schema: Any) -> Any: ...

    def start(self, grammar: Any) -> Any: ...

    def compute_mask(self, matcher: Any) -> Any:
        """Returns int32[ceil(V/32)], where token t is bit t % 32 of word t // 32."""

    def advance(self, matcher: Any, token: int) -> None: ...


class StrictEdgeDecode:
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
            raise SchemaRefusedError(str(error)) from None

    def start(self, grammar: Any) -> Any:
        return grammar.matcher()

    def compute_mask(self, matcher: Any) -> Any:
        matcher.fill_mask(self._mask)
        return self._mask

    def advance(self, matcher: Any, token: int) -> None:
        if not matcher.advance(token):
            raise RuntimeError(f"token {token} is in the mask, but does not advance")


def load_llguidance_tokenizer(folder: str) -> Any:
    import llguidance

    settings = json.loads(Path(folder, "generation_config.json").read_text(encoding="utf-8"))
    return llguidance.LLTokenizer(
        Path(folder, "tokenizer.json").read_text(encoding="utf-8"),
        eos_token=settings["eos_token_id"],
        slices=llguidance.LLTokenizer.json_slices(),
    )


def load_xgrammar_tokenizer(folder: str) -> Any:
    import xgrammar
    from transformers import AutoTokenizer

    return xgrammar.TokenizerInfo.from_huggingface(AutoTokenizer.from_pretrained(folder))


class StrictLlguidance:
    """llguidance with ten times its default limits.

    `lenient` and `coerce_one_of` stay off, because they would accept invalid answers.
    """

    def __init__(self, folder: str) -> None:
        import llguidance

        self._matcher_type = llguidance.LLMatcher
        self._tokenizer = load_llguidance_tokenizer(folder)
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
            raise SchemaRefusedError(str(error)) from None
        matcher = self._matcher_type(self._tokenizer, grammar, log_level=0, limits=self._limits)
        if matcher.is_error():
            raise SchemaRefusedError(matcher.get_error())
        return matcher

    def start(self, grammar: Any) -> Any:
        return grammar.deep_copy()

    def compute_mask(self, matcher: Any) -> Any:
        mask = np.frombuffer(matcher.compute_bitmask(), np.int32)
        # After an error it offers the end token, to stop the model; that accepts nothing.
        return np.zeros_like(mask) if matcher.is_error() else mask

    def advance(self, matcher: Any, token: int) -> None:
        matcher.consume_token(token)


class StrictXgrammar:
    """xgrammar without `strict_mode`, which forbids undeclared keys that the schema allows."""

    def __init__(self, folder: str) -> None:
        import xgrammar

        info = load_xgrammar_tokenizer(folder)
        self._matcher_type = xgrammar.GrammarMatcher
        self._compiler = xgrammar.GrammarCompiler(info, cache_limit_bytes=1 << 30)
        self._mask = xgrammar.allocate_token_bitmask(1, info.vocab_size)
        self.end_tokens: Sequence[int] = info.stop_token_ids

    def compile(self, schema: Any) -> Any:
        try:
            source = json.dumps(schema, ensure_ascii=False)
            return self._compiler.compile_json_schema(source, strict_mode=False)
        except (RuntimeError, ValueError) as error:
            raise SchemaRefusedError(str(error)) from None

    def start(self, grammar: Any) -> Any:
        return self._matcher_type(grammar)

    def compute_mask(self, matcher: Any) -> Any:
        matcher.fill_next_token_bitmask(self._mask)
        return self._mask.numpy()[0]

    def advance(self, matcher: Any, token: int) -> None:
        if not matcher.accept_token(token):
            raise RuntimeError(f"token {token} is in the mask, but does not advance")


ENGINES: dict[str, Callable[[str], StrictEngine]] = {
    "edge-decode": StrictEdgeDecode,
    "llguidance": StrictLlguidance,
    "xgrammar": StrictXgrammar,
}


def accepts(engine: StrictEngine, grammar: Any, tokens: list[int]) -> bool:
    matcher = engine.start(grammar)
    for token in tokens:
        if not _is_allowed(engine.compute_mask(matcher), token):
            return False
        engine.advance(matcher, token)
    mask = engine.compute_mask(matcher)
    return any(_is_allowed(mask, token) for token in engine.end_tokens)


def score(engine: StrictEngine, schema: Any, tests: list[tuple[bool, list[int]]]) -> dict[str, Any]:
    try:
        grammar = engine.compile(schema)
    except SchemaRefusedError as refusal:
        is_right = refusal.matches_nothing and not any(valid for valid, _ in tests)
        return {"outcome": "pass" if is_right else "refused", "reason": _shorten(str(refusal))}
    wrong: dict[str, list[int]] = {}
    for index, (valid, tokens) in enumerate(tests):
        if accepts(engine, grammar, tokens) != valid:
            wrong.setdefault("valid_refused" if valid else "invalid_accepted", []).append(index)
    return {"outcome": "wrong" if wrong else "pass", **wrong}


def _is_allowed(mask: Any, token: int) -> bool:
    return bool(int(mask[token // 32]) >> token % 32 & 1)


def serve_schemas(set_up: Callable[[], SchemaHandler], **warm_up: Any) -> None:
    """Runs a worker with limited memory, in which an exception is the outcome of one schema.

    The request `warm_up` keeps one-time work, such as compiling kernels, off the first schema.
    """

    def set_up_guarded() -> SchemaHandler:
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
        handle = set_up()
        handle(**warm_up)
        return partial(_catch_errors, handle)

    serve(set_up_guarded)


def _catch_errors(handle: SchemaHandler, **request: Any) -> dict[str, Any]:
    try:
        return handle(**request)
    except Exception as error:
        return {"outcome": "crash", "reason": _shorten(repr(error))}


def _shorten(reason: str) -> str:
    return " ".join(reason.split())[:_MAX_REASON_LENGTH]


if __name__ == "__main__":
    name, tokenizer = sys.argv[1:]
    serve_schemas(
        lambda: partial(score, ENGINES[name](tokenizer)),
        schema={"type": "string"},
        tests=[(False, [])],
    )
