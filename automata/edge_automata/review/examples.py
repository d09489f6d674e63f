"""Texts that a grammar must match, in NAME.accept, and that it must not, in NAME.reject.

A file holds one example a line, and a folder one a file.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from lxml import etree

from edge_automata.automaton.symbols import TOKEN
from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, compile_grammar, compiled_for
from edge_automata.kernels import earley
from edge_automata.parse import Parse
from edge_automata.sources.text import SourceError, in_file, read_text
from edge_automata.specs import JsonSchema, Xml
from edge_automata.tables.layout import FIRST, read_only
from edge_automata.vocabulary import Vocabulary
from edge_automata.xml.document import parse_xml

_JSON_PART = re.compile(r'("(?:[^"\\]+|\\.)*")|([,:])|\s+')
_SHOWN = 30


def example_paths(folder: Path) -> dict[str, list[Path]]:
    """By the name of their grammar."""
    found: dict[str, list[Path]] = {}
    for path in _visible(folder):
        if path.suffix.lower() in (".accept", ".reject"):
            found.setdefault(path.stem, []).append(path)
    return found


class Judge:
    """Judges the form of texts. A slot takes any string that a request could put in it."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self._grammar, self._vocabulary = grammar, vocabulary

    def failures(self, path: Path) -> Iterator[SourceError]:
        should_match = path.suffix.lower() == ".accept"
        is_folder = path.is_dir()
        for file in _visible(path) if is_folder else [path]:
            try:
                text = read_text(file)
                for place, example in [("", text.strip("\n"))] if is_folder else _lines(text):
                    fault = self._fault(example)
                    if fault and should_match:
                        yield SourceError(f"should match, but {fault}", str(file), place)
                    elif not fault and not should_match:
                        yield SourceError("should not match, but does", str(file), place)
            except GrammarError as error:
                yield in_file(error, file)

    def _fault(self, example: str) -> str | None:
        """A document is judged by what it says, so that its layout alone never rejects it."""
        grammar = self._grammar
        with suppress(ValueError, RecursionError, GrammarError):  # it is then judged as it stands
            if isinstance(grammar.spec, JsonSchema):
                example = _spaced(example)
            elif isinstance(grammar.spec, Xml):
                example = _compact(example)
        fault = self._mismatch(grammar, example)
        if fault and isinstance(grammar.spec, JsonSchema):
            return self._mismatch(self._in_any_order, example)
        return fault

    @cached_property
    def _in_any_order(self) -> Grammar:
        assert isinstance(self._grammar.spec, JsonSchema)
        spec = replace(self._grammar.spec, whitespace="spaced", key_order="any")
        return compile_grammar(spec, self._vocabulary, precompute=False)

    def _mismatch(self, grammar: Grammar, text: str) -> str | None:
        """Reads a control token's text as that token only where the grammar asks for it."""
        parse, at = Parse(compiled_for(grammar, self._vocabulary).tables), FIRST
        data, done = text.encode(errors="surrogatepass"), 0
        while done < len(data):
            marker = self._markers.match(data, done)
            readings = [(TOKEN + self._controls[marker[0]], marker.end())] if marker else []
            for symbol, end in [*readings, (data[done], done + 1)]:
                after = parse.run(earley.scan_all, at, read_only(np.array([symbol], np.int32)))
                if after != earley.REFUSED:
                    at, done = after, end
                    break
            else:
                good = len(data[:done].decode(errors="ignore"))
                taken = text[max(good - _SHOWN, 0) : good]
                return f"{text[good : good + _SHOWN]!r} cannot follow {taken!r}"
        return None if parse.run(earley.is_accepting, at) else "it ends too soon"

    @cached_property
    def _controls(self) -> dict[bytes, int]:
        texts = self._vocabulary.token_bytes
        return {texts[token]: token for token in sorted(self._vocabulary.control_tokens)}

    @cached_property
    def _markers(self) -> re.Pattern[bytes]:
        longest_first = sorted(filter(None, self._controls), key=len, reverse=True)
        return re.compile(b"|".join(map(re.escape, longest_first)) or b"(?!)")


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _lines(text: str) -> list[tuple[str, str]]:
    numbered = enumerate(text.split("\n"), start=1)
    return [(f"line {number}", line) for number, line in numbered if line.strip()]


def _spaced(document: str) -> str:
    """As `json.dumps` would write it, but with each number as it stands."""

    def respell(part: re.Match[str]) -> str:
        if part[1]:
            return json.dumps(json.loads(part[1]), ensure_ascii=False)
        return f"{part[2]} " if part[2] else ""

    json.loads(document)
    return _JSON_PART.sub(respell, document)


def _compact(document: str) -> str:
    root = parse_xml(document)
    for element in root.iter():
        texts = [element.text, *(child.tail for child in element)]
        if len(element) and not "".join(filter(None, texts)).strip(" \t\n"):
            element.text = None
            for child in element:
                child.tail = None
    return etree.tostring(root, encoding="unicode")
