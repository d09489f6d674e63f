"""Set-up that is done once and kept under build/."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the peers' processes inherit it


def made_once(folder: Path, recipe: object, make: Callable[[], object]) -> Path:
    """Calls `make`, unless it has already filled `folder` by the same recipe, any JSON data."""
    stamp, text = folder / "recipe.json", json.dumps(recipe)
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != text:
        click.echo(f"Making {folder}", err=True)
        folder.mkdir(parents=True, exist_ok=True)
        stamp.unlink(missing_ok=True)
        make()
        stamp.write_text(text, encoding="utf-8")
    return folder


def environment(name: str, *pip_calls: list[str]) -> Path:
    """The Python of a virtual environment that has these packages, installed list by list."""
    home = BUILD / "peers" / name
    python = home / "bin" / "python"

    def install() -> None:
        run(sys.executable, "-m", "venv", "--clear", home)
        for packages in pip_calls:
            run(python, "-m", "pip", "install", *packages)

    made_once(home, pip_calls, install)
    return python


def run(*command: str | Path) -> None:
    """Silent unless it fails."""
    try:
        subprocess.run(command, capture_output=True, text=True, check=True)
    except FileNotFoundError:
        raise click.ClickException(f"{command[0]} is missing. Install it") from None
    except subprocess.CalledProcessError as error:
        output = (error.stdout + error.stderr)[-2000:]
        raise click.ClickException(f"{' '.join(map(str, command))} failed:\n{output}") from None
