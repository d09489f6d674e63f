"""Grammar files, folders of them and `module:PydanticModel`, read and compiled by name."""

from edge_automata.sources.batch import Batch, SourceErrors, read_sources
from edge_automata.sources.source import Source, is_source, read_source

__all__ = ["Batch", "Source", "SourceErrors", "is_source", "read_source", "read_sources"]
