"""Reads the labelled examples that `eval` and `teach` take, and checks them against the grammar."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path

from edge_automata import Grammar
from edge_automata.runtime import Spec
from edge_decode.examples.example import Example
from edge_decode.tools.labelled.checker import LabelChecker
from edge_decode.tools.labelled.csv_rows import read_csv
from edge_decode.tools.labelled.faults import DatasetError, LineFault
from edge_decode.tools.labelled.json_lines import read_json

__all__ = ["MAX_BYTES", "MAX_EXAMPLES", "DatasetError", "check_examples", "read_examples"]

MAX_EXAMPLES = 50_000
MAX_BYTES = 64 << 20
_MAX_FAULTS = 20


def read_examples(
    path: str | PathLike[str], grammar: Grammar, lists: Mapping[str, Sequence[str]] | None = None
) -> list[Example]:
    """Reads JSON lines, OpenAI's "messages" lines or CSV. A label that means "decline" is None.

    Raises DatasetError with each line that cannot be read, or whose label the grammar refuses. An
    `x-edge-list` field may hold any string, unless `lists` has its list.
    """
    file = Path(path)
    return check_examples(_parse(file, _read_text(file), grammar.spec), grammar, lists, str(file))


def check_examples(
    given: Iterable[Example | LineFault],
    grammar: Grammar,
    lists: Mapping[str, Sequence[str]] | None,
    file: str,
) -> list[Example]:
    """As `read_examples`, for examples that have been read. Errors name them as `file`."""
    checker = LabelChecker(grammar, lists or {})
    entries = list(islice(given, MAX_EXAMPLES + 1))
    examples: list[Example] = []
    faults: list[str] = []
    for entry in entries[:MAX_EXAMPLES]:
        checked = checker.check(entry) if isinstance(entry, Example) else entry
        if isinstance(checked, Example):
            examples.append(checked)
        elif len(faults) < _MAX_FAULTS:
            faults.append(f"{file}: line {checked.line}: {checked.reason}")
        else:
            raise DatasetError(*faults, f"{file}: has more faults, from line {checked.line} on")
    if len(entries) > MAX_EXAMPLES:
        faults.append(f"{file}: has more than {MAX_EXAMPLES:,} examples. Give a sample of them")
    if faults or not examples:
        raise DatasetError(*faults or [f"{file}: has no examples. Add some"])
    return examples


def _read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise DatasetError(f"{file}: is larger than {MAX_BYTES >> 20} MiB. Give a sample of it")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise DatasetError(f"{file}: cannot be read: {error.strerror}. Check the path") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DatasetError(
            f"{file}: line {line}: is not UTF-8. Save the file as JSON lines or CSV, in UTF-8"
        ) from error
    if "\0" in text:
        raise DatasetError(f"{file}: holds a zero byte, as UTF-16 does. Save the file as UTF-8")
    # Files that were joined have a byte order mark at the start of each.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def _parse(file: Path, text: str, spec: Spec) -> Iterator[Example | LineFault]:
    suffix, start = file.suffix.lower(), text.lstrip()[:1]
    is_json = suffix in (".json", ".jsonl") or (start in "{[" and suffix not in (".csv", ".tsv"))
    return read_json(text, spec) if is_json or not start else read_csv(text, spec)
