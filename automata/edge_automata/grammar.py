"""A compiled grammar: made from a spec or loaded from a file, for one vocabulary."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edge_automata.automaton.rules import RuleAutomaton
from edge_automata.automaton.symbols import TOKEN
from edge_automata.automaton.work import metered
from edge_automata.compiler import REVISION, assemble, build, plan, settled
from edge_automata.dumps import dump_spec, load_spec
from edge_automata.errors import GrammarError
from edge_automata.forks import delaying_forks
from edge_automata.kernels import earley
from edge_automata.matcher import Matcher
from edge_automata.parse import Parse, min_tokens
from edge_automata.specs import (
    JsonSchema,
    Spec,
    Template,
    Tools,
    pydantic_models_of,
    restore_pydantic_models,
)
from edge_automata.tables import file
from edge_automata.tables.layout import FIRST, ROOT_RULE, Automaton, read_only
from edge_automata.tables.lexicon import Lexicon, lexicon_of
from edge_automata.tables.tables import Tables
from edge_automata.tables.validate import find_fault
from edge_automata.terms import Terms, TermsError, roles
from edge_automata.terms.marked import is_spelled, over_bytes
from edge_automata.vocabulary import Vocabulary

if TYPE_CHECKING:
    from edge_automata.terms.binder import Binder

_log = logging.getLogger("edge_decode.grammar")

_OTHER_TOKENIZER = "was compiled for another tokenizer; compile its source for this one"


@dataclass(frozen=True, eq=False)
class Compiled:
    """Tables, and the role of each of their rules that is a slot for a request to fill."""

    tables: Tables
    slots: dict[int, str] = field(default_factory=dict)
    revision: int = REVISION
    """Of the compiler that made the tables."""

    @cached_property
    def lists(self) -> frozenset[str]:
        named = (role for role in self.slots.values() if role != roles.SPAN)
        return frozenset(role.removeprefix(roles.LIST) for role in named)


def slots_in(rules: list[RuleAutomaton]) -> dict[int, str]:
    return {at: rule.role for at, rule in enumerate(rules, ROOT_RULE) if roles.is_slot(rule.role)}


@delaying_forks()
def compile_grammar(spec: Spec, vocabulary: Vocabulary, precompute: bool = True) -> Grammar:
    """Raises GrammarError. Without `precompute`, each mask is worked out when first needed."""
    if not isinstance(spec, Spec):
        raise GrammarError(
            "a grammar is a spec such as JsonSchema, Regex, Choice or Tools, "
            f"not {type(spec).__name__}"
        )
    refuse_mistakes(spec)
    return _compile(spec, vocabulary, precompute)


def refuse_mistakes(spec: Spec) -> None:
    """Raises for a schema that would compile, but to less than its author plainly meant."""
    if isinstance(spec, JsonSchema | Tools | Template):
        # Imported here, so that a device that only loads tables never pays for the front ends.
        from edge_automata.review.mistakes import mistakes_in

        for mistake in mistakes_in(spec):
            raise mistake


def _compile(spec: Spec, vocabulary: Vocabulary, precompute: bool) -> Grammar:
    """Without looking for mistakes, which an earlier release may have let into a stored source."""
    spec = settled(spec, vocabulary)
    with metered():
        rules, plans = plan(build(spec, vocabulary, lexicon_of(vocabulary).alphabet), vocabulary)
    compiled = Compiled(assemble(rules, plans, vocabulary, precompute), slots_in(rules))
    return Grammar(compiled, dump_spec(spec), vocabulary, pydantic_models_of(spec))


class Grammar:
    """Made by `compile_grammar` or `load`. Threads may share one."""

    def __init__(
        self, compiled: Compiled, source: bytes, vocabulary: Vocabulary, models: Sequence[Any] = ()
    ) -> None:
        self._compiled, self._tables = compiled, compiled.tables
        self._source, self._models = source, models
        self._vocabulary = vocabulary

    @classmethod
    def load(cls, path: str | PathLike[str], vocabulary: Vocabulary) -> Grammar:
        """Reads a file that `save` wrote for the same tokenizer."""
        return grammar_from(file.read(Path(path)), vocabulary, str(path))

    def save(self, path: str | PathLike[str]) -> None:
        """The same spec, options and vocabulary give the same bytes."""
        slots = self._compiled.slots
        second_line = b"\n" + json.dumps(slots).encode() if slots else b""
        file.write(Path(path), self._tables, self._source + second_line, self._compiled.revision)

    @cached_property
    def spec(self) -> Spec:
        """What this grammar was compiled from. Its Pydantic classes are kept, but never saved."""
        spec = load_spec(self._source)
        restore_pydantic_models(spec, self._models)
        return spec

    @property
    def lists(self) -> frozenset[str]:
        """The names of the lists that a request must give."""
        return self._compiled.lists

    @cached_property
    def min_tokens(self) -> int:
        """The budget within which an answer is sure to be finished: one short answer's tokens.

        A slot counts as the shortest string that it could be given, so terms may call for more.
        """
        return min_tokens(self._tables)

    def accepts(self, text: str, terms: Terms | None = None) -> bool:
        """Whether `text` is a whole answer that the vocabulary can spell."""
        data, tables = text.encode(errors="surrogatepass"), self._bound(terms)
        if tables is not over_bytes(tables) and not is_spelled(data, tables.lexicon):
            return False
        parse, symbols = Parse(over_bytes(tables)), np.frombuffer(data, np.uint8).astype(np.int32)
        end = parse.run(earley.scan_all, FIRST, read_only(symbols))
        return end != earley.REFUSED and parse.run(earley.is_accepting, end)

    def matcher(self, terms: Terms | None = None) -> Matcher:
        """A grammar with slots needs `terms` that fill them."""
        return Matcher(Parse(self._bound(terms)))

    def _bound(self, terms: Terms | None) -> Tables:
        if terms is None and not self._compiled.slots:
            return self._tables
        if not isinstance(terms, Terms | None):
            raise TermsError(f"must be a Terms, not {type(terms).__name__}", "terms")
        tables = self._binder.bind(self, terms or Terms())
        assert tables is not None
        return tables

    @cached_property
    def _binder(self) -> Binder:
        from edge_automata.terms.binder import Binder

        return Binder(self._vocabulary)


def grammar_from(stored: file.StoredGrammar, vocabulary: Vocabulary, place: str) -> Grammar:
    lexicon = lexicon_of(vocabulary)
    if stored.fingerprint != lexicon.fingerprint:
        raise GrammarError(_OTHER_TOKENIZER, place)
    source, _, second_line = stored.source.partition(b"\n")
    is_usable = _suits(stored.automaton, stored.control_tokens, lexicon)
    is_current = is_usable and stored.compiler >= REVISION
    if not is_current and (again := _compile_again(source, vocabulary, place, is_usable)):
        return again
    slots = _read_slots(second_line, len(stored.automaton.rules))
    if (fault := find_fault(stored.automaton, stored.rows, lexicon)) or slots is None:
        raise GrammarError(f"its table of {fault or 'slots'} is damaged; compile it again", place)
    tables = Tables(stored.automaton, stored.rows, lexicon)
    return Grammar(Compiled(tables, slots, stored.compiler), source, vocabulary)


def _compile_again(
    source: bytes, vocabulary: Vocabulary, place: str, has_tables: bool
) -> Grammar | None:
    """A source that is refused today still opens: None means that its stored tables must serve."""
    spec = grammar = None
    try:
        spec = load_spec(source)
        grammar = _compile(spec, vocabulary, precompute=True)
        refuse_mistakes(spec)
    except GrammarError as error:
        if grammar is None and (spec is None or not has_tables):
            raise GrammarError(str(error), place) from error
        _log.warning(
            "%s: still in use, but its source would now be refused, so mend that and compile it "
            "again: %s",
            place,
            error,
        )
    return grammar


def _read_slots(line: bytes, rules: int) -> dict[int, str] | None:
    try:
        slots = {int(rule): role for rule, role in json.loads(line or b"{}").items()}
        is_sound = all(ROOT_RULE <= at < rules and roles.is_slot(it) for at, it in slots.items())
    except (ValueError, AttributeError):
        return None
    return slots if is_sound else None


def compiled_for(grammar: Grammar, vocabulary: Vocabulary) -> Compiled:
    """The grammar, bound to the end tokens of a vocabulary with the same tokens."""
    compiled, tables, lexicon = grammar._compiled, grammar._tables, lexicon_of(vocabulary)
    if tables.lexicon is lexicon:
        return compiled
    if tables.lexicon.fingerprint != lexicon.fingerprint:
        raise GrammarError(_OTHER_TOKENIZER, "the grammar")
    if _suits(tables.automaton, tables.lexicon.control_tokens, lexicon):
        return replace(compiled, tables=Tables(tables.automaton, tables.stored, lexicon))
    return _compile(grammar.spec, vocabulary, precompute=False)._compiled


def _suits(automaton: Automaton, control_tokens: list[int], lexicon: Lexicon) -> bool:
    """A bare tokenizer.json names neither end tokens nor markers, so they can differ at load."""
    names_an_end_token = np.isin(automaton.edges["low"], TOKEN + lexicon.trie.ends).any()
    return control_tokens == lexicon.control_tokens and not names_an_end_token
