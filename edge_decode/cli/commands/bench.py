"""`edge-decode bench`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from edge_decode.cli.devices import DEVICE, THREADS
from edge_decode.cli.progress import progress_line


@click.command("bench", short_help="Measure a bundle's speed on this device.")
@click.argument("bundle", type=Path)
@DEVICE
@THREADS
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(bundle: Path, device: str, threads: int | None, as_json: bool) -> None:
    """Time the model in BUNDLE on built-in tool calls, intents and extractions.

    Each kind is timed with a new system prompt and schema, and with those of the request before.
    Run it while the device is otherwise idle.
    """
    from edge_decode.bench.device import measure_device
    from edge_decode.bench.workloads import built_in_workloads

    with progress_line() as progress:
        report = measure_device(bundle, device, threads, built_in_workloads(), progress)
    click.echo(json.dumps(asdict(report)) if as_json else str(report))
