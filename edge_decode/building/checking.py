"""Holds sources against their examples and their stored tables. Nothing is written."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, compile_grammar, refuse_mistakes
from edge_automata.review.examples import Judge, example_paths
from edge_automata.review.warnings import warnings_of
from edge_automata.sources import Source, read_sources
from edge_automata.sources.freshness import current_tables
from edge_automata.sources.source import name_of
from edge_automata.sources.text import SourceError, in_file
from edge_automata.sources.workers import Progress
from edge_automata.vocabulary import Vocabulary

Stored = dict[str, Path]


@dataclass(frozen=True)
class Findings:
    checked: list[str] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)
    warnings: list[SourceError] = field(default_factory=list)

    def record(self) -> dict[str, object]:
        return {
            "checked": self.checked,
            "errors": [error.record() for error in self.errors],
            "warnings": [warning.record() for warning in self.warnings],
        }


def check_sources(
    references: Sequence[str], vocabulary: Vocabulary, stored: Stored | None, progress: Progress
) -> Findings:
    """`stored` holds the tables that should be current, or is None where there are none yet."""
    batch = read_sources(references)
    # Tables that lie among the sources are no source for themselves.
    own = {path.resolve() for path in (stored or {}).values()}
    sources = [it for it in batch.sources if it.spec or Path(it.origin).resolve() not in own]
    findings = Findings(errors=list(batch.errors))
    examples_in = cache(example_paths)
    for source in sources:
        progress(f"Checking {source.name}")
        findings.checked.append(source.name)
        try:
            grammar = _grammar(source, vocabulary, stored, findings)
            # Stored tables open whatever their source holds, so opening them proves nothing.
            if source.spec is None:
                compile_grammar(grammar.spec, vocabulary, precompute=False)
            else:
                refuse_mistakes(source.spec)
            judge = Judge(grammar, vocabulary)
            for path in examples_in(Path(source.origin).parent).get(source.name, []):
                findings.errors.extend(judge.failures(path))
            warnings = warnings_of(grammar, vocabulary)
            findings.warnings.extend(in_file(warning, source.origin) for warning in warnings)
        except GrammarError as error:
            findings.errors.append(in_file(error, source.origin))
    names = {*findings.checked, *(name_of(error.origin) for error in batch.errors)}
    if folders := [Path(it) for it in references if os.path.isdir(it)]:  # noqa: PTH112
        findings.errors.extend(_left_over(names, folders, stored or {}))
    return findings


def _grammar(
    source: Source, vocabulary: Vocabulary, stored: Stored | None, findings: Findings
) -> Grammar:
    if stored is None:
        return source.grammar(vocabulary)
    current = current_tables(source, stored.get(source.name), vocabulary)
    if not isinstance(current, str):
        return current
    grammar = source.grammar(vocabulary)
    reason = f"its tables {current}. Run `edge-decode compile`"
    findings.errors.append(SourceError(reason, source.origin))
    return grammar


def _left_over(names: set[str], folders: list[Path], stored: Stored) -> Iterator[SourceError]:
    for name, path in stored.items():
        if name not in names:
            reason = "is left over: no source has its name. Delete it, then compile again"
            yield SourceError(reason, str(path))
    for folder in folders:
        for name, paths in example_paths(folder).items():
            if name not in names:
                yield SourceError(f"no source is named {name!r}. Rename it", str(paths[0]))
