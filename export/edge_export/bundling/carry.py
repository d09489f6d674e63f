"""Keeps what was added to a bundle, grammars above all, when export replaces it."""

import shutil
from pathlib import Path

from edge_automata import EdgeDecodeError, Grammar, GrammarError, Vocabulary, compile_grammar
from edge_decode.bundle import GRAMMAR_SUFFIX, GRAMMARS, Bundle
from edge_export.bundling.layout import EXPORTED, TOKENIZER_FILES
from edge_export.errors import ExportError


def carry_over(old: Path, new: Path) -> None:
    """Copy whatever export did not write and `new` does not have."""
    if any(_content(old / name) != _content(new / name) for name in TOKENIZER_FILES):
        _recompile_grammars(old, Bundle.open(new))
    for entry in old.iterdir():
        if entry.name not in EXPORTED:
            _copy_missing(entry, new / entry.name)


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _copy_missing(source: Path, destination: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        destination.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _copy_missing(entry, destination / entry.name)
    elif not destination.exists():
        shutil.copy2(source, destination, follow_symlinks=False)


def _recompile_grammars(old: Path, new: Bundle) -> None:
    """Tables hold token ids, so they are of no use with another tokenizer. Their sources are."""
    vocabulary = Vocabulary.load(new.path)
    for path in sorted((old / GRAMMARS).glob(f"[!.]*{GRAMMAR_SUFFIX}")):
        destination = new.grammar_path(path.stem)
        if destination.exists() or _fits(path, vocabulary):
            continue
        destination.parent.mkdir(exist_ok=True)
        try:
            spec = Grammar.load(path, Vocabulary.load(old)).spec
            compile_grammar(spec, vocabulary).save(destination)
        except EdgeDecodeError as error:
            raise ExportError(
                f"{path}: the new model has another tokenizer, and this grammar cannot be compiled "
                f"for it ({error}). Delete the grammar, or export to another folder."
            ) from error


def _fits(path: Path, vocabulary: Vocabulary) -> bool:
    try:
        Grammar.load(path, vocabulary)
    except GrammarError:
        return False
    return True
