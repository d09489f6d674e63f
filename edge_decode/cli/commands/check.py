"""`edge-decode check`."""

from pathlib import Path

import click

from edge_decode.cli import reporting
from edge_decode.cli.progress import progress_line


@click.command("check", short_help="Check grammars, their examples and their tables.")
@reporting.sources_argument
@click.option("--bundle", type=reporting.PATH, help="Check against this bundle and its tables.")
@reporting.tokenizer_option
@reporting.output_option
@reporting.json_option
def command(
    sources: tuple[str, ...],
    bundle: Path | None,
    tokenizer: Path | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Check that each SRC compiles, that its examples hold and that its tables are current.

    SRC is as for `compile`. Each line of NAME.accept, beside a source, must match it, and no line
    of NAME.reject may. With --tokenizer and no -o, tables are not looked for. Warnings of what
    hurts on a device leave the exit status at 0. Nothing is written.
    """
    from edge_automata.sources import SourceErrors
    from edge_automata.vocabulary import Vocabulary
    from edge_decode.building.checking import check_sources
    from edge_decode.building.targets import target_of

    if target := target_of(bundle, tokenizer, output):
        tokenizer = target.tokenizer
    elif bundle or not tokenizer:
        raise click.UsageError("Give either --bundle, or --tokenizer with or without -o.")
    stored = target.stored() if target else None
    with progress_line() as show:
        found = check_sources(sources, Vocabulary.load(tokenizer), stored, show)
    for warning in found.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if as_json:
        reporting.print_json(found.record())
    if found.errors:
        raise SourceErrors(found.errors)
    if not as_json:
        click.echo(f"Checked: {', '.join(found.checked)}")
