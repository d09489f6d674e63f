"""Reads and writes a compiled grammar as flat arrays in a safetensors file.

Every format version keeps the metadata key, its `format`, `vocabulary` and `sha256` fields, and the
`source` array, so that a later release can always compile the grammar again. A reader ignores
fields and arrays that it does not know.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy

from edge_automata.errors import GrammarError
from edge_automata.fsm.dfa import EDGE
from edge_automata.jit.arrays import Records
from edge_automata.kernels import layout
from edge_automata.kernels.layout import Automaton, Rows
from edge_automata.tables.tables import Tables

FORMAT = 2
"""Format 2 has the arrays of format 1, but sources and slots that older readers would misread."""

_KEY = "edge_decode_grammar"
_INT = np.dtype("<i4")
_DTYPES: dict[str, np.dtype[Any]] = {
    "rules": layout.RULE,
    "states": layout.STATE,
    "edges": EDGE,
    "moves": layout.MOVE,
    "heads": _INT,
    "rows": layout.ROW,
    "parts": layout.PART,
    "pool": _INT,
    "control": _INT,
    "source": np.dtype(np.uint8),
}


@dataclass(frozen=True)
class _GrammarFileHeader:
    format: int
    compiler: int
    vocabulary: str
    sha256: str  # of the arrays' bytes, in the order of their names


@dataclass(frozen=True)
class StoredGrammar:
    """The contents of a grammar file. Run `find_invalid_table` before using its tables."""

    automaton: Automaton
    rows: Rows
    source: bytes
    compiler: int
    fingerprint: str
    control_tokens: list[int]


def write(path: Path, tables: Tables, source: bytes, compiler: int) -> None:
    """Writes the grammar file, replacing `path` atomically."""
    arrays = {
        **tables.automaton._asdict(),
        **tables.stored._asdict(),
        "control": np.array(tables.token_index.control_tokens, _INT),
        "source": np.frombuffer(source, np.uint8),
    }
    header = _GrammarFileHeader(
        FORMAT, compiler, tables.token_index.fingerprint, _compute_checksum(arrays)
    )
    plain = {
        name: array.view(_INT).reshape(-1, len(array.dtype)) if array.dtype.names else array
        for name, array in arrays.items()
    }
    content = safetensors.numpy.save(plain, {_KEY: json.dumps(asdict(header))})
    staged = path.parent / f".edge-decode-{os.urandom(4).hex()}"
    try:
        with staged.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    except OSError as error:
        with suppress(OSError):
            staged.unlink()
        raise GrammarError(f"cannot be written: {error.strerror}", str(path)) from error


def read(path: Path) -> StoredGrammar:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise GrammarError(f"cannot be read: {error.strerror}", str(path)) from error


def read_stream(file: BinaryIO, place: str) -> StoredGrammar:
    """Reads an open grammar file. `place` names it in errors.

    The tables are copied, not memory-mapped: kernels trust them, so they must never change.
    """
    try:
        return _parse(file, place)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise GrammarError(
            "is not a compiled grammar, or is damaged; copy or compile it again", place
        ) from error


def _parse(file: BinaryIO, place: str) -> StoredGrammar:
    data_start = 8 + int.from_bytes(_read_range(file, 0, 8), "little")
    index = json.loads(_read_range(file, 8, data_start))
    fields = json.loads(index["__metadata__"][_KEY])
    if fields["format"] not in range(1, FORMAT + 1):
        raise GrammarError(
            f"has format version {fields['format']}, and this release reads up to {FORMAT}; "
            "upgrade edge-decode, or compile the grammar again",
            place,
        )
    header = _GrammarFileHeader(
        fields["format"], int(fields["compiler"]), fields["vocabulary"], fields["sha256"]
    )
    arrays = {}
    for name, dtype in _DTYPES.items():
        start, stop = index[name]["data_offsets"]
        arrays[name] = np.frombuffer(
            _read_range(file, data_start + start, data_start + stop), dtype
        )
    if _compute_checksum(arrays) != header.sha256:
        raise ValueError("the checksum differs")
    return StoredGrammar(
        Automaton._make(arrays[name] for name in Automaton._fields),
        Rows._make(arrays[name] for name in Rows._fields),
        arrays["source"].tobytes(),
        header.compiler,
        header.vocabulary,
        arrays["control"].tolist(),
    )


def _read_range(file: BinaryIO, start: int, stop: int) -> bytes:
    if not 0 <= start <= stop <= file.seek(0, os.SEEK_END):
        raise ValueError("a byte range lies outside the file")
    file.seek(start)
    return file.read(stop - start)


def _compute_checksum(arrays: dict[str, Records]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].view(np.uint8).data)
    return digest.hexdigest()
