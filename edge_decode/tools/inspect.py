"""`edge-decode inspect`: summarizes a bundle or one grammar."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_automata import Grammar, Vocabulary
from edge_automata.lint import GrammarSummarizer, GrammarSummary, SampleOptions
from edge_automata.sources import is_source, read_source
from edge_decode.bundle.manifest import MANIFEST_FILE, GraphEntry
from edge_decode.bundle.reader import GRAMMARS, Bundle
from edge_decode.bundle.tuning import TuningRecord, read_tuning
from edge_decode.errors import BundleError


@dataclass(frozen=True)
class TunedGrammarSummary:
    data_sha256: str
    held_out: Mapping[str, Any]
    is_current: bool
    """False if the grammar is gone, or has changed since."""


@dataclass(frozen=True)
class TuningSummary:
    base_model: str
    seed: int
    steps: int
    grammars: dict[str, TunedGrammarSummary]


@dataclass(frozen=True)
class BundleSummary:
    model: str
    architecture: str
    profile: str | None
    context: int
    tokens: int
    signed: bool
    graphs: tuple[GraphEntry, ...]
    files: dict[str, int]
    """The size of each file in bytes."""
    grammars: list[GrammarSummary]
    tuning: TuningSummary | None


def summarize(
    subject: str, bundle: Path | None, tokenizer: Path | None, options: SampleOptions
) -> BundleSummary | GrammarSummary | None:
    """Summarizes `subject`, which is a bundle or a grammar.

    A grammar needs exactly one of `bundle` and `tokenizer`, unless it is stored in a bundle.
    Returns None if that does not hold.
    """
    if tokenizer:
        return None if bundle else _summarize_grammar(subject, tokenizer, None, options)
    if bundle := bundle or _find_enclosing_bundle(subject):
        return _summarize_grammar(subject, bundle, Bundle.open(bundle), options)
    is_file = os.path.isfile(subject)  # noqa: PTH113 (Path.is_file raises on some names)
    return None if is_file else _summarize_bundle(Path(subject), options)


def _find_enclosing_bundle(file: str) -> Path | None:
    """Returns the bundle in which `file` is a stored grammar, if there is one."""
    folder = Path(file).absolute().parent
    is_within = folder.name == GRAMMARS and os.path.isfile(folder.parent / MANIFEST_FILE)  # noqa: PTH113
    return folder.parent if is_within else None


def _summarize_bundle(path: Path, options: SampleOptions) -> BundleSummary:
    bundle = Bundle.open(path)
    manifest, vocabulary = bundle.manifest, Vocabulary.load(path)
    summarizer = GrammarSummarizer(vocabulary, options)
    files = {
        **manifest.files,
        **{name: bundle.hash_file(name) for name in bundle.list_added_files()},
    }
    grammars = {name: bundle.load_grammar(name, vocabulary) for name in bundle.list_grammars()}
    tuning = read_tuning(bundle)
    return BundleSummary(
        model=manifest.model,
        architecture=manifest.architecture,
        profile=manifest.profile.name if manifest.profile else None,
        context=manifest.context,
        tokens=len(vocabulary),
        signed=bundle.is_signed,
        graphs=manifest.graphs,
        files={name: files[name].size for name in sorted(files)},
        grammars=[summarizer.summarize(name, grammar) for name, grammar in grammars.items()],
        tuning=_summarize_tuning(tuning, grammars) if tuning else None,
    )


def _summarize_tuning(record: TuningRecord, stored: Mapping[str, Grammar]) -> TuningSummary:
    current = {name for name, grammar in stored.items() if record.find(name, grammar)}
    grammars = {
        name: TunedGrammarSummary(tuned.data_sha256, tuned.held_out, name in current)
        for name, tuned in record.grammars.items()
    }
    return TuningSummary(record.base_model, record.seed, record.steps, grammars)


def _summarize_grammar(
    reference: str, tokenizer: Path, bundle: Bundle | None, options: SampleOptions
) -> GrammarSummary:
    """Summarizes a source, or the bundle's grammar that is named `reference`."""
    vocabulary = Vocabulary.load(tokenizer)
    summarizer = GrammarSummarizer(vocabulary, options)
    names = bundle.list_grammars() if bundle else []
    if bundle and reference in names:
        return summarizer.summarize(reference, bundle.load_grammar(reference, vocabulary))
    if bundle and not is_source(reference):
        raise BundleError(
            f"{bundle.path}: has no grammar {reference!r}. Give a file, or one of {names}."
        )
    source = read_source(reference)
    return summarizer.summarize(source.name, source.compile(vocabulary))
