"""`edge-decode tune`."""

from pathlib import Path

import click

from edge_decode.cli.options import (
    UNCHECKED_PATH,
    export_options,
    json_option,
    list_option,
    max_wrong_option,
    repeatable_option,
)
from edge_decode.cli.reports import print_json, show_progress


@click.command("tune", short_help="Train a model on labelled examples, and make a bundle of it.")
@click.argument("model")
@repeatable_option(
    "--grammar", "files", metavar="FILE", required=True, help="A grammar to tune for."
)
@repeatable_option(
    "--train",
    "data",
    metavar="DATA",
    type=UNCHECKED_PATH,
    required=True,
    help="The examples of that grammar, as for `eval`.",
)
@export_options
@max_wrong_option
@list_option
@click.option("--epochs", type=float, help="Passes over the examples. Fewer examples get more.")
@click.option("--seed", type=int, default=0, help="The same seed gives the same bundle.")
@click.option(
    "--save-adapter", metavar="DIR", type=UNCHECKED_PATH, help="Also save the LoRA, as PEFT does."
)
@json_option
def tune_command(
    model: str,
    files: tuple[str, ...],
    data: tuple[Path, ...],
    output: Path,
    device: str,
    precision: str | None,
    encoder: str,
    grammars: str | None,
    max_wrong: float | None,
    lists: tuple[tuple[str, Path], ...],
    epochs: float | None,
    seed: int,
    save_adapter: Path | None,
    as_json: bool,
) -> None:
    """Train a LoRA on MODEL, merge it, export it, and teach and calibrate each --grammar.

    This needs the [export] extra. The report is on examples that were held out. A run that was
    stopped leaves BUNDLE unchanged, and the same command goes on where it stopped.
    """
    if len(files) != len(data) or len(set(files)) != len(files):
        raise click.UsageError("Give each --grammar once, with one --train.")
    from edge_decode.cli import stdio
    from edge_decode.cli.loader import read_lists
    from edge_export import ExportOptions
    from edge_export.tuning import TuneOptions, tune

    export = ExportOptions(precision=precision, device=device, encoder=encoder)
    options = TuneOptions(
        export, max_wrong, read_lists(lists), epochs, seed, save_adapter, grammars
    )
    with show_progress() as show:
        report = tune(model, dict(zip(files, data, strict=True)), output, options, show)
    if as_json:
        print_json(report.to_json())
    else:
        stdio.write_line(str(report))
