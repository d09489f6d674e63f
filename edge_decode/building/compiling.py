"""Brings a target's tables up to date with their sources."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge_automata.review.validators import lost_validators
from edge_automata.sources import read_sources
from edge_automata.sources.freshness import current_tables
from edge_automata.sources.text import SourceError, in_file
from edge_automata.sources.workers import Job, Progress, run_jobs
from edge_decode.building.targets import Target


@dataclass(frozen=True)
class Compilation:
    compiled: list[str]
    unchanged: list[str]
    errors: list[SourceError]
    warnings: list[SourceError]

    def record(self) -> dict[str, object]:
        errors = [error.record() for error in self.errors]
        return {"compiled": self.compiled, "unchanged": self.unchanged, "errors": errors}


def compile_into(
    target: Target, references: Iterable[str], processes: int, progress: Progress
) -> Compilation:
    """The good sources are stored whatever the others do. A failure to write stores none."""
    batch = read_sources(references)
    with target.staging() as (vocabulary, staged):
        stored = target.stored()
        jobs, unchanged = [], []
        for source in batch.sources:
            if isinstance(current_tables(source, stored.get(source.name), vocabulary), str):
                jobs.append(Job(source, staged))
            else:
                unchanged.append(source.name)
        errors = run_jobs(jobs, vocabulary, processes, progress)
    failed = {error.origin for error in errors}
    compiled = [job.source.name for job in jobs if job.source.origin not in failed]
    warnings = [
        in_file(warning, source.origin)
        for source in batch.sources
        if source.spec
        for warning in lost_validators(source.spec)
    ]
    return Compilation(compiled, unchanged, [*batch.errors, *errors], warnings)
