"""Compiles sources to files, in this process or in several."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread

from edge_automata.dumps import dump_spec, load_spec
from edge_automata.errors import GrammarError
from edge_automata.sources.source import STORED, Source
from edge_automata.sources.text import SourceError
from edge_automata.vocabulary import Vocabulary

Progress = Callable[[str], None]

_vocabulary: Vocabulary
"""Of a worker process."""


@dataclass(frozen=True)
class Job:
    source: Source
    folder: Path

    def run(self, vocabulary: Vocabulary) -> SourceError | None:
        """A fault of the source is returned. One of the disk is raised, and ends every job."""
        try:
            grammar = self.source.grammar(vocabulary)
        except SourceError as error:
            return error
        self.folder.mkdir(parents=True, exist_ok=True)
        grammar.save(self.folder / f"{self.source.name}{STORED}")
        return None


def run_jobs(
    jobs: Sequence[Job], vocabulary: Vocabulary, processes: int, progress: Progress | None
) -> list[SourceError]:
    """The errors come in the order of the jobs, however many processes there are."""
    processes = min(processes, len(jobs))
    if processes > 1:
        outcomes = _in_parallel(jobs, vocabulary, processes)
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


def _in_parallel(
    jobs: Sequence[Job], vocabulary: Vocabulary, processes: int
) -> Generator[SourceError | None, None, None]:
    # Spawned, since the caller may have threads and locks that a fork would copy.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, _start_worker, (vocabulary,))
    try:
        # Workers inherit the mask, so Ctrl-C waits until they have finished their imports.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            outcomes = pool.map(_run_in_worker, map(_portable, jobs))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield from outcomes
    except BrokenProcessPool:
        raise GrammarError(
            "a compiling process was killed, perhaps for lack of memory. Use fewer jobs"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _portable(job: Job) -> Job:
    """Without its Pydantic model, which another process may not be able to import."""
    spec = job.source.spec
    return replace(job, source=replace(job.source, spec=spec and load_spec(dump_spec(spec))))


def _start_worker(vocabulary: Vocabulary) -> None:
    global _vocabulary
    _vocabulary = vocabulary
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_in_worker(job: Job) -> SourceError | None:
    return job.run(_vocabulary)
