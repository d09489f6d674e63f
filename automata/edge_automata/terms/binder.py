"""Binding terms to a grammar, in stages from the slowest to change, each with a cache."""

from __future__ import annotations

from functools import lru_cache, partial

from edge_automata.grammar import Compiled, Grammar, compiled_for
from edge_automata.specs import Spec, Template, Tools
from edge_automata.tables.tables import Tables
from edge_automata.terms import roles
from edge_automata.terms.narrowing import narrowed
from edge_automata.terms.phrases import Wording
from edge_automata.terms.record import Terms, TermsError
from edge_automata.terms.slots import Contents, Filling
from edge_automata.terms.tokens import TokenList
from edge_automata.vocabulary import Vocabulary

_TOKEN_LISTS = 4
_GRAMMARS = 16
"""How many results each stage keeps."""


class Binder:
    """Threads may share one."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._token_lists = lru_cache(_TOKEN_LISTS)(partial(TokenList, vocabulary))
        self._suited = lru_cache(_GRAMMARS)(partial(compiled_for, vocabulary=vocabulary))
        self._narrowed = lru_cache(_GRAMMARS)(partial(narrowed, vocabulary=vocabulary))
        self._filled = lru_cache(_GRAMMARS)(Filling(vocabulary, _GRAMMARS).tables)
        self._spelled = lru_cache(_GRAMMARS)(TokenList.spelling)

    def bind(self, grammar: Grammar | None, terms: Terms) -> Tables | None:
        """With no grammar, free text under the terms; None where nothing constrains that."""
        compiled = None if grammar is None else self._suited(grammar)
        contents = _contents(grammar, compiled, terms)
        tokens = None
        if terms.ban_tokens or terms.allow_tokens is not None:
            allowed = None if terms.allow_tokens is None else frozenset(terms.allow_tokens)
            tokens = self._token_lists(frozenset(terms.ban_tokens), allowed)
        respelled = bool(tokens and compiled and tokens.lacks_letters_of_keys(compiled.tables))
        if terms.ban or terms.require or respelled or (tokens and compiled is None):
            wording = Wording(tuple(terms.ban), tuple(terms.require), terms.match_case)
            compiled = self._narrowed(grammar, wording, respelled)
        if compiled is None:
            return None
        tables = self._filled(compiled, contents) if compiled.slots else compiled.tables
        ends_anywhere = grammar is None and not terms.require
        return self._spelled(tokens, tables, ends_anywhere) if tokens else tables


def _contents(grammar: Grammar | None, compiled: Compiled | None, terms: Terms) -> Contents:
    """What the slots take of the terms. Each list has a slot, and each slot a list."""
    names = frozenset() if compiled is None else compiled.lists
    unknown = terms.lists.keys() - names
    if unknown and grammar is not None:
        unknown -= lists_of_tools(grammar.spec)
    if unknown:
        known = f"it has {', '.join(map(repr, sorted(names)))}" if names else "it has none"
        reason = f"the grammar has no x-edge-list named {min(unknown)!r} ({known}); remove it"
        raise TermsError(reason, "lists")
    if missing := names - terms.lists.keys():
        reason = f"the grammar takes a value from the list {min(missing)!r}; give that list"
        raise TermsError(reason, "lists")
    extracts = compiled is not None and roles.SPAN in compiled.slots.values()
    lists = tuple((name, tuple(terms.lists[name])) for name in sorted(names))
    return Contents(lists, tuple(terms.source) if extracts else ())


def lists_of_tools(spec: Spec) -> set[str]:
    """A tool that `tool_choice` rules out has no slots, yet its lists are no mistake."""
    parts = spec.slots.values() if isinstance(spec, Template) else [spec]
    pending: list[object] = [tool for it in parts if isinstance(it, Tools) for tool in it.tools]
    names = set()
    for value in pending:
        if isinstance(value, dict):
            pending += value.values()
            if isinstance(name := value.get(roles.LIST_KEYWORD), str):
                names.add(name)
        elif isinstance(value, list):
            pending += value
    return names
