"""Reads examples from CSV: a `prompt` column, and a column for each field, typed by the schema.

Tools add a `tool` column, and a grammar without fields has a `value` column instead. A row is to be
declined if its `tool` or `value` is empty, or if its `decline` column says yes.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice, zip_longest
from typing import Any

from edge_automata import Template, Tools
from edge_automata.runtime import Spec, parse_template, short_repr
from edge_decode.examples.example import Example
from edge_decode.parsers.fields import FieldType, find_field_type
from edge_decode.tools.labelled.faults import LineFault
from edge_decode.tools.labelled.json_lines import parse_json

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_TEXT = FieldType(is_json=False)

Fields = dict[str, FieldType]


def read_csv(text: str, spec: Spec) -> Iterator[Example | LineFault]:
    line = 1
    try:
        line, delimiter, header = _find_header(text)
        layout, title_lines = _Layout(spec, header, delimiter), line
        rows = csv.reader(
            islice(StringIO(text), title_lines, None),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        line += 1
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != header:  # files that were joined repeat the header
                yield layout.read_row(cells, line)
            line = title_lines + rows.line_num + 1
    except ValueError as error:
        yield LineFault(line, str(error))
    except csv.Error as error:
        remedy = 'Put the cell in quotes, and write each quote inside it as ""'
        yield LineFault(line, f"is not valid CSV: {error!s:.80}. {remedy}".replace("\t", "\\t"))


def _find_header(text: str) -> tuple[int, str, list[str]]:
    """Returns the number, delimiter and cells of the first line that has a `prompt` cell."""
    for number, line in enumerate(islice(StringIO(text), _MAX_TITLE_LINES + 1), start=1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                [row] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                if len(row) > 1 and "prompt" in map(_simplify, row):
                    return number, delimiter, [cell.strip() for cell in row]
    raise ValueError(
        'is neither JSON nor a CSV header with a "prompt" column and a column for each field'
    )


class _Layout:
    """What each column of a file means under one grammar."""

    def __init__(self, spec: Spec, header: list[str], delimiter: str) -> None:
        self._has_decimal_points = delimiter == ","
        self._tools = _list_tool_fields(spec) if isinstance(spec, Tools) else {}
        self._fields = _list_fields(spec)
        self._whole = find_field_type(spec, ()) or _TEXT
        fields = {name: None for each in (self._fields, *self._tools.values()) for name in each}
        self._has_decline_field = "decline" in fields
        own = ["prompt", *(["tool"] if self._tools else [] if fields else ["value"])]
        if clashes := fields.keys() & own:
            raise ValueError(f"CSV cannot hold a field named {min(clashes)!r}. Use JSON lines")
        known = list(dict.fromkeys([*own, *fields, "decline"]))
        self._columns = [_match_name(cell, known) for cell in header]
        self._ignored = [name for name in self._columns if name and name not in known]
        # Another column, such as an id, is ignored only if it cannot be a misspelled field.
        if self._ignored and (absent := [it for it in [*own, *fields] if it not in self._columns]):
            raise ValueError(
                f"the grammar has no field for the column {short_repr(self._ignored[0])}. Remove "
                f"it, or rename it to one of: {', '.join(absent):.300}"
            )
        for name in known:
            if self._columns.count(name) > 1:
                raise ValueError(f"the column {name!r} occurs twice. Remove one")
        is_one_object = self._fields and len(self._whole.branches) == 1
        for name in [*own, *(self._whole.get_keyword("required") or () if is_one_object else ())]:
            if name not in self._columns:
                raise ValueError(f"the header has no {name!r} column. Add it")

    def read_row(self, row: list[str], line: int) -> Example | LineFault:
        width = max(at for at, name in enumerate(self._columns, start=1) if name)
        named = list(zip_longest(self._columns, row, fillvalue=""))
        if len(row) < width or any(cell and not name for name, cell in named):
            return LineFault(
                line,
                f"has {len(row)} cell(s), which do not line up with the header's names. Give a "
                "cell for each column, and put one that holds the delimiter in quotes",
            )
        cells = {name: cell for name, cell in named if name and name not in self._ignored}
        try:
            return Example(cells.pop("prompt"), self._read_label(cells), line)
        except ValueError as error:
            return LineFault(line, str(error))

    def _read_label(self, cells: dict[str, str]) -> Any:
        if not self._has_decline_field and _says_yes(cells.pop("decline", "")):
            if filled := [name for name, cell in cells.items() if cell]:
                raise ValueError(f"is marked to be declined, but has a {filled[0]!r}. Clear one")
            return None
        if self._fields:
            return self._read_object(cells, self._fields)
        if not self._tools:
            return self._read_cell("value", cells["value"], self._whole) if cells["value"] else None
        tool = _match_name(cells.pop("tool"), self._tools)
        if tool and tool not in self._tools:
            raise ValueError(f"the grammar has no tool named {short_repr(tool)}")
        fields = self._tools.get(tool, {})
        if stray := [name for name, cell in cells.items() if cell and name not in fields]:
            owner = f"the tool {tool}" if tool else "a row without a tool"
            raise ValueError(f"{owner} has no argument {stray[0]!r}. Clear that cell")
        call = {"name": tool, "arguments": self._read_object(cells, fields)}
        return {"calls": [call]} if tool else None

    def _read_object(self, cells: dict[str, str], fields: Fields) -> dict[str, Any]:
        return {
            name: self._read_cell(name, cells[name], field) if cells[name] else None
            for name, field in fields.items()
            if name in cells and (cells[name] or field.is_nullable)
        }

    def _read_cell(self, name: str, cell: str, field: FieldType) -> Any:
        """Returns the value that a cell spells. The grammar refuses one of the wrong type later."""
        words = [option for option in field.options if isinstance(option, str)]
        if (word := _match_name(cell, words)) in words:
            return word
        if field.is_nullable and cell in ("null", "NULL"):
            return None
        kinds = field.types | {_name_type(option) for option in field.options}
        if not field.is_json or kinds - {"null"} == {"string"}:
            return cell
        if kinds & {"integer", "number"} and _NUMBER.fullmatch(cell):
            return self._read_number(name, cell, "number" in kinds)
        if "boolean" in kinds and cell.lower() in _BOOLEANS:
            return _BOOLEANS[cell.lower()]
        try:
            return parse_json(cell, f"the cell of {name!r}")
        except ValueError:
            if kinds & {"array", "object"} and "string" not in kinds:
                raise
            return cell

    def _read_number(self, name: str, cell: str, allows_fraction: bool) -> int | float:
        is_decimal = allows_fraction and self._has_decimal_points and "." in cell
        if _THOUSANDS.fullmatch(cell) and not is_decimal:
            whole, fraction = re.split("[.,]", cell)
            raise ValueError(
                f"{name!r} is {cell}, which can be read in two ways. "
                f"Write {whole}{fraction} or {whole}.{fraction}0"
            )
        return int(cell) if cell.lstrip("+-").isdecimal() else float(cell.replace(",", "."))


def _list_fields(spec: Spec) -> Fields:
    names = (find_field_type(spec, ()) or _TEXT).keys
    if isinstance(spec, Template):
        names = [slot.name for slot in parse_template(spec).slots]
    return {name: find_field_type(spec, (name,)) or _TEXT for name in names}


def _list_tool_fields(spec: Tools) -> dict[str, Fields]:
    arguments = {tool["name"]: FieldType.from_schema(tool["parameters"]) for tool in spec.tools}
    return {name: {key: it.get_child(key) for key in it.keys} for name, it in arguments.items()}


def _name_type(option: Any) -> str:
    return {bool: "boolean", int: "integer", float: "number", str: "string"}.get(type(option), "")


def _says_yes(cell: str) -> bool:
    if (answer := (_BOOLEANS | {"": False, "x": True}).get(cell.lower())) is None:
        raise ValueError(f"'decline' is {short_repr(cell)}. Write yes, or leave it empty")
    return answer


def _match_name(given: str, names: Iterable[str]) -> str:
    """Returns the one name that `given` spells in another case or with spaces, or else `given`."""
    similar = [name for name in names if _simplify(name) == _simplify(given)]
    return similar[0] if len(similar) == 1 else given


def _simplify(name: str) -> str:
    return "_".join(name.casefold().split())
