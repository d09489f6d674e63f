"""A bundle or one grammar, described."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edge_automata.review.survey import Survey, Surveyor
from edge_automata.sources import is_source, read_source
from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import GRAMMARS, Bundle
from edge_decode.errors import BundleError
from edge_decode.manifest import FILE_NAME, GraphEntry


@dataclass(frozen=True)
class Draws:
    samples: int
    seed: int


@dataclass(frozen=True)
class BundleSurvey:
    model: str
    architecture: str
    context: int
    tokens: int
    signed: bool
    graphs: tuple[GraphEntry, ...]
    files: dict[str, int]
    """Their sizes in bytes."""
    grammars: list[Survey]


def bundle_around(file: str) -> Path | None:
    """The bundle whose stored grammar this is, if it is one."""
    folder = Path(file).absolute().parent
    is_within = folder.name == GRAMMARS and os.path.isfile(folder.parent / FILE_NAME)  # noqa: PTH113
    return folder.parent if is_within else None


def survey_bundle(path: Path, draws: Draws) -> BundleSurvey:
    bundle = Bundle.open(path)
    manifest, vocabulary = bundle.manifest, Vocabulary.load(path)
    surveyor = Surveyor(vocabulary, draws.samples, draws.seed)
    files = {**manifest.files, **{name: bundle.describe(name) for name in bundle.added_names()}}
    return BundleSurvey(
        model=manifest.model,
        architecture=manifest.architecture,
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


def survey_grammar(reference: str, tokenizer: Path, bundle: Bundle | None, draws: Draws) -> Survey:
    """`reference` is a source, or the name of a grammar in the bundle."""
    vocabulary = Vocabulary.load(tokenizer)
    surveyor = Surveyor(vocabulary, draws.samples, draws.seed)
    names = bundle.grammar_names() if bundle else []
    if bundle and reference in names:
        return surveyor.survey(reference, bundle.load_grammar(reference, vocabulary))
    if bundle and not is_source(reference):
        raise BundleError(
            f"{bundle.path}: has no grammar {reference!r}. Give a file, or one of {names}."
        )
    source = read_source(reference)
    return surveyor.survey(source.name, source.grammar(vocabulary))


def lines_of(survey: BundleSurvey | Survey) -> Iterator[str]:
    return _bundle_lines(survey) if isinstance(survey, BundleSurvey) else _grammar_lines(survey)


def _bundle_lines(bundle: BundleSurvey) -> Iterator[str]:
    yield f"{bundle.model} ({bundle.architecture}), {'signed' if bundle.signed else 'not signed'}"
    yield _row("context", f"{bundle.context:,} tokens, from a vocabulary of {bundle.tokens:,}")
    for graph in bundle.graphs:
        needs = f"ONNX Runtime {graph.min_onnxruntime} or later"
        yield _row("graph", f"{graph.role} for {graph.provider}, {graph.precision}, {needs}")
    yield _row("size", f"{sum(bundle.files.values()):,} bytes")
    for name, size in bundle.files.items():
        yield _row("", f"{size:>13,}  {name}")
    for grammar in bundle.grammars:
        yield ""
        yield from _grammar_lines(grammar)


def _grammar_lines(grammar: Survey) -> Iterator[str]:
    yield f"{grammar.name} ({grammar.kind})"
    yield _row("tables", "; ".join(f"{unit}: {n:,}" for unit, n in vars(grammar.sizes).items()))
    if grammar.lists:
        yield _row("lists", ", ".join(grammar.lists))
    yield _row("min_tokens", str(grammar.min_tokens))
    yield _row("shortest", _on_one_line(grammar.shortest))
    for sample in grammar.samples:
        yield _row("sample", _on_one_line(sample))


def _row(label: str, text: str) -> str:
    return f"  {label:<12}{text}"


def _on_one_line(text: str) -> str:
    """Quoted and escaped, unless a terminal shows it as it is."""
    return text if text.isprintable() and text == text.strip() != "" else json.dumps(text)
