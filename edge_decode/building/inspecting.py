"""A bundle or one grammar, described."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from edge_automata.review.survey import Draws, Survey, Surveyor
from edge_automata.sources import is_source, read_source
from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import GRAMMARS, Bundle
from edge_decode.errors import BundleError
from edge_decode.manifest import FILE_NAME, GraphEntry


@dataclass(frozen=True)
class BundleSurvey:
    model: str
    architecture: str
    profile: str | None
    context: int
    tokens: int
    signed: bool
    graphs: tuple[GraphEntry, ...]
    files: dict[str, int]
    """Their sizes in bytes."""
    grammars: list[Survey]


def survey_of(
    subject: str, bundle: Path | None, tokenizer: Path | None, draws: Draws
) -> BundleSurvey | Survey | None:
    """None where a grammar comes with both of `bundle` and `tokenizer`, or needs one of them."""
    if tokenizer:
        return None if bundle else _survey_grammar(subject, tokenizer, None, draws)
    if bundle := bundle or _bundle_around(subject):
        return _survey_grammar(subject, bundle, Bundle.open(bundle), draws)
    is_file = os.path.isfile(subject)  # noqa: PTH113 (Path.is_file raises on some names)
    return None if is_file else _survey_bundle(Path(subject), draws)


def _bundle_around(file: str) -> Path | None:
    """The bundle whose stored grammar this is, if it is one."""
    folder = Path(file).absolute().parent
    is_within = folder.name == GRAMMARS and os.path.isfile(folder.parent / FILE_NAME)  # noqa: PTH113
    return folder.parent if is_within else None


def _survey_bundle(path: Path, draws: Draws) -> BundleSurvey:
    bundle = Bundle.open(path)
    manifest, vocabulary = bundle.manifest, Vocabulary.load(path)
    surveyor = Surveyor(vocabulary, draws)
    files = {**manifest.files, **{name: bundle.describe(name) for name in bundle.added_names()}}
    return BundleSurvey(
        model=manifest.model,
        architecture=manifest.architecture,
        profile=manifest.profile.name if manifest.profile else None,
        context=manifest.context,
        tokens=len(vocabulary),
        signed=bundle.is_signed,
        graphs=manifest.graphs,
        files={name: files[name].size for name in sorted(files)},
        grammars=[
            surveyor.survey(name, bundle.load_grammar(name, vocabulary))
            for name in bundle.grammar_names()
        ],
    )


def _survey_grammar(reference: str, tokenizer: Path, bundle: Bundle | None, draws: Draws) -> Survey:
    """`reference` is a source, or the name of a grammar in the bundle."""
    vocabulary = Vocabulary.load(tokenizer)
    surveyor = Surveyor(vocabulary, draws)
    names = bundle.grammar_names() if bundle else []
    if bundle and reference in names:
        return surveyor.survey(reference, bundle.load_grammar(reference, vocabulary))
    if bundle and not is_source(reference):
        raise BundleError(
            f"{bundle.path}: has no grammar {reference!r}. Give a file, or one of {names}."
        )
    source = read_source(reference)
    return surveyor.survey(source.name, source.grammar(vocabulary))
