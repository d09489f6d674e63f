"""`edge-decode inspect`: summarizes a bundle or one grammar."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from edge_automata import Vocabulary
from edge_automata.lint import GrammarSummarizer, GrammarSummary, SampleOptions
from edge_automata.sources import is_source, read_source
from edge_decode.bundle.manifest import MANIFEST_FILE, GraphEntry
from edge_decode.bundle.reader import GRAMMARS, Bundle
from edge_decode.errors import BundleError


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
    return BundleSummary(
        model=manifest.model,
        architecture=manifest.architecture,
        profile=manifest.profile.name if manifest.profile else None,
        context=manifest.context,
        tokens=len(vocabulary),
        signed=bundle.is_signed,
        graphs=manifest.graphs,
        files={name: files[name].size for name in sorted(files)},
        grammars=[
            summarizer.summarize(name, bundle.load_grammar(name, vocabulary))
            for name in bundle.list_grammars()
        ],
    )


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
