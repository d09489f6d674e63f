"""Checks whether a stored grammar is up to date with its source. Only content is compared."""

from pathlib import Path

from edge_automata.compiler import REVISION
from edge_automata.errors import GrammarError
from edge_automata.frontends.specs.serialization import dump_spec
from edge_automata.frontends.tools.formats import resolve_tool_formats
from edge_automata.grammar import Grammar, load_stored_grammar
from edge_automata.sources.source import GrammarSource
from edge_automata.tables import file
from edge_automata.tables.token_index import get_token_index
from edge_automata.vocabulary import Vocabulary


def load_if_current(
    source: GrammarSource, path: Path | None, vocabulary: Vocabulary
) -> Grammar | str:
    """Returns the grammar stored at `path` if it is up to date, or else the reason why not.

    The reason completes a sentence that starts with "its tables".
    """
    if path is None:
        return "are missing"
    token_index = get_token_index(vocabulary)
    try:
        stored = file.read(path)
        if stored.fingerprint != token_index.fingerprint:
            return "are for another tokenizer"
        if stored.control_tokens != token_index.control_tokens:
            return "are for other control tokens"
        if stored.compiler != REVISION:
            return "come from another revision of the compiler"
        grammar = load_stored_grammar(stored, vocabulary, str(path))
        is_same = dump_spec(grammar.spec) == _dump_source(source, vocabulary)
    except GrammarError:
        return "are damaged, or of a newer format"
    return grammar if is_same else "are stale: the source has changed"


def _dump_source(source: GrammarSource, vocabulary: Vocabulary) -> bytes | None:
    """Serializes a source as a compile would. Returns None for an invalid one."""
    try:
        return dump_spec(
            resolve_tool_formats(source.spec or source.compile(vocabulary).spec, vocabulary)
        )
    except GrammarError:
        return None
