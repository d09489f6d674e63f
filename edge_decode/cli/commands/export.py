"""`edge-decode export`."""

from pathlib import Path

import click

from edge_decode.cli.progress import progress_line


@click.command("export", short_help="Turn a Hugging Face model into a bundle.")
@click.argument("model")
@click.option(
    "-o", "--output", metavar="BUNDLE", type=Path, required=True, help="The folder to write."
)
@click.option(
    "--device",
    metavar="PROFILE",
    default="cpu",
    help="What the bundle is for: cpu, x86-64, raspberry-pi-5, cuda, cuda-desktop, "
    "jetson-orin-nano, jetson-agx-orin, tensorrt, or a .toml file.",
)
@click.option(
    "--precision",
    type=click.Choice(["int8", "int4", "fp16", "fp32"], case_sensitive=False),
    help="The type of the weights. The default is the profile's.",
)
@click.option("--grammars", metavar="DIR", help="Compile this folder's grammars into the bundle.")
def command(
    model: str, output: Path, device: str, precision: str | None, grammars: str | None
) -> None:
    """Turn MODEL, a name on the Hugging Face Hub or a folder, into a bundle.

    Needs the [export] extra, unless MODEL is ONNX already: a folder of optimum's or
    onnxruntime-genai's, or an .onnx file. If it fails, a bundle that is already there stays as it
    was.
    """
    from edge_automata.sources import read_sources
    from edge_automata.vocabulary import Vocabulary
    from edge_decode.bundle import GRAMMARS
    from edge_export import ExportOptions, export_bundle

    options = ExportOptions(precision=precision, device=device)
    batch = read_sources([] if grammars is None else [grammars])
    batch.check()
    with progress_line() as show:

        def add_grammars(staged: Path) -> None:
            batch.compile(Vocabulary.load(staged), staged / GRAMMARS, show)

        report = export_bundle(model, output, options, progress=show, finish=add_grammars)
    click.echo(str(report))
