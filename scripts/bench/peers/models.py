"""One model of the Hugging Face Hub, from which every engine's files are made."""

import sys
from dataclasses import dataclass
from pathlib import Path

import click
from huggingface_hub import snapshot_download

from edge_automata.errors import EdgeDecodeError
from edge_decode.bundle import Bundle
from peers.install import BUILD, run

OURS = "edge-decode"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Model:
    name: str

    @property
    def folder(self) -> Path:
        return BUILD / "bench" / self.name.replace("/", "--")

    def download(self) -> Path:
        patterns = ["*.json", "*.jinja", "merges.txt", "model*.safetensors"]
        return Path(snapshot_download(self.name, allow_patterns=patterns))

    def export(self) -> Path:
        """Anew for each run, so that the figures are those of the code as it stands.

        In another process, which keeps PyTorch out of the one that is timed.
        """
        bundle = self.folder / OURS
        self.folder.mkdir(parents=True, exist_ok=True)
        run(Path(sys.executable).with_name("edge-decode"), "export", self.name, "-o", bundle)
        return bundle

    def bundle(self, ready: Path | None) -> Bundle:
        """A new export, or the one that is ready."""
        try:
            bundle = Bundle.open(ready or self.export())
        except EdgeDecodeError as error:
            raise click.ClickException(str(error)) from None
        if bundle.manifest.model != self.name:
            raise click.UsageError(
                f"{bundle.path} holds {bundle.manifest.model}, not {self.name}. Set --model"
            )
        return bundle
