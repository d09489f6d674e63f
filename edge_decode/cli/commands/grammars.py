"""The commands that work on grammars without running a model: compile, check and inspect."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_decode.cli.options import UNCHECKED_PATH, json_option
from edge_decode.cli.reports import print_json, print_warnings, show_progress

if TYPE_CHECKING:
    from edge_automata.lint import GrammarSummary
    from edge_decode.tools.inspect import BundleSummary, TuningSummary

_sources_argument = click.argument("sources", metavar="SRC...", nargs=-1, required=True)
_tokenizer_option = click.option(
    "--tokenizer",
    type=UNCHECKED_PATH,
    help="Use this tokenizer.json or model folder in place of a bundle.",
)
_output_option = click.option(
    "-o", "--output", type=UNCHECKED_PATH, help="With --tokenizer: the folder of compiled grammars."
)


@click.command("compile", short_help="Compile grammars ahead of time.")
@_sources_argument
@click.option(
    "--bundle", type=UNCHECKED_PATH, help="Compile for this bundle, and store the results in it."
)
@_tokenizer_option
@_output_option
@click.option(
    "--jobs", type=click.IntRange(min=1), default=1, help="Compile in this many processes."
)
@json_option
def compile_command(
    sources: tuple[str, ...],
    bundle: Path | None,
    tokenizer: Path | None,
    output: Path | None,
    jobs: int,
    as_json: bool,
) -> None:
    """Compile each SRC, and store it as NAME.grammar. One that is up to date is skipped.

    SRC is a JSON Schema (NAME.json, .yaml, .yml), NAME.regex, NAME.choices, NAME.gbnf, NAME.lark,
    NAME.xsd, NAME.tools.json, NAME.template, a NAME.grammar compiled elsewhere, a folder of those,
    or module:PydanticModel.
    """
    from edge_automata.sources import SourceErrors
    from edge_decode.tools.compile import compile_into
    from edge_decode.tools.targets import choose_target

    target = choose_target(bundle, tokenizer, output)
    if target is None:
        raise click.UsageError("Give either --bundle, or both --tokenizer and -o.")
    with show_progress() as show:
        done = compile_into(target, sources, jobs, show)
    print_warnings(done.warnings)
    if as_json:
        print_json(done.to_json())
    if done.errors:
        raise SourceErrors(done.errors)
    for verb, names in (("Compiled into", done.compiled), ("Unchanged in", done.unchanged)):
        if names and not as_json:
            click.echo(f"{verb} {target.folder}: {', '.join(names)}")


@click.command("check", short_help="Check grammars against their examples and compiled files.")
@_sources_argument
@click.option(
    "--bundle", type=UNCHECKED_PATH, help="Check against this bundle and its compiled grammars."
)
@_tokenizer_option
@_output_option
@json_option
def check_command(
    sources: tuple[str, ...],
    bundle: Path | None,
    tokenizer: Path | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Check that each SRC compiles, agrees with its examples, and has an up-to-date NAME.grammar.

    SRC is as for `compile`. Each line of NAME.accept, next to a source, must match the grammar,
    and no line of NAME.reject may. With --tokenizer and no -o, compiled grammars are not checked.
    Warnings leave the exit status at 0. Nothing is written.
    """
    from edge_automata import Vocabulary
    from edge_automata.sources import SourceErrors
    from edge_decode.tools.check import check_sources
    from edge_decode.tools.targets import choose_target

    if target := choose_target(bundle, tokenizer, output):
        tokenizer = target.tokenizer
    elif bundle or not tokenizer:
        raise click.UsageError("Give either --bundle, or --tokenizer with or without -o.")
    stored = target.list_stored() if target else None
    with show_progress() as show:
        found = check_sources(sources, Vocabulary.load(tokenizer), stored, show)
    print_warnings(found.warnings)
    if as_json:
        print_json(found.to_json())
    if found.errors:
        raise SourceErrors(found.errors)
    if not as_json:
        click.echo(f"Checked: {', '.join(found.checked)}")


@click.command("inspect", short_help="Describe a bundle or a grammar.")
@click.argument("subject", metavar="BUNDLE|GRAMMAR")
@click.option(
    "--bundle", type=UNCHECKED_PATH, help="The bundle that holds GRAMMAR, or to compile it for."
)
@_tokenizer_option
@click.option(
    "--samples", type=click.IntRange(0, 1000), default=3, help="How many random answers to show."
)
@click.option("--seed", default=0, help="The random seed for the samples.")
@json_option
def inspect_command(
    subject: str,
    bundle: Path | None,
    tokenizer: Path | None,
    samples: int,
    seed: int,
    as_json: bool,
) -> None:
    """Describe a bundle and its grammars, or one grammar: sizes, the shortest answer and samples.

    GRAMMAR is a name in --bundle, or one source as for `compile`. No model runs: a sample is made
    of random tokens that the grammar allows.
    """
    from edge_automata.lint import SampleOptions
    from edge_decode.tools.inspect import BundleSummary, summarize

    summary = summarize(subject, bundle, tokenizer, SampleOptions(samples, seed))
    if summary is None:
        raise click.UsageError("With a grammar, give either --bundle or --tokenizer.")
    if as_json:
        print_json(asdict(summary))
    elif isinstance(summary, BundleSummary):
        click.echo("\n".join(_format_bundle(summary)))
    else:
        click.echo("\n".join(_format_grammar(summary)))


def _format_bundle(bundle: BundleSummary) -> Iterator[str]:
    yield f"{bundle.model} ({bundle.architecture}), {'signed' if bundle.signed else 'not signed'}"
    if bundle.profile:
        yield _format_row("profile", bundle.profile)
    context = f"{bundle.context:,} tokens, from a vocabulary of {bundle.tokens:,}"
    yield _format_row("context", context)
    for graph in bundle.graphs:
        needs = f"ONNX Runtime {graph.min_onnxruntime} or later"
        yield _format_row("graph", f"{graph.role} for {graph.provider}, {graph.precision}, {needs}")
    if bundle.tuning:
        yield from _format_tuning(bundle.tuning)
    yield _format_row("size", f"{sum(bundle.files.values()):,} bytes")
    for name, size in bundle.files.items():
        yield _format_row("", f"{size:>13,}  {name}")
    for grammar in bundle.grammars:
        yield ""
        yield from _format_grammar(grammar)


def _format_tuning(tuning: TuningSummary) -> Iterator[str]:
    yield _format_row(
        "tuned", f"from {tuning.base_model}, {tuning.steps:,} steps, seed {tuning.seed}"
    )
    for name, tuned in tuning.grammars.items():
        state = "" if tuned.is_current else " (changed since, so it is described to the model)"
        yield _format_row("", f"for {name}{state}, on data with SHA-256 {tuned.data_sha256}")
        for key, counts in tuned.held_out.items():
            figures = "{right} right, {declined} declined and {wrong} wrong of {lines} held out"
            yield _format_row("", f"  {key.replace('_', ' ')}: {figures.format_map(counts)}")


def _format_grammar(grammar: GrammarSummary) -> Iterator[str]:
    yield f"{grammar.name} ({grammar.kind})"
    sizes = "; ".join(f"{unit}: {n:,}" for unit, n in vars(grammar.sizes).items())
    yield _format_row("tables", sizes)
    if grammar.lists:
        yield _format_row("lists", ", ".join(grammar.lists))
    yield _format_row("min_tokens", str(grammar.min_tokens))
    yield _format_row("shortest", _quote_if_needed(grammar.shortest))
    for sample in grammar.samples:
        yield _format_row("sample", _quote_if_needed(sample))


def _format_row(label: str, text: str) -> str:
    return f"  {label:<12}{text}"


def _quote_if_needed(text: str) -> str:
    """Returns the text as a JSON string if it is empty, unprintable or has spaces at an end."""
    return text if text.isprintable() and text == text.strip() != "" else json.dumps(text)
