"""Many sources at once. One that fails stops none of the others, and every error is reported."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_automata.errors import GrammarError
from edge_automata.sources.source import STORED, Source, kind_of, name_of, read_source
from edge_automata.sources.text import SourceError
from edge_automata.sources.workers import Job, run_jobs
from edge_automata.vocabulary import Vocabulary


class SourceErrors(GrammarError):
    """The errors of several sources, one a line."""

    def __init__(self, errors: Sequence[GrammarError]) -> None:
        super().__init__("\n".join(map(str, errors)))
        self.errors = tuple(errors)


@dataclass(frozen=True)
class Batch:
    sources: tuple[Source, ...]
    errors: tuple[SourceError, ...]
    """Of the sources that could not be read."""

    def check(self) -> None:
        if self.errors:
            raise SourceErrors(self.errors)

    def compile(
        self, vocabulary: Vocabulary, folder: Path, progress: Callable[[str], None] | None = None
    ) -> None:
        """Store each good source in `folder` as NAME.grammar, then raise for all the others."""
        failed = run_jobs([Job(source, folder) for source in self.sources], vocabulary, 1, progress)
        if self.errors or failed:
            raise SourceErrors([*self.errors, *failed])


def read_sources(references: Iterable[str]) -> Batch:
    """Read files, models, and the grammar files that lie directly in folders."""
    errors = []
    origins: dict[str, str] = {}
    for reference in references:
        try:
            for origin in _expand(reference):
                origins.setdefault(os.path.abspath(origin), origin)  # noqa: PTH100 (keeps links)
        except SourceError as error:
            errors.append(error)

    # A bundle may travel on a disk that ignores letter case.
    by_name: dict[str, list[Source]] = {}
    for origin in origins.values():
        try:
            source = read_source(origin)
        except SourceError as error:
            errors.append(error)
        else:
            by_name.setdefault(source.name.casefold(), []).append(source)
    for first, *others in by_name.values():
        errors += [
            SourceError(f"{first.origin} is named {first.name!r} too. Rename one", other.origin)
            for other in others
        ]
    return Batch(tuple(same[0] for same in by_name.values() if len(same) == 1), tuple(errors))


def _expand(reference: str) -> list[str]:
    if not os.path.isdir(reference):  # noqa: PTH112 (Path.is_dir raises on some names)
        return [reference]
    try:
        files = [
            path
            for path in sorted(Path(reference).iterdir())
            if kind_of(path.name) and not path.name.startswith(".") and not path.is_dir()
        ]
    except OSError as error:
        raise SourceError(f"cannot be read: {error.strerror}", reference) from error
    if not files:
        raise SourceError("holds no grammar files. Subfolders are not searched", reference)
    # A stored grammar beside its source is the output of an earlier compile.
    stored = {path for path in files if kind_of(path.name) == STORED}
    written = {name_of(path.name) for path in files if path not in stored}
    return [str(path) for path in files if path not in stored or name_of(path.name) not in written]
