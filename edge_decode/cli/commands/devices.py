"""The commands that test and set up a device: doctor, bench, qualify and the two caches."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from edge_decode.cli.options import UNCHECKED_PATH, device_option, json_option, threads_option
from edge_decode.cli.reports import print_json, print_warnings, show_progress


@click.command("doctor", short_help="Diagnose this device, and suggest fixes.")
@click.argument("bundle", type=UNCHECKED_PATH, required=False)
@device_option
@json_option
def doctor_command(bundle: Path | None, device: str, as_json: bool) -> None:
    """Examine the board, its drivers, ONNX Runtime and the kernel cache, and try to load BUNDLE.

    The exit status is 1 if the device will not work, or if BUNDLE will not fit or load.
    """
    from edge_decode.tools.doctor.checks import examine
    from edge_decode.tools.doctor.report import format_report

    with show_progress() as show:
        show("Trying each provider")
        report = examine(bundle, device)
    if as_json:
        print_json(asdict(report))
    else:
        click.echo(format_report(report))
        print_warnings(report.warnings)
        for problem in report.problems:
            click.echo(f"Error: {problem}", err=True)
    sys.exit(0 if report.ok else 1)


@click.command("bench", short_help="Measure a bundle's speed on this device.")
@click.argument("bundle", type=UNCHECKED_PATH)
@device_option
@threads_option
@json_option
def bench_command(bundle: Path, device: str, threads: int | None, as_json: bool) -> None:
    """Time the model in BUNDLE on built-in tool calls, intents and extractions.

    Each workload is timed cold, with a new system prompt and schema, and warm, with those of the
    previous request. Run this while the device is otherwise idle.
    """
    from edge_decode.tools.bench.device import measure_device
    from edge_decode.tools.bench.workloads import build_workloads

    with show_progress() as progress:
        report = measure_device(bundle, device, threads, build_workloads(), progress)
    click.echo(json.dumps(asdict(report)) if as_json else str(report))


@click.command("qualify", short_help="Check and measure a bundle on this device.")
@click.argument("bundle", type=UNCHECKED_PATH)
@device_option
@threads_option
@click.option(
    "-o",
    "--output",
    metavar="REPORT",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write the report to this file, as JSON.",
)
@json_option
def qualify_command(
    bundle: Path, device: str, threads: int | None, output: Path | None, as_json: bool
) -> None:
    """Check that BUNDLE runs correctly on the device, then measure it as `bench` does.

    Its logits must match those on the CPU, and its graph must not fall back to the CPU. The exit
    status is 1 if a check fails, or if --device auto leaves a GPU unused.
    """
    from edge_decode.tools.qualify.checks import qualify

    with show_progress() as progress:
        report = qualify(bundle, device, threads, progress)
    document = json.dumps(asdict(report))
    click.echo(document if as_json else str(report))
    if output:
        output.write_text(document + "\n", encoding="utf-8")
    if not report.passed:
        raise click.exceptions.Exit(1)


@click.command("cache-kernels", short_help="Precompile the kernels, for a read-only device.")
def cache_kernels_command() -> None:
    """Compile every Numba kernel for this CPU, so that no later start has to.

    They are kept inside the installation, or in NUMBA_CACHE_DIR if that is set.
    """
    from edge_decode.tools.warmup import cache_kernels

    entries = cache_kernels()
    folders = sorted({str(entry.parent) for entry in entries})
    click.echo(f"{len(entries)} kernels are cached in {' and '.join(folders)}.")


@click.command("cache-engine", short_help="Build a bundle's TensorRT engine ahead of time.")
@click.argument("bundle", type=UNCHECKED_PATH)
@click.option("--device", default="tensorrt", help="The profile that the bundle will run with.")
def cache_engine_command(bundle: Path, device: str) -> None:
    """Build BUNDLE's TensorRT engine for this GPU, so that no later start has to.

    It is kept in ~/.cache/edge-decode/engines, or in EDGE_DECODE_ENGINE_DIR if that is set.
    """
    from edge_decode.bundle.reader import Bundle
    from edge_decode.tools.cache_engine import cache_engine

    click.echo(f"The engine is cached in {cache_engine(Bundle.open(bundle), device)}.")
