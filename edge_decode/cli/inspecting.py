"""What `inspect` found, as text for a terminal."""

import json
from collections.abc import Iterator

from edge_automata.review.survey import Survey
from edge_decode.building.inspecting import BundleSurvey


def lines_of(survey: BundleSurvey | Survey) -> Iterator[str]:
    return _bundle_lines(survey) if isinstance(survey, BundleSurvey) else _grammar_lines(survey)


def _bundle_lines(bundle: BundleSurvey) -> Iterator[str]:
    yield f"{bundle.model} ({bundle.architecture}), {'signed' if bundle.signed else 'not signed'}"
    if bundle.profile:
        yield _row("profile", bundle.profile)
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
