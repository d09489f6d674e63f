"""One source, a file or `module:PydanticModel`, to its name and spec."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.grammar import Grammar, compile_grammar
from edge_automata.sources.imports import REFERENCE, imported
from edge_automata.sources.kinds import READERS
from edge_automata.sources.text import in_file
from edge_automata.specs import JsonSchema, Spec, is_pydantic_model
from edge_automata.vocabulary import Vocabulary

STORED = ".grammar"

_FILE_NAME_BYTES = 255
_MODEL = re.compile(rf"{REFERENCE.pattern}|.+\.py:\w+")
"""With the usual slip, a file in place of the module, which the import then explains."""


@dataclass(frozen=True)
class Source:
    name: str
    origin: str
    """The file or the model, as the user named it."""
    spec: Spec | None
    """None for a stored grammar, which can be read only with its vocabulary."""

    def grammar(self, vocabulary: Vocabulary, precompute: bool = True) -> Grammar:
        try:
            if self.spec is None:
                return Grammar.load(self.origin, vocabulary)
            return compile_grammar(self.spec, vocabulary, precompute)
        except GrammarError as error:
            raise in_file(error, self.origin) from error


def is_source(reference: str) -> bool:
    """Whether this is written like a file or a model, and not like a bare name."""
    return bool(kind_of(reference) or REFERENCE.fullmatch(reference) or Path(reference).parent.name)


def kind_of(file_name: str) -> str | None:
    """The extension, in lower case, if it is one of ours."""
    kinds = (*READERS, STORED)
    return next((kind for kind in kinds if file_name.lower().endswith(kind)), None)


def name_of(reference: str) -> str:
    """What the grammar of a file or a model is called."""
    if kind := kind_of(reference):
        return Path(reference).name[: -len(kind)]
    return re.split("[:.]", reference)[-1]


def read_source(reference: str | os.PathLike[str]) -> Source:
    origin = os.fspath(reference)
    try:
        if _MODEL.fullmatch(origin) and not kind_of(origin):
            return Source(name_of(origin), origin, JsonSchema(_import_model(origin)))
        return _read_file(origin)
    except GrammarError as error:
        raise in_file(error, origin) from error


def _read_file(origin: str) -> Source:
    path = Path(origin)
    kind = kind_of(path.name)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on some names)
        raise GrammarError("no such file or folder. Check the path")
    if kind is None:
        cause = "is a folder" if path.is_dir() else "its extension names no kind of grammar"
        endings = f"{', '.join(READERS)} or {STORED}"
        raise GrammarError(f"{cause}. Give a file that ends in {endings}, or module:PydanticModel")
    name = name_of(path.name)
    if not name or name.startswith(".") or not name.isprintable() or set(name) & set("\\:"):
        raise GrammarError(
            "its name cannot name a grammar. Rename it, with no leading dot, colon, backslash "
            "or control character"
        )
    if len(f"{name}{STORED}".encode()) > _FILE_NAME_BYTES:
        raise GrammarError(f"its name is too long to end in {STORED}. Shorten it")
    return Source(name, origin, None if kind == STORED else READERS[kind](path))


def _import_model(reference: str) -> Any:
    model = imported(reference)
    if not is_pydantic_model(model):
        raise GrammarError("is not a Pydantic 2 model. Name a subclass of pydantic.BaseModel")
    return model
