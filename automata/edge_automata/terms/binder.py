"""Binding terms to a grammar, in stages from the slowest to change, each with a cache."""

from __future__ import annotations

from functools import lru_cache, partial

from edge_automata.compiler import NoAnswerError
from edge_automata.grammar import Compiled, Grammar, compiled_for
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.tables.rows import stored_rows
from edge_automata.tables.tables import Tables
from edge_automata.terms import roles
from edge_automata.terms.narrowing import narrowed
from edge_automata.terms.phrases import Wording
from edge_automata.terms.record import Terms, TermsError
from edge_automata.terms.slots import Contents, filled
from edge_automata.terms.tokens import smaller_vocabulary
from edge_automata.vocabulary import Vocabulary

_VOCABULARIES = 4
_GRAMMARS = 16
"""How many results each stage keeps."""


class Binder:
    """Threads may share one."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._smaller = lru_cache(_VOCABULARIES)(partial(smaller_vocabulary, vocabulary))
        self._suited = lru_cache(_GRAMMARS)(partial(compiled_for, vocabulary=vocabulary))
        self._narrowed = lru_cache(_GRAMMARS)(partial(_narrowed, vocabulary))
        self._filled = lru_cache(_GRAMMARS)(filled)

    def bind(self, grammar: Grammar | None, terms: Terms) -> Tables | None:
        """With no grammar, free text under the terms; None where nothing constrains that."""
        own = None if grammar is None else self._suited(grammar)
        contents = _contents(own, terms)
        vocabulary = self._vocabulary
        if terms.ban_tokens or terms.allow_tokens is not None:
            allowed = None if terms.allow_tokens is None else frozenset(terms.allow_tokens)
            vocabulary = self._smaller(frozenset(terms.ban_tokens), allowed)
        compiled = own
        if terms.ban or terms.require or vocabulary is not self._vocabulary:
            wording = Wording(tuple(terms.ban), tuple(terms.require), terms.match_case)
            compiled = self._narrowed(grammar, own, wording, vocabulary)
        if compiled is None:
            return None
        return self._filled(compiled, contents, vocabulary) if compiled.slots else compiled.tables


def _contents(compiled: Compiled | None, terms: Terms) -> Contents:
    """What the slots take of the terms. Each list has a slot, and each slot a list."""
    names = frozenset() if compiled is None else compiled.lists
    if unknown := terms.lists.keys() - names:
        known = f"it has {', '.join(map(repr, sorted(names)))}" if names else "it has none"
        reason = f"the grammar has no x-edge-list named {min(unknown)!r} ({known}); remove it"
        raise TermsError(reason, "lists")
    if missing := names - terms.lists.keys():
        reason = f"the grammar takes a value from the list {min(missing)!r}; give that list"
        raise TermsError(reason, "lists")
    extracts = compiled is not None and roles.SPAN in compiled.slots.values()
    lists = tuple((name, tuple(terms.lists[name])) for name in sorted(names))
    return Contents(lists, tuple(terms.source) if extracts else ())


def _narrowed(
    whole: Vocabulary,
    grammar: Grammar | None,
    own: Compiled | None,
    wording: Wording,
    vocabulary: Vocabulary,
) -> Compiled:
    lexicon = lexicon_of(vocabulary)
    if own is not None and not wording.ban and not wording.require:
        automaton, before = own.tables.automaton, own.tables.lexicon
        if (lexicon.alphabet, lexicon.control_tokens) == (before.alphabet, before.control_tokens):
            rows = stored_rows(automaton, lexicon, precompute=False)
            return Compiled(Tables(automaton, rows, lexicon), own.slots)
    try:
        return narrowed(None if grammar is None else grammar.spec, wording, whole, vocabulary)
    except NoAnswerError:
        raise TermsError(
            "the tokens that are left spell no answer one character at a time; "
            "keep the token of each single character that it needs",
            "ban_tokens and allow_tokens",
        ) from None
