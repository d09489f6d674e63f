"""A bundle: the folder that holds everything a device needs to run one model."""

import os
from dataclasses import dataclass
from pathlib import Path

from edge_decode.errors import BundleError
from edge_decode.manifest import Manifest, damaged

GRAMMARS = "grammars"
GRAMMAR_SUFFIX = ".grammar"

_MAX_FILE_NAME_BYTES = 255


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Bundle":
        """Read the manifest, and check that each file is there and whole.

        Only sizes are compared: hashing the weights would take longer than loading them.
        """
        folder = Path(path)
        if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on some names)
            raise BundleError(
                f"{folder}: not a bundle: there is no such folder. "
                "Make one with `edge-decode export MODEL -o BUNDLE`."
            )
        manifest = Manifest.read(folder)
        for name, entry in manifest.files.items():
            try:
                size = (folder / name).stat().st_size
            except FileNotFoundError:
                raise damaged(folder, f"{name} is missing") from None
            except OSError as error:
                raise BundleError(f"{folder / name}: cannot be read: {error.strerror}.") from None
            if size != entry.size:
                raise damaged(folder, f"{name} has {size} bytes instead of {entry.size}")
        return cls(folder, manifest)

    def grammar_path(self, name: str) -> Path:
        """Where the grammar of this name is stored, or would be."""
        file_name = name + GRAMMAR_SUFFIX
        if (
            not name
            or name.startswith(".")
            or not name.isprintable()
            or any(separator in name for separator in "/\\:")
            or len(file_name.encode()) > _MAX_FILE_NAME_BYTES
        ):
            raise BundleError(
                f"{name[:80]!r} cannot name a grammar in a bundle. Use a short file name with no "
                "slash, colon or leading dot."
            )
        return self.path / GRAMMARS / file_name

    def grammar_names(self) -> list[str]:
        """Sorted, and without hidden files such as the `._` copies that macOS leaves."""
        files = (self.path / GRAMMARS).glob(f"[!.]*{GRAMMAR_SUFFIX}")
        return sorted(file.name.removesuffix(GRAMMAR_SUFFIX) for file in files)
