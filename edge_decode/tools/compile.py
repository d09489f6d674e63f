"""`edge-decode compile`: brings the stored grammars of a folder or bundle up to date."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge_automata.lint import find_lost_validators
from edge_automata.sources import (
    CompileJob,
    ProgressCallback,
    SourceError,
    attach_file,
    load_if_current,
    read_sources,
    run_compile_jobs,
)
from edge_decode.tools.targets import CompileTarget


@dataclass(frozen=True)
class CompileReport:
    compiled: list[str]
    unchanged: list[str]
    errors: list[SourceError]
    warnings: list[SourceError]

    def to_json(self) -> dict[str, object]:
        errors = [error.to_json() for error in self.errors]
        return {"compiled": self.compiled, "unchanged": self.unchanged, "errors": errors}


def compile_into(
    target: CompileTarget, references: Iterable[str], processes: int, progress: ProgressCallback
) -> CompileReport:
    """Compiles the sources that have changed, and stores them in `target`.

    Valid sources are stored even if others fail. If writing fails, none is stored.
    """
    batch = read_sources(references)
    with target.stage() as (vocabulary, staged):
        stored = target.list_stored()
        jobs, unchanged = [], []
        for source in batch.sources:
            if isinstance(load_if_current(source, stored.get(source.name), vocabulary), str):
                jobs.append(CompileJob(source, staged))
            else:
                unchanged.append(source.name)
        errors = run_compile_jobs(jobs, vocabulary, processes, progress)
    failed = {error.origin for error in errors}
    compiled = [job.source.name for job in jobs if job.source.origin not in failed]
    warnings = [
        attach_file(warning, source.origin)
        for source in batch.sources
        if source.spec
        for warning in find_lost_validators(source.spec)
    ]
    return CompileReport(compiled, unchanged, [*batch.errors, *errors], warnings)
