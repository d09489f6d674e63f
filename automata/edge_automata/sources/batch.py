"""Reads and compiles many sources. One failure does not stop the others, and all are reported."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread

from edge_automata.errors import GrammarError
from edge_automata.frontends.specs.serialization import dump_spec, load_spec
from edge_automata.sources.source import (
    GRAMMAR_SUFFIX,
    GrammarSource,
    derive_name,
    find_suffix,
    read_source,
)
from edge_automata.sources.text import SourceError
from edge_automata.vocabulary import Vocabulary

ProgressCallback = Callable[[str], None]

_worker_vocabulary: Vocabulary
"""Set once in each worker process."""


class SourceErrors(GrammarError):
    """The errors of several sources, one per line."""

    def __init__(self, errors: Sequence[GrammarError]) -> None:
        super().__init__("\n".join(map(str, errors)))
        self.errors = tuple(errors)


@dataclass(frozen=True)
class SourceBatch:
    sources: tuple[GrammarSource, ...]
    errors: tuple[SourceError, ...]
    """The errors of the sources that could not be read."""

    def check(self) -> None:
        """Raises SourceErrors if any source could not be read."""
        if self.errors:
            raise SourceErrors(self.errors)

    def compile(
        self, vocabulary: Vocabulary, folder: Path, progress: Callable[[str], None] | None = None
    ) -> None:
        """Stores each valid source in `folder` as NAME.grammar, then raises for all the others."""
        failed = run_compile_jobs(
            [CompileJob(source, folder) for source in self.sources], vocabulary, 1, progress
        )
        if self.errors or failed:
            raise SourceErrors([*self.errors, *failed])


def read_sources(references: Iterable[str]) -> SourceBatch:
    """Reads files, Pydantic models, and the grammar files directly inside folders."""
    errors = []
    origins: dict[str, str] = {}
    for reference in references:
        try:
            for origin in _expand_folder(reference):
                origins.setdefault(os.path.abspath(origin), origin)  # noqa: PTH100 (keeps links)
        except SourceError as error:
            errors.append(error)

    # A bundle may be copied to a case-insensitive file system.
    by_name: dict[str, list[GrammarSource]] = {}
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
    return SourceBatch(tuple(same[0] for same in by_name.values() if len(same) == 1), tuple(errors))


def _expand_folder(reference: str) -> list[str]:
    if not os.path.isdir(reference):  # noqa: PTH112 (Path.is_dir raises on some names)
        return [reference]
    try:
        files = [
            path
            for path in sorted(Path(reference).iterdir())
            if find_suffix(path.name) and not path.name.startswith(".") and not path.is_dir()
        ]
    except OSError as error:
        raise SourceError(f"cannot be read: {error.strerror}", reference) from error
    if not files:
        raise SourceError("holds no grammar files. Subfolders are not searched", reference)
    # A stored grammar beside its source is the output of an earlier compile.
    stored = {path for path in files if find_suffix(path.name) == GRAMMAR_SUFFIX}
    source_names = {derive_name(path.name) for path in files if path not in stored}
    return [
        str(path)
        for path in files
        if path not in stored or derive_name(path.name) not in source_names
    ]


@dataclass(frozen=True)
class CompileJob:
    """A source to compile, and the folder to store it in."""

    source: GrammarSource
    folder: Path

    def run(self, vocabulary: Vocabulary) -> SourceError | None:
        """Returns the source's error, if any. A disk error is raised, which stops all jobs."""
        try:
            grammar = self.source.compile(vocabulary)
        except SourceError as error:
            return error
        self.folder.mkdir(parents=True, exist_ok=True)
        grammar.save(self.folder / f"{self.source.name}{GRAMMAR_SUFFIX}")
        return None


def run_compile_jobs(
    jobs: Sequence[CompileJob],
    vocabulary: Vocabulary,
    processes: int,
    progress: ProgressCallback | None,
) -> list[SourceError]:
    """Runs jobs in this process or in several. Returns their errors in the order of the jobs."""
    processes = min(processes, len(jobs))
    if processes > 1:
        outcomes = _run_in_parallel(jobs, vocabulary, processes)
    else:
        outcomes = (job.run(vocabulary) for job in jobs)
    errors = []
    with closing(outcomes):
        for number, job in enumerate(jobs, start=1):
            if progress:
                progress(f"Compiling {job.source.name} ({number} of {len(jobs)})")
            if error := next(outcomes):
                errors.append(error)
    return errors


def _run_in_parallel(
    jobs: Sequence[CompileJob], vocabulary: Vocabulary, processes: int
) -> Generator[SourceError | None, None, None]:
    # Spawned, since the caller may have threads and locks that a fork would copy.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, _start_worker, (vocabulary,))
    try:
        # Workers inherit the mask, so Ctrl-C waits until they have finished their imports.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            outcomes = pool.map(_run_in_worker, map(_make_picklable, jobs))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield from outcomes
    except BrokenProcessPool:
        raise GrammarError(
            "a compiling process was killed, perhaps for lack of memory. Use fewer jobs"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _make_picklable(job: CompileJob) -> CompileJob:
    """Drops the job's Pydantic model, which another process may be unable to import."""
    spec = job.source.spec
    return replace(job, source=replace(job.source, spec=spec and load_spec(dump_spec(spec))))


def _start_worker(vocabulary: Vocabulary) -> None:
    global _worker_vocabulary
    _worker_vocabulary = vocabulary
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_in_worker(job: CompileJob) -> SourceError | None:
    return job.run(_worker_vocabulary)
