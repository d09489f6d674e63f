"""`edge-decode compile`."""

from pathlib import Path

import click

from edge_decode.cli import reporting
from edge_decode.cli.progress import progress_line


@click.command("compile", short_help="Compile grammars to tables.")
@reporting.sources_argument
@click.option(
    "--bundle", type=reporting.PATH, help="Compile for this bundle, and store the tables in it."
)
@reporting.tokenizer_option
@reporting.output_option
@click.option("--jobs", type=click.IntRange(min=1), default=1, help="Processes to compile in.")
@reporting.json_option
def command(
    sources: tuple[str, ...],
    bundle: Path | None,
    tokenizer: Path | None,
    output: Path | None,
    jobs: int,
    as_json: bool,
) -> None:
    """Compile grammars to tables, each stored as NAME.grammar. Current tables are left alone.

    SRC is a JSON Schema (NAME.json, .yaml, .yml), NAME.regex, NAME.choices, NAME.gbnf, NAME.xsd,
    NAME.tools.json, NAME.template, a NAME.grammar compiled elsewhere, a folder of those, or
    module:PydanticModel.
    """
    from edge_automata.sources import SourceErrors
    from edge_decode.building.compiling import compile_into
    from edge_decode.building.targets import target_of

    target = target_of(bundle, tokenizer, output)
    if target is None:
        raise click.UsageError("Give either --bundle, or both --tokenizer and -o.")
    with progress_line() as show:
        done = compile_into(target, sources, jobs, show)
    for warning in done.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if as_json:
        reporting.print_json(done.record())
    if done.errors:
        raise SourceErrors(done.errors)
    for verb, names in (("Compiled into", done.compiled), ("Unchanged in", done.unchanged)):
        if names and not as_json:
            click.echo(f"{verb} {target.folder}: {', '.join(names)}")
