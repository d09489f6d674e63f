"""Builds a bundle beside its destination, and swaps it in only once it is whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_decode.errors import BundleError
from edge_decode.manifest import FILE_NAME, read_envelope
from edge_export.carry import carry_over
from edge_export.errors import ExportError


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """Yields an empty folder, which becomes `output` if the block ends without an error."""
    target = Path(os.path.realpath(output))  # a link to the bundle stays a link
    try:
        _refuse_foreign(output)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".edge-decode-", dir=target.parent) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            yield new
            _refuse_foreign(output)  # minutes may have passed
            if (target / FILE_NAME).exists():
                carry_over(output, new)
            _swap(new, target, Path(scratch, "old"))
    except OSError as error:
        raise ExportError(
            f"{output}: cannot write the bundle: {error.strerror or error}. Export needs room and "
            f"write access in {target.parent}."
        ) from error


def _refuse_foreign(output: Path) -> None:
    if not output.exists():
        return
    if not output.is_dir():
        raise ExportError(f"{output}: is a file, and a bundle is a folder. Choose another output.")
    if output.samefile(Path.cwd()):
        raise ExportError(
            f"{output}: is the current folder, which export would replace. Name a folder inside it."
        )
    if not any(output.iterdir()):
        return
    try:
        read_envelope(output)
    except BundleError as error:
        raise ExportError(
            f"{output}: holds something other than a bundle that this edge-decode can read, so "
            "export will not replace it. Choose a new or empty folder."
        ) from error


def _swap(new: Path, target: Path, old: Path) -> None:
    try:
        if target.exists():
            target.rename(old)
        new.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
