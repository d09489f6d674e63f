"""Reads one grammar source, which is a file or `module:PydanticModel`, into a name and a spec."""

import importlib
import os
import re
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from edge_automata.errors import GrammarError
from edge_automata.frontends.specs import JsonSchema, Spec, is_pydantic_model
from edge_automata.grammar import Grammar, compile_grammar
from edge_automata.sources.readers import READERS
from edge_automata.sources.text import attach_file
from edge_automata.vocabulary import Vocabulary

GRAMMAR_SUFFIX = ".grammar"

_MAX_FILE_NAME_BYTES = 255
_REFERENCE = re.compile(r"\w+(?:\.\w+)*:\w+(?:\.\w+)*")
_MODEL_REFERENCE = re.compile(rf"{_REFERENCE.pattern}|.+\.py:\w+")
"""Also matches `file.py:Name`, a common mistake that `import_reference` then explains."""


@dataclass(frozen=True)
class GrammarSource:
    name: str
    origin: str
    """The file or the model, as the user named it."""
    spec: Spec | None
    """None for a stored grammar, which can be read only with its vocabulary."""

    @property
    def pydantic_model(self) -> Any:
        """The class that a `module:PydanticModel` source names. None for a file."""
        return self.spec.pydantic_model if isinstance(self.spec, JsonSchema) else None

    def compile(self, vocabulary: Vocabulary, precompute: bool = True) -> Grammar:
        """Compiles the source, or loads it if it is a stored grammar. Raises SourceError."""
        try:
            if self.spec is None:
                return Grammar.load(self.origin, vocabulary)
            return compile_grammar(self.spec, vocabulary, precompute)
        except GrammarError as error:
            raise attach_file(error, self.origin) from error


def is_source(reference: str) -> bool:
    """Returns whether a string looks like a file or `module:name`, rather than a grammar's name."""
    return bool(
        find_suffix(reference) or _REFERENCE.fullmatch(reference) or Path(reference).parent.name
    )


def find_suffix(file_name: str) -> str | None:
    """Returns a file's extension in lower case, or None if it is not that of a grammar."""
    suffixes = (*READERS, GRAMMAR_SUFFIX)
    return next((suffix for suffix in suffixes if file_name.lower().endswith(suffix)), None)


def derive_name(reference: str) -> str:
    """Returns a grammar's name: the file name without its extension, or the class name."""
    if suffix := find_suffix(reference):
        return Path(reference).name[: -len(suffix)]
    return re.split("[:.]", reference)[-1]


def read_source(reference: str | os.PathLike[str]) -> GrammarSource:
    """Reads a grammar file or imports a Pydantic model. Raises SourceError."""
    origin = os.fspath(reference)
    try:
        if _MODEL_REFERENCE.fullmatch(origin) and not find_suffix(origin):
            return GrammarSource(derive_name(origin), origin, JsonSchema(_import_model(origin)))
        return _read_file(origin)
    except GrammarError as error:
        raise attach_file(error, origin) from error


def _read_file(origin: str) -> GrammarSource:
    path = Path(origin)
    suffix = find_suffix(path.name)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on some names)
        raise GrammarError("no such file or folder. Check the path")
    if suffix is None:
        cause = "is a folder" if path.is_dir() else "has an unknown extension"
        endings = f"{', '.join(READERS)} or {GRAMMAR_SUFFIX}"
        raise GrammarError(f"{cause}. Give a file that ends in {endings}, or module:PydanticModel")
    name = derive_name(path.name)
    if not name or name.startswith(".") or not name.isprintable() or set(name) & set("\\:"):
        raise GrammarError(
            "its name cannot name a grammar. Rename it, with no leading dot, colon, backslash "
            "or control character"
        )
    if len(f"{name}{GRAMMAR_SUFFIX}".encode()) > _MAX_FILE_NAME_BYTES:
        raise GrammarError(f"its name is too long to end in {GRAMMAR_SUFFIX}. Shorten it")
    return GrammarSource(name, origin, None if suffix == GRAMMAR_SUFFIX else READERS[suffix](path))


def _import_model(reference: str) -> Any:
    model = import_reference(reference)
    if not is_pydantic_model(model):
        raise GrammarError("is not a Pydantic 2 model. Name a subclass of pydantic.BaseModel")
    return model


def import_reference(reference: str) -> Any:
    """Imports and returns the object that `module:name` refers to."""
    if not _REFERENCE.fullmatch(reference):
        raise GrammarError("is not written as module:name. Leave out .py, and join folders by dots")
    name, attribute = reference.split(":")
    module = None
    # A console script, unlike `python -m`, does not search the current folder.
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):  # stdout is for the command's own result
            module = importlib.import_module(name)
            return reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        remedy = (
            _suggest_remedy(name, error)
            if module is None
            else f"Name something that {name} defines"
        )
        raise GrammarError(
            f"cannot be imported ({type(error).__name__}: {error}). {remedy}"
        ) from error
    finally:
        sys.path.remove(folder)


def _suggest_remedy(module: str, error: BaseException) -> str:
    if not isinstance(error, ModuleNotFoundError) or error.name is None:
        return f"Fix {module}, so that Python can import it"
    if f"{module}.".startswith(f"{error.name}."):
        return "Leave out .py, and name a module that is installed or under the current folder"
    return f"{module} needs {error.name}: install it where edge-decode is installed"
