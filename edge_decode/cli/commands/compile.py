"""`edge-decode compile`."""

from pathlib import Path

import click

from edge_decode.cli.progress import progress_line

_PATH = click.Path(path_type=Path, readable=False)


@click.command("compile", short_help="Compile grammars to tables.")
@click.argument("sources", metavar="SRC...", nargs=-1, required=True)
@click.option("--bundle", type=_PATH, help="Compile for this bundle, and store the tables in it.")
@click.option("--tokenizer", type=_PATH, help="Compile for this tokenizer.json or model folder.")
@click.option("-o", "--output", type=_PATH, help="With --tokenizer: the folder for the tables.")
def command(
    sources: tuple[str, ...], bundle: Path | None, tokenizer: Path | None, output: Path | None
) -> None:
    """Compile grammars to tables, each stored as NAME.grammar.

    SRC is a JSON Schema (NAME.json, .yaml, .yml), NAME.regex, NAME.choices, NAME.gbnf, a
    NAME.grammar compiled elsewhere, a folder of those, or module:PydanticModel.
    """
    by_tokenizer = tokenizer is not None and output is not None and bundle is None
    by_bundle = bundle is not None and tokenizer is None and output is None
    if not (by_tokenizer or by_bundle):
        raise click.UsageError("Give either --bundle, or both --tokenizer and -o.")

    from edge_automata.sources import read_sources
    from edge_automata.vocabulary import Vocabulary
    from edge_decode.bundle import GRAMMARS, Bundle

    if bundle is not None:
        tokenizer = Bundle.open(bundle).path
        output = tokenizer / GRAMMARS
    assert tokenizer is not None and output is not None
    batch = read_sources(sources)
    with progress_line() as show:
        batch.compile(Vocabulary.load(tokenizer), output, show)
    click.echo(f"Compiled into {output}: {', '.join(source.name for source in batch.sources)}")
