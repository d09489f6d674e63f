"""`edge-decode check`: checks sources against their examples and stored tables. Writes nothing."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from edge_automata import Grammar, GrammarError, Vocabulary, compile_grammar
from edge_automata.lint import ExampleChecker, check_for_mistakes, find_examples, find_warnings
from edge_automata.sources import (
    GrammarSource,
    ProgressCallback,
    SourceError,
    attach_file,
    derive_name,
    load_if_current,
    read_sources,
)

StoredPaths = dict[str, Path]
"""The files of stored grammars, by grammar name."""


@dataclass(frozen=True)
class CheckReport:
    checked: list[str] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)
    warnings: list[SourceError] = field(default_factory=list)

    def to_json(self) -> dict[str, object]:
        return {
            "checked": self.checked,
            "errors": [error.to_json() for error in self.errors],
            "warnings": [warning.to_json() for warning in self.warnings],
        }


def check_sources(
    references: Sequence[str],
    vocabulary: Vocabulary,
    stored: StoredPaths | None,
    progress: ProgressCallback,
) -> CheckReport:
    """Compiles each source, runs its examples, and collects all errors and warnings.

    `stored` names the stored grammars that must be up to date. None skips that check.
    """
    batch = read_sources(references)
    # A stored grammar that lies among the sources must not count as its own source.
    stored_files = {path.resolve() for path in (stored or {}).values()}
    sources = [
        each
        for each in batch.sources
        if each.spec or Path(each.origin).resolve() not in stored_files
    ]
    report = CheckReport(errors=list(batch.errors))
    find_cached_examples = cache(find_examples)
    for source in sources:
        progress(f"Checking {source.name}")
        report.checked.append(source.name)
        try:
            grammar = _load_or_compile(source, vocabulary, stored, report)
            # A stored grammar loads even if its source is invalid, so check the source itself.
            if source.spec is None:
                compile_grammar(grammar.spec, vocabulary, precompute=False)
            else:
                check_for_mistakes(source.spec)
            checker = ExampleChecker(grammar, vocabulary)
            for path in find_cached_examples(Path(source.origin).parent).get(source.name, []):
                report.errors.extend(checker.check(path))
            warnings = find_warnings(grammar, vocabulary)
            report.warnings.extend(attach_file(warning, source.origin) for warning in warnings)
        except GrammarError as error:
            report.errors.append(attach_file(error, source.origin))
    names = {*report.checked, *(derive_name(error.origin) for error in batch.errors)}
    if folders := [Path(each) for each in references if os.path.isdir(each)]:  # noqa: PTH112
        report.errors.extend(_find_orphans(names, folders, stored or {}))
    return report


def _load_or_compile(
    source: GrammarSource, vocabulary: Vocabulary, stored: StoredPaths | None, report: CheckReport
) -> Grammar:
    """Returns the stored grammar if it is up to date. Otherwise reports that, and compiles."""
    if stored is None:
        return source.compile(vocabulary)
    current = load_if_current(source, stored.get(source.name), vocabulary)
    if not isinstance(current, str):
        return current
    grammar = source.compile(vocabulary)
    reason = f"its tables {current}. Run `edge-decode compile`"
    report.errors.append(SourceError(reason, source.origin))
    return grammar


def _find_orphans(
    names: set[str], folders: list[Path], stored: StoredPaths
) -> Iterator[SourceError]:
    """Yields an error for each stored grammar or example file that has no source."""
    for name, path in stored.items():
        if name not in names:
            reason = "is left over: no source has its name. Delete it, then compile again"
            yield SourceError(reason, str(path))
    for folder in folders:
        for name, paths in find_examples(folder).items():
            if name not in names:
                yield SourceError(f"no source is named {name!r}. Rename it", str(paths[0]))
