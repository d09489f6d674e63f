"""Reads a tokenizer and its settings from the files in a model folder, or from an object."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge_automata.errors import VocabularyError

SETTINGS_FILES = (
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
"""Every file that this module reads. A bundle checks that none of them links outside it."""


@dataclass(frozen=True)
class TokenizerSettings:
    """The settings that are stored next to a tokenizer.json."""

    special_tokens: dict[str, str] = field(default_factory=dict)
    """The text of each special token, by its variable in a chat template, such as `eos_token`."""
    chat_template: str | None = None
    add_bos_token: bool | None = None
    """If set, overrides the post-processor of tokenizer.json."""


@dataclass(frozen=True)
class TokenizerSource:
    origin: Path | str
    """The file or the object's class, for error messages."""
    text: str
    """The contents of tokenizer.json."""
    settings: TokenizerSettings
    end_ids: list[Any] | None
    """The end tokens beside `eos_token`. None if not even that one is known to end an answer."""


def read_path(path: Path, needs_end_ids: bool) -> TokenizerSource:
    """Reads a folder that has a tokenizer.json, or that file itself."""
    # Path.is_dir and Path.is_file raise if the name is too long, and os.path does not.
    is_folder = os.path.isdir(path)  # noqa: PTH112
    file = path / "tokenizer.json" if is_folder else path
    if not os.path.isfile(file):  # noqa: PTH113
        raise VocabularyError(
            f"{file}: no such file. Give a bundle, a model folder with a tokenizer.json, "
            "or that file itself"
        )
    text, settings = read_text(file), read_settings(file.parent)
    end_ids = read_end_ids(path) if is_folder and needs_end_ids else None
    return TokenizerSource(file, text, settings, end_ids)


def read_object(tokenizer: Any) -> TokenizerSource:
    """Reads a `tokenizers.Tokenizer`, or a tokenizer of transformers that is built on one."""
    name = type(tokenizer).__name__
    if hasattr(tokenizer, "to_str"):
        return TokenizerSource(name, tokenizer.to_str(), TokenizerSettings(), None)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise VocabularyError(
            f"a {name} is not a path or a fast tokenizer. Give a model folder, or the result of "
            "AutoTokenizer.from_pretrained(..., use_fast=True)"
        )
    template, named = tokenizer.chat_template, tokenizer.special_tokens_map.items()
    settings = TokenizerSettings(
        special_tokens={key: text for key, text in named if isinstance(text, str)},
        chat_template=template.get("default") if isinstance(template, dict) else template,
    )
    return TokenizerSource(name, tokenizer.backend_tokenizer.to_str(), settings, [])


def read_settings(folder: Path) -> TokenizerSettings:
    """Reads the tokenizer's settings from a folder. Each of the files is optional."""
    config = _read_optional(folder / "tokenizer_config.json")
    named = config | _read_optional(folder / "special_tokens_map.json")
    texts = {
        name: token.get("content") if isinstance(token, dict) else token
        for name, token in named.items()
        if name.endswith("_token")
    }
    return TokenizerSettings(
        special_tokens={name: text for name, text in texts.items() if isinstance(text, str)},
        chat_template=_read_chat_template(folder, config.get("chat_template")),
        add_bos_token=config.get("add_bos_token"),
    )


def read_end_ids(folder: Path) -> list[Any]:
    """Returns the `eos_token_id` of generation_config.json, or else of config.json, as a list."""
    for name in ("generation_config.json", "config.json"):
        ids = _read_optional(folder / name).get("eos_token_id")
        if ids is not None:
            return ids if isinstance(ids, list) else [ids]
    return []


def read_text(path: Path) -> str:
    """Reads a UTF-8 file, or raises a VocabularyError that names it."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise VocabularyError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise VocabularyError(
            f"{path}: is not UTF-8 text. Use the model's own file; for a SentencePiece or "
            "tiktoken model, save its tokenizer.json with transformers"
        ) from error


def parse_object(text: str, path: Path | str) -> dict[str, Any]:
    """Parses a JSON object, or raises a VocabularyError that names `path`."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise VocabularyError(f"{path}: is not JSON ({error}). Copy the file again") from error
    if not isinstance(value, dict):
        raise VocabularyError(f"{path}: is not a JSON object. Copy the file again")
    return value


def _read_optional(path: Path) -> dict[str, Any]:
    return parse_object(read_text(path), path) if path.is_file() else {}


def _read_chat_template(folder: Path, configured: Any) -> str | None:
    if (path := folder / "chat_template.jinja").is_file():
        return read_text(path)
    if isinstance(configured, list):
        defaults = (e for e in configured if isinstance(e, dict) and e.get("name") == "default")
        configured = next(defaults, {}).get("template")
    return configured if isinstance(configured, str) and configured else None
