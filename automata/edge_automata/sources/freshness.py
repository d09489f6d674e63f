"""Whether stored tables are what their source would compile to. Only content is compared."""

from pathlib import Path

from edge_automata.compiler import REVISION, settled
from edge_automata.dumps import dump_spec
from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, grammar_from
from edge_automata.sources.source import Source
from edge_automata.tables import file
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.vocabulary import Vocabulary


def current_tables(source: Source, path: Path | None, vocabulary: Vocabulary) -> Grammar | str:
    """The grammar stored at `path`, or else why it will not do, to follow "its tables"."""
    if path is None:
        return "are missing"
    lexicon = lexicon_of(vocabulary)
    try:
        stored = file.read(path)
        if stored.fingerprint != lexicon.fingerprint:
            return "are for another tokenizer"
        if stored.control_tokens != lexicon.control_tokens:
            return "are for other control tokens"
        if stored.compiler != REVISION:
            return "come from another revision of the compiler"
        grammar = grammar_from(stored, vocabulary, str(path))
        is_same = dump_spec(grammar.spec) == _resolved(source, vocabulary)
    except GrammarError:
        return "are damaged, or of a newer format"
    return grammar if is_same else "are stale: the source has changed"


def _resolved(source: Source, vocabulary: Vocabulary) -> bytes | None:
    """None for a faulty source, whose error its compile will give."""
    try:
        return dump_spec(settled(source.spec or source.grammar(vocabulary).spec, vocabulary))
    except GrammarError:
        return None
