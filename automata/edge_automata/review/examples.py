"""Texts that a grammar must match, in NAME.accept, and that it must not, in NAME.reject.

A file holds one example a line, or one JSON or XML document. A folder holds one a file.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_automata.automaton.symbols import TOKEN
from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, compile_grammar, compiled_for
from edge_automata.kernels import earley
from edge_automata.parse import Parse
from edge_automata.review.documents import laid_out
from edge_automata.sources.text import SourceError, in_file, read_text
from edge_automata.specs import JsonSchema
from edge_automata.tables.layout import FIRST, read_only
from edge_automata.vocabulary import Vocabulary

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
                for place, example in self._examples(read_text(file), is_whole=is_folder):
                    fault = self._fault(example)
                    if fault and should_match:
                        yield SourceError(f"should match, but {fault}", str(file), place)
                    elif not fault and not should_match:
                        yield SourceError("should not match, but does", str(file), place)
            except GrammarError as error:
                yield in_file(error, file)

    def _examples(self, text: str, is_whole: bool) -> list[tuple[str, str]]:
        """Each with its place in the file."""
        numbered = enumerate(text.split("\n"), start=1)
        lines = [(f"line {number}", line) for number, line in numbered if line.strip()]
        if is_whole or (len(lines) > 1 and laid_out(text, self._grammar.spec)):
            return [("", text.strip("\n"))]
        return lines

    def _fault(self, example: str) -> str | None:
        spec = self._grammar.spec
        example = laid_out(example, spec) or example
        fault = self._mismatch(self._grammar, example)
        if fault and isinstance(spec, JsonSchema):
            return self._mismatch(self._lenient, example)
        return fault

    @cached_property
    def _lenient(self) -> Grammar:
        """Spaced, and with keys in any order as far as the schema allows that."""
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
