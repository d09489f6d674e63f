"""`Grammar`: a grammar compiled for one vocabulary, either from a spec or from a stored file."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from edge_automata import roles
from edge_automata.compiler import (
    REVISION,
    CompiledRules,
    assemble_tables,
    build_automata,
    find_slots,
    plan_automata,
)
from edge_automata.errors import GrammarError
from edge_automata.forks import delaying_forks
from edge_automata.frontends.specs import (
    JsonSchema,
    Lark,
    Spec,
    Template,
    Tools,
    get_validators,
    set_validators,
    wrap_schema,
)
from edge_automata.frontends.specs.serialization import dump_spec, load_spec
from edge_automata.frontends.tools.formats import resolve_tool_formats
from edge_automata.fsm.compile_budget import share_compile_budget
from edge_automata.fsm.dfa import TOKEN
from edge_automata.jit.arrays import read_only
from edge_automata.kernels import earley
from edge_automata.kernels.layout import FIRST, ROOT_RULE, Automaton
from edge_automata.matcher import Matcher
from edge_automata.parse import Parse, count_min_tokens
from edge_automata.tables import file
from edge_automata.tables.tables import Tables
from edge_automata.tables.token_index import TokenIndex, get_token_index
from edge_automata.tables.validation import find_invalid_table
from edge_automata.terms import Terms, TermsError
from edge_automata.terms.binder import TermsBinder
from edge_automata.terms.token_boundaries import can_spell, get_byte_tables
from edge_automata.vocabulary import Vocabulary

_log = logging.getLogger("edge_decode.grammar")

_OTHER_TOKENIZER = "was compiled for another tokenizer; compile its source for this one"


@delaying_forks()
def compile_grammar(
    spec: Spec | dict[str, Any] | bool | type, vocabulary: Vocabulary, precompute: bool = True
) -> Grammar:
    """Compiles a spec for one vocabulary. Raises GrammarError if the spec cannot be enforced.

    A plain schema or a Pydantic class stands for its `JsonSchema`. Without `precompute`, compiling
    is faster and each token mask is computed when first needed.
    """
    spec = wrap_schema(spec)
    if not isinstance(spec, Spec):
        raise GrammarError(
            "a grammar is a spec such as JsonSchema, Regex, Choice or Tools, a schema as a dict, "
            f"or a Pydantic class, not {type(spec).__name__}"
        )
    check_for_mistakes(spec)
    return _compile(spec, vocabulary, precompute)


def check_for_mistakes(spec: Spec) -> None:
    """Raises GrammarError for a schema that would compile but not do what was plainly meant."""
    if isinstance(spec, JsonSchema | Tools | Template | Lark):
        # Imported lazily, so that a device that only loads tables skips the front ends.
        from edge_automata.frontends.mistakes import find_mistakes

        for mistake in find_mistakes(spec):
            raise mistake


def _compile(spec: Spec, vocabulary: Vocabulary, precompute: bool) -> Grammar:
    """Compiles without `check_for_mistakes`, so that sources stored by earlier releases open."""
    spec = resolve_tool_formats(spec, vocabulary)
    with share_compile_budget():
        rules = build_automata(spec, vocabulary, get_token_index(vocabulary).alphabet)
        rules, plans = plan_automata(rules, vocabulary)
    compiled = CompiledRules(
        assemble_tables(rules, plans, vocabulary, precompute), find_slots(rules)
    )
    return Grammar(compiled, dump_spec(spec), vocabulary, get_validators(spec))


class Grammar:
    """A compiled grammar. Create one with `compile_grammar` or `Grammar.load`. Thread-safe."""

    def __init__(
        self,
        compiled: CompiledRules,
        source: bytes,
        vocabulary: Vocabulary,
        validators: Sequence[Any] = (),
    ) -> None:
        self._compiled, self._tables = compiled, compiled.tables
        self._source, self._validators = source, validators
        self._vocabulary = vocabulary

    @classmethod
    def load(cls, path: str | PathLike[str], vocabulary: Vocabulary) -> Grammar:
        """Reads a file that `save` wrote for the same tokenizer."""
        return load_stored_grammar(file.read(Path(path)), vocabulary, str(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the grammar to a file. The same spec and vocabulary always give the same bytes."""
        slots = self._compiled.slots
        second_line = b"\n" + json.dumps(slots).encode() if slots else b""
        file.write(Path(path), self._tables, self._source + second_line, self._compiled.revision)

    @cached_property
    def spec(self) -> Spec:
        """The spec that this grammar was compiled from. A loaded one has no Pydantic classes."""
        spec = load_spec(self._source)
        set_validators(spec, self._validators)
        return spec

    @property
    def lists(self) -> frozenset[str]:
        """The names of the lists that a request must give."""
        return self._compiled.lists

    @cached_property
    def min_tokens(self) -> int:
        """The tokens in one short answer. With this `max_tokens`, steering always finishes.

        A slot counts as the shortest string that it could hold, so a request may need more.
        """
        return count_min_tokens(self._tables)

    def accepts(self, text: str, terms: Terms | None = None) -> bool:
        """Returns whether `text` is a complete answer that the vocabulary's tokens can spell."""
        data, tables = text.encode(errors="surrogatepass"), self._bind_terms(terms)
        if tables is not get_byte_tables(tables) and not can_spell(data, tables.token_index):
            return False
        parse = Parse(get_byte_tables(tables))
        symbols = np.frombuffer(data, np.uint8).astype(np.int32)
        end = parse.run(earley.scan_all, FIRST, read_only(symbols))
        return end != earley.REFUSED and parse.run(earley.is_accepting, end)

    def matcher(self, terms: Terms | None = None) -> Matcher:
        """Returns a matcher at the start of an answer. A grammar with slots needs `terms`."""
        return Matcher(Parse(self._bind_terms(terms)))

    def adapt_to(self, vocabulary: Vocabulary) -> CompiledRules:
        """Returns the compiled rules for a vocabulary with the same tokens. Internal.

        The vocabulary may have other end tokens and control tokens than the one compiled for.
        """
        compiled, tables, token_index = self._compiled, self._tables, get_token_index(vocabulary)
        if tables.token_index is token_index:
            return compiled
        if tables.token_index.fingerprint != token_index.fingerprint:
            raise GrammarError(_OTHER_TOKENIZER, "the grammar")
        if _fits_vocabulary(tables.automaton, tables.token_index.control_tokens, token_index):
            return replace(compiled, tables=Tables(tables.automaton, tables.stored, token_index))
        return _compile(self.spec, vocabulary, precompute=False)._compiled

    def _bind_terms(self, terms: Terms | None) -> Tables:
        if terms is None and not self._compiled.slots:
            return self._tables
        if not isinstance(terms, Terms | None):
            raise TermsError(f"must be a Terms, not {type(terms).__name__}", "terms")
        tables = self._binder.bind(self, terms or Terms())
        assert tables is not None
        return tables

    @cached_property
    def _binder(self) -> TermsBinder:
        return TermsBinder(self._vocabulary)


def get_vocabulary(grammar: Grammar) -> Vocabulary:
    """Returns the grammar's vocabulary. It is a function, to keep it out of the public class."""
    return grammar._vocabulary


def load_stored_grammar(stored: file.StoredGrammar, vocabulary: Vocabulary, place: str) -> Grammar:
    """Validates a file's tables, or recompiles them if they are outdated. Errors name `place`."""
    token_index = get_token_index(vocabulary)
    if stored.fingerprint != token_index.fingerprint:
        raise GrammarError(_OTHER_TOKENIZER, place)
    source, _, second_line = stored.source.partition(b"\n")
    is_usable = _fits_vocabulary(stored.automaton, stored.control_tokens, token_index)
    is_current = is_usable and stored.compiler >= REVISION
    if not is_current and (recompiled := _recompile(source, vocabulary, place, is_usable)):
        return recompiled
    slots = _read_slots(second_line, len(stored.automaton.rules))
    table = find_invalid_table(stored.automaton, stored.rows, token_index)
    if table or slots is None:
        raise GrammarError(f"its table of {table or 'slots'} is damaged; compile it again", place)
    tables = Tables(stored.automaton, stored.rows, token_index)
    return Grammar(CompiledRules(tables, slots, stored.compiler), source, vocabulary)


def _recompile(
    source: bytes, vocabulary: Vocabulary, place: str, has_tables: bool
) -> Grammar | None:
    """Compiles a stored source. Returns None if that fails but the stored tables are usable."""
    spec = grammar = None
    try:
        spec = load_spec(source)
        grammar = _compile(spec, vocabulary, precompute=True)
        check_for_mistakes(spec)
    except GrammarError as error:
        if grammar is None and (spec is None or not has_tables):
            raise GrammarError(str(error), place) from error
        _log.warning(
            "%s: still in use, but its source would now be refused, so fix it and compile it "
            "again: %s",
            place,
            error,
        )
    return grammar


def _read_slots(line: bytes, rules: int) -> dict[int, str] | None:
    """Parses the JSON line after a stored source. Returns None if it is damaged."""
    try:
        slots = {int(rule): role for rule, role in json.loads(line or b"{}").items()}
        is_valid = all(
            ROOT_RULE <= at < rules and roles.is_slot(role) for at, role in slots.items()
        )
    except (ValueError, AttributeError):
        return None
    return slots if is_valid else None


def _fits_vocabulary(
    automaton: Automaton, control_tokens: list[int], token_index: TokenIndex
) -> bool:
    """Returns whether tables compiled with `control_tokens` are valid for this vocabulary.

    A bare tokenizer.json names neither end tokens nor control tokens, so both can differ at load.
    """
    names_an_end_token = np.isin(automaton.edges["low"], TOKEN + token_index.trie.ends).any()
    return control_tokens == token_index.control_tokens and not names_an_end_token
