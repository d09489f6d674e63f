"""The files that export writes in a bundle."""

from pathlib import Path

from edge_decode.manifest import FILE_NAME, FileEntry
from edge_decode.storage.checksums import describe

GRAPHS = "graphs"
TOKENIZER_FILES = (
    "chat_template.jinja",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
EXPORTED = frozenset({FILE_NAME, GRAPHS, *TOKENIZER_FILES})


def describe_files(folder: Path) -> dict[str, FileEntry]:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: _describe(path) for name, path in sorted(paths.items()) if path.is_file()}


def _describe(path: Path) -> FileEntry:
    with path.open("rb") as file:
        return describe(file)
