"""Builds a bundle beside its destination, and swaps it in only once it is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_decode.errors import BundleError
from edge_decode.manifest import FILE_NAME, SIGNATURE, parse_envelope, read_content
from edge_decode.storage.atomic import flush_tree, locked, move
from edge_decode.storage.folder import Folder
from edge_decode.storage.scratch import scratch_bundle, swap
from edge_decode.updates.change import changing, settle
from edge_export.bundling.carry import carry_over
from edge_export.errors import ExportError


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """Yields an empty folder, which becomes `output` if the block ends without an error."""
    target = Path(os.path.realpath(output))  # a link to the bundle stays a link
    try:
        _refuse_foreign(output)
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_bundle(target.parent) as new:
            yield new
            if target.exists():
                with locked(target):  # or a change to the old bundle would be lost
                    _refuse_foreign(output)  # minutes may have passed
                    settle(target)
                    if (target / FILE_NAME).exists():
                        carry_over(output, new)
                        (new / SIGNATURE).unlink(missing_ok=True)
                    _finish(new)
                    swap(new, target)
            else:
                _finish(new)
                move(new, target)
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
        parse_envelope(output, read_content(Folder(output)))
    except BundleError as error:
        raise ExportError(
            f"{output}: holds something other than a bundle that this edge-decode can read, so "
            "export will not replace it. Choose a new or empty folder."
        ) from error


def _finish(new: Path) -> None:
    with changing(new):
        pass  # even an empty change lists what has been added
    flush_tree(new)
