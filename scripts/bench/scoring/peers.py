"""The version of each engine, and a Python that has it."""

import subprocess
import sys
import venv
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[3]
OURS = "edge-decode"
PEERS = {
    # One pip call each. With PyTorch pinned first, pip takes a CPU build where it is offered one.
    "llguidance": (["numpy", "llguidance==1.9.1"],),
    "xgrammar": (["torch==2.13.0"], ["transformers==4.57.6", "xgrammar==0.2.8"]),
}


def version_of(engine: str) -> str:
    if engine != OURS:
        return PEERS[engine][-1][-1].partition("==")[2]
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


def python_with(engine: str) -> Path:
    if engine == OURS:
        return Path(sys.executable)
    folder = ROOT / "build" / "peers" / engine
    python, stamp = folder / "bin" / "python", folder / f"installed-{version_of(engine)}"
    if not stamp.exists():
        click.echo(f"Installing {engine} into {folder}", err=True)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        for packages in PEERS[engine]:
            command = [str(python), "-m", "pip", "install", "--quiet", *packages]
            if subprocess.run(command, stdout=sys.stderr).returncode:
                raise click.ClickException(f"pip could not install {engine}; its reason is above")
        stamp.touch()
    return python
