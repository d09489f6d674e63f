"""Applies a request's `Terms` to a grammar, in cached stages. What changes least comes first."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache, partial
from typing import Protocol

from edge_automata import roles
from edge_automata.compiler import CompiledRules
from edge_automata.frontends.specs import Spec, Template, Tools
from edge_automata.tables.tables import Tables
from edge_automata.terms.phrase_filter import compile_with_phrases
from edge_automata.terms.phrases import PhraseTerms
from edge_automata.terms.request import Terms, TermsError
from edge_automata.terms.slots import SlotFiller, SlotValues
from edge_automata.terms.token_filter import TokenFilter
from edge_automata.vocabulary import Vocabulary

_MAX_CACHED_FILTERS = 4
_MAX_CACHED_GRAMMARS = 16


class BindableGrammar(Hashable, Protocol):
    """What the binder needs of a `Grammar`, which itself uses the binder."""

    @property
    def spec(self) -> Spec: ...
    def adapt_to(self, vocabulary: Vocabulary) -> CompiledRules: ...


class TermsBinder:
    """Binds terms to grammars for one vocabulary. Thread-safe."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._make_token_filter = lru_cache(_MAX_CACHED_FILTERS)(partial(TokenFilter, vocabulary))
        self._adapt = lru_cache(_MAX_CACHED_GRAMMARS)(lambda grammar: grammar.adapt_to(vocabulary))
        self._apply_phrases = lru_cache(_MAX_CACHED_GRAMMARS)(
            lambda grammar, phrases, respell_keys: compile_with_phrases(
                grammar and grammar.spec, phrases, respell_keys, vocabulary
            )
        )
        self._fill_slots = lru_cache(_MAX_CACHED_GRAMMARS)(
            SlotFiller(vocabulary, _MAX_CACHED_GRAMMARS).fill
        )
        self._apply_token_filter = lru_cache(_MAX_CACHED_GRAMMARS)(TokenFilter.apply)

    def bind(self, grammar: BindableGrammar | None, terms: Terms) -> Tables | None:
        """Returns the tables of a grammar under `terms`. Raises TermsError.

        A grammar of None means free text. The result is None if nothing constrains that text.
        """
        compiled = None if grammar is None else self._adapt(grammar)
        slot_values = _collect_slot_values(grammar, compiled, terms)
        token_filter = None
        if terms.ban_tokens or terms.allow_tokens is not None:
            allowed = None if terms.allow_tokens is None else frozenset(terms.allow_tokens)
            token_filter = self._make_token_filter(frozenset(terms.ban_tokens), allowed)
        respell_keys = bool(
            token_filter and compiled and token_filter.breaks_key_spellings(compiled.tables)
        )
        if terms.ban or terms.require or respell_keys or (token_filter and compiled is None):
            phrases = PhraseTerms(tuple(terms.ban), tuple(terms.require), terms.match_case)
            compiled = self._apply_phrases(grammar, phrases, respell_keys)
        if compiled is None:
            return None
        tables = self._fill_slots(compiled, slot_values) if compiled.slots else compiled.tables
        ends_anywhere = grammar is None and not terms.require
        if token_filter is None:
            return tables
        return self._apply_token_filter(token_filter, tables, ends_anywhere)


def _collect_slot_values(
    grammar: BindableGrammar | None, compiled: CompiledRules | None, terms: Terms
) -> SlotValues:
    """Returns the lists and source that the grammar uses. Rejects missing and unknown lists."""
    names = frozenset() if compiled is None else compiled.lists
    unknown = terms.lists.keys() - names
    if unknown and grammar is not None:
        unknown -= find_tool_lists(grammar.spec)
    if unknown:
        known = f"it has {', '.join(map(repr, sorted(names)))}" if names else "it has none"
        reason = f"the grammar has no x-edge-list named {min(unknown)!r} ({known}); remove it"
        raise TermsError(reason, "lists")
    if missing := names - terms.lists.keys():
        reason = f"the grammar takes a value from the list {min(missing)!r}; give that list"
        raise TermsError(reason, "lists")
    extracts = compiled is not None and roles.SPAN in compiled.slots.values()
    lists = tuple((name, tuple(terms.lists[name])) for name in sorted(names))
    return SlotValues(lists, tuple(terms.source) if extracts else ())


def find_tool_lists(spec: Spec) -> set[str]:
    """Returns the names of the `x-edge-list` slots in all of a spec's tools.

    A tool that `tool_choice` rules out is not compiled, but a request may still give its lists.
    """
    parts = spec.slots.values() if isinstance(spec, Template) else [spec]
    pending: list[object] = [
        tool for part in parts if isinstance(part, Tools) for tool in part.tools
    ]
    names = set()
    for value in pending:
        if isinstance(value, dict):
            pending += value.values()
            if isinstance(name := value.get(roles.LIST_KEYWORD), str):
                names.add(name)
        elif isinstance(value, list):
            pending += value
    return names
