"""Finds and reads the files of a model, which is a folder or a name on the Hugging Face Hub."""

from pathlib import Path
from typing import Any

from transformers.utils import cached_file

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.folder import parse_object, read_text
from edge_export.errors import ExportError


def find_file(model: str, name: str) -> Path | None:
    """Returns the path of a file, downloaded if need be, or None if the model does not have it."""
    if Path(model).is_dir():
        return Path(model, name) if Path(model, name).is_file() else None
    try:
        path = cached_file(model, name, _raise_exceptions_for_missing_entries=False)
    except Exception as error:  # the Hub and the network share no error class
        raise make_not_found_error(model) from error
    return None if path is None else Path(path)


def make_not_found_error(model: str) -> ExportError:
    return ExportError(
        f"{model}: no such folder, and no model of that name could be fetched from the Hugging "
        "Face Hub. Check the name and the connection, or log in with `hf auth login`."
    )


def read_json(model: str, name: str) -> dict[str, Any] | None:
    """Returns the object in one of the model's JSON files, or None if there is no such file."""
    path = find_file(model, name)
    try:
        return None if path is None else parse_object(read_text(path), path)
    except VocabularyError as error:
        raise ExportError(f"{model}: {name} cannot be read. {error}") from error
