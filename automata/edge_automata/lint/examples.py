"""Checks a grammar against texts that it must match (NAME.accept) and must not (NAME.reject).

A file holds one example per line, or one JSON or XML document. A folder holds one per file.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_automata.errors import GrammarError
from edge_automata.frontends.specs import JsonSchema, Spec, Xml
from edge_automata.fsm.dfa import TOKEN
from edge_automata.grammar import Grammar, compile_grammar
from edge_automata.jit.arrays import read_only
from edge_automata.kernels import earley
from edge_automata.kernels.layout import FIRST
from edge_automata.parse import Parse
from edge_automata.sources.text import SourceError, attach_file, read_text
from edge_automata.vocabulary import Vocabulary

_CONTEXT_CHARACTERS = 30

_JSON_PART = re.compile(r'("(?:[^"\\]+|\\.)*")|([,:])|\s+')


def find_examples(folder: Path) -> dict[str, list[Path]]:
    """Returns the NAME.accept and NAME.reject files and folders in a folder, by NAME."""
    found: dict[str, list[Path]] = {}
    for path in _list_visible(folder):
        if path.suffix.lower() in (".accept", ".reject"):
            found.setdefault(path.stem, []).append(path)
    return found


class ExampleChecker:
    """Checks examples against one grammar. A slot accepts any string that a request could give."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self._grammar, self._vocabulary = grammar, vocabulary

    def check(self, path: Path) -> Iterator[SourceError]:
        """Yields an error for each example in a file or folder that is matched wrongly."""
        should_match = path.suffix.lower() == ".accept"
        is_folder = path.is_dir()
        for file in _list_visible(path) if is_folder else [path]:
            try:
                for place, example in self._split_examples(read_text(file), is_whole=is_folder):
                    mismatch = self._check_example(example)
                    if mismatch and should_match:
                        yield SourceError(f"should match, but {mismatch}", str(file), place)
                    elif not mismatch and not should_match:
                        yield SourceError("should not match, but does", str(file), place)
            except GrammarError as error:
                yield attach_file(error, file)

    def _split_examples(self, text: str, is_whole: bool) -> list[tuple[str, str]]:
        """Returns (location in the file, text) for each example."""
        numbered = enumerate(text.split("\n"), start=1)
        lines = [(f"line {number}", line) for number, line in numbered if line.strip()]
        if is_whole or (len(lines) > 1 and _normalize_document(text, self._grammar.spec)):
            return [("", text.strip("\n"))]
        return lines

    def _check_example(self, example: str) -> str | None:
        """Returns why an example does not match, or None if it does. Layout is ignored."""
        spec = self._grammar.spec
        example = _normalize_document(example, spec) or example
        mismatch = self._find_mismatch(self._grammar, example)
        if mismatch and isinstance(spec, JsonSchema):
            return self._find_mismatch(self._any_order_grammar, example)
        return mismatch

    @cached_property
    def _any_order_grammar(self) -> Grammar:
        """The schema compiled with spaced layout, and with keys in any order where possible."""
        assert isinstance(self._grammar.spec, JsonSchema)
        spec = replace(self._grammar.spec, whitespace="spaced")
        try:
            return compile_grammar(
                replace(spec, key_order="any"), self._vocabulary, precompute=False
            )
        except GrammarError:
            return compile_grammar(
                replace(spec, key_order="auto"), self._vocabulary, precompute=False
            )

    def _find_mismatch(self, grammar: Grammar, text: str) -> str | None:
        """Returns where `text` leaves the grammar, or None if it matches.

        The text of a control token is read as that token only where the grammar allows the token.
        """
        parse, at = Parse(grammar.adapt_to(self._vocabulary).tables), FIRST
        data, offset = text.encode(errors="surrogatepass"), 0
        while offset < len(data):
            marker = self._markers.match(data, offset)
            candidates = [(TOKEN + self._controls[marker[0]], marker.end())] if marker else []
            for symbol, end in [*candidates, (data[offset], offset + 1)]:
                after = parse.run(earley.scan_all, at, read_only(np.array([symbol], np.int32)))
                if after != earley.REFUSED:
                    at, offset = after, end
                    break
            else:
                matched = len(data[:offset].decode(errors="ignore"))
                taken = text[max(matched - _CONTEXT_CHARACTERS, 0) : matched]
                return f"{text[matched : matched + _CONTEXT_CHARACTERS]!r} cannot follow {taken!r}"
        return None if parse.run(earley.is_accepting, at) else "it ends too soon"

    @cached_property
    def _controls(self) -> dict[bytes, int]:
        texts = self._vocabulary.token_bytes
        return {texts[token]: token for token in sorted(self._vocabulary.control_tokens)}

    @cached_property
    def _markers(self) -> re.Pattern[bytes]:
        longest_first = sorted(filter(None, self._controls), key=len, reverse=True)
        return re.compile(b"|".join(map(re.escape, longest_first)) or b"(?!)")


def _list_visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _normalize_document(text: str, spec: Spec) -> str | None:
    """Reformats JSON or XML like an answer. Returns None if `text` is not one document."""
    with suppress(ValueError, RecursionError, GrammarError):
        if isinstance(spec, JsonSchema):
            return _normalize_json(text)
        if isinstance(spec, Xml):
            return _normalize_xml(text)
    return None


def _normalize_json(document: str) -> str:
    """Reformats JSON as `json.dumps` would, but keeps each number as written."""

    def respell(part: re.Match[str]) -> str:
        if part[1]:
            return json.dumps(json.loads(part[1]), ensure_ascii=False)
        return f"{part[2]} " if part[2] else ""

    json.loads(document)
    return _JSON_PART.sub(respell, document)


def _normalize_xml(document: str) -> str:
    """Removes the indentation between elements."""
    # Imported lazily, so that inspecting a bundle does not load lxml.
    from lxml import etree

    from edge_automata.frontends.xml.document import parse_xml

    root = parse_xml(document)
    for element in root.iter():
        texts = [element.text, *(child.tail for child in element)]
        if len(element) and not "".join(filter(None, texts)).strip(" \t\n"):
            element.text = None
            for child in element:
                child.tail = None
    return etree.tostring(root, encoding="unicode")
