"""Reads the special tokens, chat template and end tokens from the files in a model folder."""

import json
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


def parse_object(text: str, path: Path) -> dict[str, Any]:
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
