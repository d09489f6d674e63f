"""`edge-decode doctor`."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from edge_decode.cli.devices import DEVICE
from edge_decode.cli.progress import progress_line
from edge_decode.cli.reporting import PATH, json_option, print_json


@click.command("doctor", short_help="Say what works on this device, and what to do about the rest.")
@click.argument("bundle", type=PATH, required=False)
@DEVICE
@json_option
def command(bundle: Path | None, device: str, as_json: bool) -> None:
    """Examine the board, its drivers, ONNX Runtime and the kernel cache, and try BUNDLE on them.

    The exit status is 1 if the device will not work, or if BUNDLE will not fit or load.
    """
    from edge_decode.doctor.examination import examine
    from edge_decode.doctor.text import as_text

    with progress_line() as show:
        show("Trying each provider")
        report = examine(bundle, device)
    if as_json:
        print_json(asdict(report))
    else:
        click.echo(as_text(report))
        for warning in report.warnings:
            click.echo(f"Warning: {warning}", err=True)
        for problem in report.problems:
            click.echo(f"Error: {problem}", err=True)
    sys.exit(0 if report.ok else 1)
