"""The forms that an answer can be held to, as users state them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Set
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS

Whitespace = Literal["spaced", "compact", "flexible"]
KeyOrder = Literal["declared", "any"]


@dataclass(frozen=True)
class JsonSchema:
    """JSON that is valid under `schema`: a dict, a boolean or a Pydantic model."""

    schema: Any
    whitespace: Whitespace = "spaced"
    extra_keys: bool = False
    key_order: KeyOrder = "declared"

    def __post_init__(self) -> None:
        if is_pydantic_model(self.schema):
            object.__setattr__(self, "_model", self.schema)
            object.__setattr__(self, "schema", _schema_of(self.schema))
        _require(
            isinstance(self.schema, dict | bool),
            "a JSON Schema is a dict, a boolean or a Pydantic model",
            self.schema,
        )
        for name, known in (
            ("whitespace", get_args(Whitespace)),
            ("extra_keys", (False, True)),
            ("key_order", get_args(KeyOrder)),
        ):
            if (value := getattr(self, name)) not in known:
                raise GrammarError(f"{name} is {value!r}; use one of {', '.join(map(repr, known))}")


@dataclass(frozen=True)
class Regex:
    """Text that an ECMA-262 regular expression matches from start to end."""

    pattern: str

    def __post_init__(self) -> None:
        _require(isinstance(self.pattern, str), "a regex is a string", self.pattern)


@dataclass(frozen=True, init=False)
class Choice:
    """Exactly one of `options`."""

    options: tuple[str, ...]

    def __init__(self, options: Iterable[str]) -> None:
        is_list = isinstance(options, Iterable) and not isinstance(options, str | bytes)
        _require(is_list, "the options of a choice are a list of strings", options)
        object.__setattr__(self, "options", tuple(options))
        for number, option in enumerate(self.options, 1):
            _require(isinstance(option, str), f"option {number} must be a string", option)
        if isinstance(options, Set):  # whose order changes from run to run
            object.__setattr__(self, "options", tuple(sorted(self.options)))


@dataclass(frozen=True)
class Gbnf:
    """Text that the `root` rule of a grammar in llama.cpp's GBNF matches."""

    source: str

    def __post_init__(self) -> None:
        _require(isinstance(self.source, str), "a GBNF grammar is a string", self.source)


Spec = JsonSchema | Regex | Choice | Gbnf

_KINDS: dict[str, type[Spec]] = {
    "json_schema": JsonSchema,
    "regex": Regex,
    "choice": Choice,
    "gbnf": Gbnf,
}


def is_pydantic_model(value: object) -> bool:
    """Told by its method, so that Pydantic need not be installed."""
    return isinstance(value, type) and hasattr(value, "model_json_schema")


def pydantic_model_of(spec: Spec) -> Any:
    """The model that a JsonSchema was made from, or None."""
    return getattr(spec, "_model", None)


def dump_spec(spec: Spec) -> bytes:
    """The source and its options, as a stored grammar embeds them. Key order is meaning here."""
    kind = next(name for name, form in _KINDS.items() if isinstance(spec, form))
    record = {"kind": kind, **{field.name: getattr(spec, field.name) for field in fields(spec)}}
    try:
        return json.dumps(record, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise GrammarError(f"the schema is not plain JSON data: {error}") from None
    except RecursionError:
        raise GrammarError(f"the schema nests over {LIMITS.nesting} levels; flatten it") from None


def load_spec(dumped: bytes) -> Spec:
    record = json.loads(dumped)
    spec: Spec = _KINDS[record.pop("kind")](**record)
    return spec


def _schema_of(model: Any) -> Any:
    try:
        return model.model_json_schema()
    except (TypeError, RuntimeError) as error:  # Pydantic's own errors derive from these
        raise GrammarError(f"the model has no JSON Schema: {error}", model.__name__) from error


def _require(holds: bool, rule: str, value: object) -> None:
    if not holds:
        raise GrammarError(f"{rule}, not {type(value).__name__}")
