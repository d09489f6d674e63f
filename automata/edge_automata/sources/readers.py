"""One reader for each file extension, which turns a grammar file into a spec."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.frontends.json_schema import embed_references
from edge_automata.frontends.specs import (
    Choice,
    Gbnf,
    JsonSchema,
    Lark,
    Regex,
    Spec,
    Template,
    Tools,
    Xml,
)
from edge_automata.frontends.specs.schemas import unwrap_schema
from edge_automata.frontends.specs.tool_definitions import unwrap_tools
from edge_automata.frontends.strict_json import parse_json
from edge_automata.sources.strict_yaml import parse_yaml
from edge_automata.sources.text import attach_file, read_text, split_lines, split_values

_VERBOSE_FLAG = re.compile(r"\s*\(\?[a-zA-Z]*x[a-zA-Z]*\)")

_TOOL_OPTIONS = {"tools": "tools", "tool_choice": "tool_choice", "parallel_tool_calls": "parallel"}
"""Maps the keys of an OpenAI request to the arguments of `Tools`."""
_MCP_REPLY_KEYS = {"result", "resultType", "nextCursor", "ttlMs", "cacheScope", "_meta", "meta"}


def _read_schema(path: Path) -> Spec:
    document = _read_document(path)
    if isinstance(document, list):
        raise GrammarError(
            "holds a list, and a JSON Schema is an object. For tools, name it NAME.tools.json"
        )
    return JsonSchema(embed_references(unwrap_schema(document), path, _read_document))


def _read_document(path: Path) -> Any:
    parse = parse_yaml if path.suffix.lower() in (".yaml", ".yml") else parse_json
    try:
        return parse(read_text(path))
    except GrammarError as error:
        raise attach_file(error, path) from error


def _read_regex(path: Path) -> Spec:
    text = read_text(path)
    if _VERBOSE_FLAG.match(text):
        return Regex(text.strip() + "\n")
    numbered = enumerate(split_lines(text), start=1)
    (number, pattern), *others = [(number, line) for number, line in numbered if line.strip()]
    if others:
        raise GrammarError(
            "a .regex file holds one pattern, on one line. Join alternatives with |, or start "
            "the file with (?x) to spread the pattern over lines",
            f"line {others[0][0]}",
        )
    if pattern != pattern.strip():
        raise GrammarError(
            "the pattern starts or ends with a blank. Remove it, or write [ ] if it is meant",
            f"line {number}",
        )
    return Regex(pattern)


def _read_choices(path: Path) -> Spec:
    return Choice(split_values(read_text(path)))


def _read_gbnf(path: Path) -> Spec:
    # Leading blank lines are kept, so that errors have the right line numbers.
    return Gbnf(read_text(path).rstrip() + "\n")


def _read_lark(path: Path) -> Spec:
    return Lark(read_text(path).rstrip() + "\n")


def _read_tools(path: Path) -> Spec:
    document = _read_document(path)
    if isinstance(document, dict) and document.keys() & _MCP_REPLY_KEYS:
        document = unwrap_tools(document)
    options = document if isinstance(document, dict) else {"tools": document}
    if "tools" not in options or options.keys() - _TOOL_OPTIONS.keys():
        raise GrammarError(
            f"has the keys {list(options)}. Write a list of tools, an MCP tools/list reply, or "
            "an object with "
            '"tools" and, if needed, "tool_choice" and "parallel_tool_calls"'
        )
    return Tools(**{_TOOL_OPTIONS[key]: value for key, value in options.items()})


def _read_template(path: Path) -> Spec:
    return Template(read_text(path).strip())


def _read_xsd(path: Path) -> Spec:
    return Xml(read_text(path).rstrip() + "\n")


READERS: dict[str, Callable[[Path], Spec]] = {
    ".tools.json": _read_tools,  # must come before ".json"
    ".json": _read_schema,
    ".yaml": _read_schema,
    ".yml": _read_schema,
    ".regex": _read_regex,
    ".choices": _read_choices,
    ".gbnf": _read_gbnf,
    ".lark": _read_lark,
    ".template": _read_template,
    ".xsd": _read_xsd,
}
