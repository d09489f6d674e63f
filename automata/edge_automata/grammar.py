"""A compiled grammar: made from a spec or loaded from a file, for one vocabulary."""

from __future__ import annotations

from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from edge_automata.automaton.symbols import TOKEN
from edge_automata.compiler import REVISION, compile_spec
from edge_automata.errors import GrammarError
from edge_automata.kernels import earley
from edge_automata.matcher import Matcher
from edge_automata.parse import Parse, min_tokens
from edge_automata.specs import Spec, dump_spec, load_spec
from edge_automata.tables import file
from edge_automata.tables.layout import FIRST, Automaton, read_only
from edge_automata.tables.lexicon import Lexicon, lexicon_of
from edge_automata.tables.tables import Tables
from edge_automata.tables.validate import find_fault
from edge_automata.vocabulary import Vocabulary

_OTHER_TOKENIZER = "was compiled for another tokenizer; compile its source for this one"


def compile_grammar(spec: Spec, vocabulary: Vocabulary, precompute: bool = True) -> Grammar:
    """Raises GrammarError. Without `precompute`, each mask is worked out when first needed."""
    if not isinstance(spec, Spec):
        raise GrammarError(
            f"a grammar is a JsonSchema, a Regex, a Choice or a Gbnf, not {type(spec).__name__}"
        )
    return Grammar(compile_spec(spec, vocabulary, precompute), dump_spec(spec))


class Grammar:
    """Made by `compile_grammar` or `load`. Threads may share one."""

    def __init__(self, tables: Tables, source: bytes) -> None:
        self._tables = tables
        self._source = source

    @classmethod
    def load(cls, path: str | PathLike[str], vocabulary: Vocabulary) -> Grammar:
        """Maps a file that `save` wrote for the same tokenizer."""
        stored = file.read(Path(path))
        lexicon = lexicon_of(vocabulary)
        if stored.fingerprint != lexicon.fingerprint:
            raise GrammarError(_OTHER_TOKENIZER, str(path))
        is_stale = stored.compiler < REVISION
        if is_stale or not _suits(stored.automaton, stored.control_tokens, lexicon):
            return compile_grammar(load_spec(stored.source), vocabulary)
        if fault := find_fault(stored.automaton, stored.rows, lexicon):
            raise GrammarError(f"its table of {fault} is damaged; compile it again", str(path))
        return cls(Tables(stored.automaton, stored.rows, lexicon), stored.source)

    def save(self, path: str | PathLike[str]) -> None:
        """The same spec, options and vocabulary give the same bytes."""
        file.write(Path(path), self._tables, self._source, REVISION)

    @cached_property
    def spec(self) -> Spec:
        """What this grammar was compiled from."""
        return load_spec(self._source)

    @cached_property
    def min_tokens(self) -> int:
        """The budget within which an answer is sure to be finished: one short answer's tokens."""
        return min_tokens(self._tables)

    def accepts(self, text: str) -> bool:
        """Whether `text` is a whole answer that the vocabulary can spell."""
        symbols = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8).astype(np.int32)
        parse = Parse(self._tables)
        end = parse.run(earley.scan_all, FIRST, read_only(symbols))
        return end != earley.REFUSED and parse.run(earley.is_accepting, end)

    def matcher(self) -> Matcher:
        return Matcher(Parse(self._tables))


def tables_for(grammar: Grammar, vocabulary: Vocabulary) -> Tables:
    """The grammar's tables, bound to the end tokens of a vocabulary with the same tokens."""
    tables, lexicon = grammar._tables, lexicon_of(vocabulary)
    if tables.lexicon is lexicon:
        return tables
    if tables.lexicon.fingerprint != lexicon.fingerprint:
        raise GrammarError(_OTHER_TOKENIZER, "the grammar")
    if _suits(tables.automaton, tables.lexicon.control_tokens, lexicon):
        return Tables(tables.automaton, tables.stored, lexicon)
    return compile_spec(grammar.spec, vocabulary, precompute=False)


def _suits(automaton: Automaton, control_tokens: list[int], lexicon: Lexicon) -> bool:
    """A bare tokenizer.json names neither end tokens nor markers, so they can differ at load."""
    names_an_end_token = np.isin(automaton.edges["low"], TOKEN + lexicon.trie.ends).any()
    return control_tokens == lexicon.control_tokens and not names_an_end_token
