"""`edge-decode qualify`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from edge_decode.cli.devices import DEVICE, THREADS
from edge_decode.cli.progress import progress_line


@click.command("qualify", short_help="Check and measure a bundle on this device.")
@click.argument("bundle", type=Path)
@DEVICE
@THREADS
@click.option(
    "-o",
    "--output",
    metavar="REPORT",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write the report to this file, as JSON.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    bundle: Path, device: str, threads: int | None, output: Path | None, as_json: bool
) -> None:
    """Check that BUNDLE gives the CPU's logits on the device, with no node left behind; then bench.

    The status is 1 if a check fails, or if auto leaves a GPU unused.
    """
    from edge_decode.qualifying.report import qualify

    with progress_line() as progress:
        report = qualify(bundle, device, threads, progress)
    document = json.dumps(asdict(report))
    click.echo(document if as_json else str(report))
    if output:
        output.write_text(document + "\n", encoding="utf-8")
    if not report.passed:
        raise click.exceptions.Exit(1)
