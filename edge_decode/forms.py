"""Whatever a request gives as its grammar, made ready for one engine and kept for the next."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from edge_automata.grammar import Grammar, compile_grammar, tables_for
from edge_automata.parse import min_tokens
from edge_automata.specs import JsonSchema, Spec, dump_spec, is_pydantic_model, load_spec
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import Bundle
from edge_decode.describe import descriptions
from edge_decode.errors import BundleError, RequestError

GrammarLike = Spec | Grammar | str | type[Any] | dict[str, Any]

_KEPT = 32
"""How many grammars an engine keeps ready."""


@dataclass(frozen=True)
class Form:
    tables: Tables
    min_tokens: int
    is_json: bool
    descriptions: tuple[str, str]


def as_spec(grammar: GrammarLike) -> Any:
    """Wraps a bare schema or Pydantic model, and leaves any other grammar as it is."""
    is_schema = isinstance(grammar, dict | bool) or is_pydantic_model(grammar)
    if not (is_schema or isinstance(grammar, Spec | Grammar | str)):
        raise RequestError(
            f"grammar is a {type(grammar).__name__}. Give a spec such as Choice([...]), a Pydantic "
            "model, a compiled Grammar, or the name of one in the bundle"
        )
    return JsonSchema(grammar) if is_schema else grammar


class Forms:
    def __init__(self, bundle: Bundle, vocabulary: Vocabulary) -> None:
        # A closure, since a cached method would tie the engine's memory up in a cycle.
        @lru_cache(maxsize=_KEPT)
        def prepare(key: Grammar | str | bytes) -> Form:
            if isinstance(key, bytes):
                grammar = compile_grammar(load_spec(key), vocabulary, precompute=False)
            else:
                grammar = _stored(bundle, key, vocabulary) if isinstance(key, str) else key
            tables, spec = tables_for(grammar, vocabulary), grammar.spec
            return Form(
                tables, min_tokens(tables), isinstance(spec, JsonSchema), descriptions(spec)
            )

        self._prepare = prepare

    def get(self, grammar: Spec | Grammar | str) -> Form:
        return self._prepare(grammar if isinstance(grammar, Grammar | str) else dump_spec(grammar))


def _stored(bundle: Bundle, name: str, vocabulary: Vocabulary) -> Grammar:
    names = bundle.grammar_names()
    if name not in names:
        raise BundleError(
            f"{bundle.path}: has no grammar named {name[:80]!r} (it has: "
            f"{', '.join(names) or 'none'}). Add one with `edge-decode compile SRC --bundle "
            f"{bundle.path}`"
        )
    return Grammar.load(bundle.grammar_path(name), vocabulary)
