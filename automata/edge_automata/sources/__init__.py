"""Reads and compiles grammar sources: files, folders of files, and `module:PydanticModel`."""

from edge_automata.sources.batch import (
    CompileJob,
    ProgressCallback,
    SourceBatch,
    SourceErrors,
    read_sources,
    run_compile_jobs,
)
from edge_automata.sources.freshness import load_if_current
from edge_automata.sources.source import (
    GRAMMAR_SUFFIX,
    GrammarSource,
    derive_name,
    import_reference,
    is_source,
    read_source,
)
from edge_automata.sources.text import SourceError, attach_file, read_lines

__all__ = [
    "GRAMMAR_SUFFIX",
    "CompileJob",
    "GrammarSource",
    "ProgressCallback",
    "SourceBatch",
    "SourceError",
    "SourceErrors",
    "attach_file",
    "derive_name",
    "import_reference",
    "is_source",
    "load_if_current",
    "read_lines",
    "read_source",
    "read_sources",
    "run_compile_jobs",
]
