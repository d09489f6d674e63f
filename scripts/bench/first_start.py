"""Measures the CPU time and peak memory of `edge-decode run`, before and after kernels are cached.

Each run is a new process that loads the bundle and gives one answer under a JSON Schema.

    python scripts/bench/first_start.py BUNDLE [--baseline OTHER_CHECKOUT]
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click

from edge_decode.tools.bench.harness import format_table, interleave

_ROOT = Path(__file__).resolve().parents[2]
_IMPORT_FOLDERS = ("", "automata", "devices")
_PACKAGES = ("edge_decode", "automata", "devices")
_PROMPT = "Dim the kitchen lights to 30"
_SCHEMA = {
    "type": "object",
    "properties": {
        "room": {"enum": ["kitchen", "hall", "bedroom"]},
        "action": {"type": "string", "maxLength": 20},
        "level": {"type": "integer", "minimum": 0, "maximum": 100},
    },
    "required": ["room", "action", "level"],
    "additionalProperties": False,
}
_PROGRAM = """
import time
from edge_decode.cli import main

main(standalone_mode=False)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time(), peak.split()[1])
"""


class Start(NamedTuple):
    cpu_seconds: float
    peak_mb: float


def _measure_starts(checkout: Path, bundle: Path, threads: int, _: int) -> list[Start]:
    """Runs the checkout's command twice on one new cache: a first start, and a later one."""
    starts = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "schema.json").write_text(json.dumps(_SCHEMA))
        paths = os.pathsep.join(str(checkout / name) for name in _IMPORT_FOLDERS)
        env = os.environ | {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": folder}
        options = ["--grammar", "schema.json", "--threads", str(threads), "--no-decline"]
        command = [sys.executable, "-c", _PROGRAM, "run", str(bundle), _PROMPT, *options]
        for _ in range(2):
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            if done.returncode:
                raise click.ClickException(f"{checkout}: the command failed:\n{done.stderr}")
            seconds, peak_kib = done.stdout.splitlines()[-1].split()
            starts.append(Start(float(seconds), int(peak_kib) * 1024 / 1e6))
    return starts


_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("bundle", type=_FOLDER)
@click.option("--baseline", type=_FOLDER, help="Another checkout, which takes turns with this one.")
@click.option("--runs", type=click.IntRange(min=1), default=3, help="The medians are of so many.")
@click.option("--threads", type=click.IntRange(min=1), default=1, help="The model's threads.")
def main(bundle: Path, baseline: Path | None, runs: int, threads: int) -> None:
    checkouts = {"this checkout": _ROOT} | ({"baseline": baseline} if baseline else {})
    for checkout in checkouts.values():
        for package in _PACKAGES:
            compileall.compile_dir(checkout / package, quiet=1)  # as pip does when it installs
    measures = {
        name: partial(_measure_starts, checkout, bundle, threads)
        for name, checkout in checkouts.items()
    }
    results = list(interleave(measures, range(runs)))
    rows = [["Code", "Kernel cache", "CPU seconds", "Peak memory, MB"]]
    for name in checkouts:
        for index, cache in enumerate(("empty", "full")):
            seconds, peaks = zip(*(result[name][index] for result in results), strict=True)
            rows.append([name, cache, f"{median(seconds):.1f}", f"{median(peaks):.0f}"])
    click.echo(format_table(rows))


if __name__ == "__main__":
    main()
