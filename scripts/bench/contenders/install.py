"""Installs peers and prepares models under build/, so that later runs can reuse them."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click
from huggingface_hub import snapshot_download

from edge_automata import EdgeDecodeError, Vocabulary
from edge_decode.bundle.reader import Bundle
from edge_decode.inputs.chat import PromptEncoder
from edge_decode.tools.bench.device import describe_processor
from edge_decode.tools.bench.tasks import Task

EDGE_DECODE = "edge-decode"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROOT = Path(__file__).resolve().parents[3]
BUILD = (ROOT / "build").resolve()

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the workers inherit it


def build_once(folder: Path, recipe: object, make: Callable[[], object]) -> Path:
    """Calls `make` to fill `folder`, unless it was already built from the same JSON `recipe`."""
    stamp, text = folder / "recipe.json", json.dumps(recipe)
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != text:
        click.echo(f"Making {folder}", err=True)
        folder.mkdir(parents=True, exist_ok=True)
        stamp.unlink(missing_ok=True)
        make()
        stamp.write_text(text, encoding="utf-8")
    return folder


def install_environment(name: str, *pip_calls: list[str]) -> Path:
    """Returns the Python of a virtual environment, made with one `pip install` for each list."""
    home = BUILD / "peers" / name
    python = home / "bin" / "python"

    def install() -> None:
        run(sys.executable, "-m", "venv", "--clear", home)
        for packages in pip_calls:
            run(python, "-m", "pip", "install", "--no-compile", *packages)

    build_once(home, pip_calls, install)
    return python


def run(*command: str | Path) -> None:
    """Runs a command, and shows its output only if it fails."""
    try:
        subprocess.run(command, capture_output=True, text=True, check=True)
    except FileNotFoundError:
        raise click.ClickException(f"{command[0]} is missing. Install it") from None
    except subprocess.CalledProcessError as error:
        output = (error.stdout + error.stderr)[-2000:]
        raise click.ClickException(f"{' '.join(map(str, command))} failed:\n{output}") from None


@dataclass(frozen=True)
class HubModel:
    """A model on the Hugging Face Hub, from which every engine's files are made."""

    name: str

    @property
    def folder(self) -> Path:
        return BUILD / "bench" / self.name.replace("/", "--")

    def download(self) -> Path:
        patterns = ["*.json", "*.jinja", "merges.txt", "model*.safetensors"]
        return Path(snapshot_download(self.name, allow_patterns=patterns))

    def export(self) -> Path:
        """Exports a new bundle, so that each run measures the current code.

        The export runs in another process, which keeps PyTorch out of the one that is timed.
        """
        bundle = self.folder / EDGE_DECODE
        self.folder.mkdir(parents=True, exist_ok=True)
        run(Path(sys.executable).with_name("edge-decode"), "export", self.name, "-o", bundle)
        return bundle

    def open_bundle(self, ready: Path | None) -> Bundle:
        """Opens the bundle at `ready`, or exports one if that is None."""
        try:
            bundle = Bundle.open(ready or self.export())
        except EdgeDecodeError as error:
            raise click.ClickException(str(error)) from None
        if bundle.manifest.model != self.name:
            raise click.UsageError(
                f"{bundle.path} holds {bundle.manifest.model}, not {self.name}. Set --model"
            )
        return bundle


@dataclass(frozen=True)
class Setup:
    """What the engines of one run share: the model, the tokens of each prompt, and the threads."""

    model: HubModel
    bundle: Bundle
    threads: int

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.bundle.path)

    @cached_property
    def prompts(self) -> PromptEncoder:
        return PromptEncoder(self.bundle.path, self.vocabulary)

    @cached_property
    def line_breaks(self) -> list[int]:
        """The tokens that have a line break, which a peer would use to indent its JSON."""
        return [token for token, text in enumerate(self.vocabulary.token_bytes) if b"\n" in text]

    def tokenize(self, task: Task) -> list[int]:
        return self.prompts.encode(task.text, task.system)

    def __str__(self) -> str:
        return f"{self.model.name}, 8-bit weights, threads: {self.threads}, {describe_processor()}"
