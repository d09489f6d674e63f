"""Prepares a grammar for one request: compiles or loads it, then binds the request's terms."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import BinaryIO
from weakref import WeakKeyDictionary

import numpy as np

from edge_automata.frontends.specs import Spec, get_validators, set_validators
from edge_automata.frontends.specs.serialization import dump_spec, load_spec
from edge_automata.grammar import Grammar, compile_grammar, load_stored_grammar
from edge_automata.kernels import earley, masks
from edge_automata.kernels.layout import FIRST
from edge_automata.parse import Parse, count_min_tokens
from edge_automata.runtime.lookahead import Lookahead
from edge_automata.runtime.matchers import BudgetMatcher, GrammarMatcher, Mask
from edge_automata.tables.file import read_stream
from edge_automata.tables.tables import Tables
from edge_automata.tables.token_index import get_token_index
from edge_automata.terms import Terms
from edge_automata.terms.binder import TermsBinder
from edge_automata.terms.token_boundaries import get_byte_tables
from edge_automata.vocabulary import Vocabulary


def compile_for_request(spec: Spec, vocabulary: Vocabulary) -> Grammar:
    """Compiles quickly, by computing each token mask only when it is first needed.

    The spec is serialized and reloaded first, so that it means the same here as in a bundle.
    """
    stored = load_spec(dump_spec(spec))
    set_validators(stored, get_validators(spec))
    return compile_grammar(stored, vocabulary, precompute=False)


def make_spec_key(spec: Spec) -> Hashable:
    """Returns a cache key that is equal for specs with the same grammar and validators."""
    return dump_spec(spec), *get_validators(spec)


def read_grammar(file: BinaryIO, vocabulary: Vocabulary, name: str) -> Grammar:
    """Loads a stored grammar from an open file. Errors refer to the file as `name`."""
    return load_stored_grammar(read_stream(file, name), vocabulary, name)


@dataclass(frozen=True, eq=False)
class BoundGrammar:
    """A grammar, or free text, under one request's lists, bans and required phrases."""

    min_tokens: int
    """The tokens in one short answer. With this `max_tokens`, steering always finishes."""
    _vocabulary: Vocabulary
    _tables: Tables | Mask
    """For unconstrained text, only the mask of the tokens that exist."""

    @property
    def is_free(self) -> bool:
        """Whether every token is allowed everywhere, control tokens too."""
        return not isinstance(self._tables, Tables)

    def matcher(self, budget: int, steers: bool) -> BudgetMatcher:
        """Returns a matcher at the start of an answer of at most `budget` tokens."""
        if isinstance(self._tables, Tables):
            return GrammarMatcher(self._tables, self._vocabulary, budget, steers)
        return BudgetMatcher(self._vocabulary, budget, self._tables)

    def make_lookahead(self) -> Lookahead:
        """Returns a walker that checks draft text against the grammar, for speculative decoding."""
        return Lookahead(
            get_byte_tables(self._tables) if isinstance(self._tables, Tables) else None
        )


class GrammarBinder:
    """Binds grammars to requests' terms for one model, and caches the results. Thread-safe."""

    def __init__(self, vocabulary: Vocabulary, context: int) -> None:
        self._vocabulary = vocabulary
        self._context = context
        self._binder = TermsBinder(vocabulary)
        self._min_tokens: WeakKeyDictionary[Tables, int] = WeakKeyDictionary()
        self._free: BoundGrammar | None = None

    def bind(self, grammar: Grammar | None, terms: Terms) -> BoundGrammar:
        """Applies `terms` to a grammar, or to free text if it is None. Raises TermsError."""
        tables = self._binder.bind(grammar, terms)
        if tables is None:
            if self._free is None:
                self._free = BoundGrammar(0, self._vocabulary, self._mask_existing_tokens())
            return self._free
        if tables not in self._min_tokens:
            self._min_tokens[tables] = count_min_tokens(tables, self._context)
        return BoundGrammar(self._min_tokens[tables], self._vocabulary, tables)

    def _mask_existing_tokens(self) -> Mask:
        texts = self._vocabulary.token_bytes
        exists = np.zeros(32 * get_token_index(self._vocabulary).mask_words, np.bool_)
        exists[: len(texts)] = list(map(bool, texts))
        return np.packbits(exists, bitorder="little").view(np.int32)


def warm_up_matcher(grammar: Grammar, vocabulary: Vocabulary, answer: str) -> None:
    """Calls the kernels that only `Grammar` and `Matcher` use, so that they get cached too."""
    grammar.accepts(answer)
    matcher, mask = grammar.matcher(), np.zeros(get_token_index(vocabulary).mask_words, np.int32)
    matcher.forced_bytes()
    matcher.fill_mask(mask)
    if not matcher.is_accepting:
        matcher.advance(0)
    # A matcher calls these only when a row is missing or its chart is full.
    tables = grammar.adapt_to(vocabulary).tables
    Parse(tables).run_with_rows(masks.fill_mask, FIRST, mask)
    Parse(tables).run(earley.advance, FIRST, tables.token_index.trie, 0)
