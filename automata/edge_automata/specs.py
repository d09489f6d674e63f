"""The forms that an answer can be held to, as users state them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any, Literal, get_args

from edge_automata.errors import GrammarError
from edge_automata.quoting import shown
from edge_automata.tools.definitions import Definition, ToolChoice, checked_choice, checked_tools
from edge_automata.wrappers import unwrapped

Whitespace = Literal["spaced", "compact", "flexible"]
KeyOrder = Literal["auto", "declared", "any"]
ToolFormat = Literal["auto", "json", "hermes", "llama3", "mistral"]


@dataclass(frozen=True)
class JsonSchema:
    """JSON that is valid under `schema`: a dict, a boolean or a Pydantic model.

    A schema inside OpenAI's `response_format`, or its `{"name", "strict", "schema"}`, is taken out.
    """

    schema: Any
    whitespace: Whitespace = "spaced"
    extra_keys: bool = False
    key_order: KeyOrder = "auto"

    def __post_init__(self) -> None:
        if is_pydantic_model(self.schema):
            from edge_automata.pydantic_schema import schema_of

            object.__setattr__(self, "_model", self.schema)
            object.__setattr__(self, "schema", schema_of(self.schema))
        object.__setattr__(self, "schema", unwrapped(self.schema))
        _require(
            isinstance(self.schema, dict | bool),
            "a JSON Schema is a dict, a boolean or a Pydantic model",
            self.schema,
        )
        _require_one_of("whitespace", self.whitespace, get_args(Whitespace))
        _require_one_of("extra_keys", self.extra_keys, (False, True))
        _require_one_of("key_order", self.key_order, get_args(KeyOrder))


@dataclass(frozen=True)
class Regex:
    r"""Text that a regular expression matches from start to end.

    The syntax is ECMA-262's. `\w`, `\b` and `\s` reach beyond ASCII, as in Python's `re`, unless
    the pattern starts with `(?a)`. `\d` is `[0-9]`.
    """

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


@dataclass(frozen=True)
class Xml:
    """XML that is valid under `schema`, the text of an XSD.

    `root` names the global element to write. None allows those that no other contains.
    """

    schema: str
    root: str | None = None

    def __post_init__(self) -> None:
        _require(isinstance(self.schema, str), "an XML schema is a string", self.schema)
        _require(isinstance(self.root, str | None), "the root is an element's name", self.root)


@dataclass(frozen=True, init=False)
class Tools:
    """A call of one of `tools`, which are dicts in OpenAI's form or typed Python functions.

    `tool_choice` is "required", "auto" (a call or text), "none", or the name of a tool.
    `parallel` allows several calls. The `format` "auto" is the one of the model's chat template.
    """

    tools: tuple[Definition, ...]
    tool_choice: ToolChoice
    parallel: bool
    format: ToolFormat

    def __init__(
        self,
        tools: Iterable[Mapping[str, Any] | Callable[..., Any]],
        tool_choice: ToolChoice = "required",
        parallel: bool = False,
        format: ToolFormat = "auto",
    ) -> None:
        _require_one_of("parallel", parallel, (False, True))
        _require_one_of("format", format, get_args(ToolFormat))
        tools = list(tools) if isinstance(tools, Iterator) else tools
        object.__setattr__(self, "tools", checked_tools(tools))
        if functions := list(filter(callable, tools)):
            from edge_automata.tools.functions import takes_pydantic_types

            object.__setattr__(
                self, "_model", tuple(filter(takes_pydantic_types, functions)) or None
            )
        object.__setattr__(self, "tool_choice", checked_choice(tool_choice, self.tools))
        object.__setattr__(self, "parallel", parallel)
        object.__setattr__(self, "format", format)


SlotSpec = JsonSchema | Regex | Choice | Tools


@dataclass(frozen=True, init=False)
class Template:
    """Fixed text with slots, such as "{name} is {age:int}". The value is a dict by slot name.

    `slots` gives types by name: a JsonSchema, Pydantic model, schema dict, Regex, Choice or Tools.
    """

    text: str
    slots: Mapping[str, SlotSpec]

    def __init__(self, text: str, slots: Mapping[str, Any] | None = None) -> None:
        _require(isinstance(text, str), "a template is a string", text)
        _require(isinstance(slots, Mapping | None), "slots are a dict by name", slots)
        typed = {name: as_schema(slot) for name, slot in (slots or {}).items()}
        for name, slot in typed.items():
            _require(isinstance(name, str), "the name of a slot is a string", name)
            kinds = "a JsonSchema, a Pydantic model, a Regex, a Choice or Tools"
            _require(isinstance(slot, SlotSpec), f"the slot {name!r} must be {kinds}", slot)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "slots", typed)


Spec = JsonSchema | Regex | Choice | Gbnf | Xml | Tools | Template


def is_pydantic_model(value: object) -> bool:
    """Told by its method, so that Pydantic need not be installed."""
    return isinstance(value, type) and hasattr(value, "model_json_schema")


def as_schema(value: Any) -> Any:
    """Wraps a bare schema or Pydantic model, and leaves anything else as it is."""
    is_schema = isinstance(value, dict | bool) or is_pydantic_model(value)
    return JsonSchema(value) if is_schema else value


def pydantic_model_of(spec: Spec) -> Any:
    """The model that a JsonSchema was made from, the functions of Tools that take one, or None."""
    return getattr(spec, "_model", None)


def pydantic_models_of(spec: Spec) -> list[Any]:
    """The model, or None, of each slot of a template, or else of the spec itself."""
    return [pydantic_model_of(part) for part in _parts(spec)]


def restore_pydantic_models(spec: Spec, models: Iterable[Any]) -> None:
    """Gives a spec that was loaded from a dump the `pydantic_models_of` its original."""
    for part, model in zip(_parts(spec), models, strict=False):
        if model is not None:
            object.__setattr__(part, "_model", model)


def _parts(spec: Spec) -> list[Spec]:
    return list(spec.slots.values()) if isinstance(spec, Template) else [spec]


def _require(holds: bool, rule: str, value: object) -> None:
    if not holds:
        raise GrammarError(f"{rule}, not {type(value).__name__}")


def _require_one_of(name: str, value: object, known: tuple[object, ...]) -> None:
    if value not in known:
        raise GrammarError(f"{name} is {shown(value)}; use one of {', '.join(map(repr, known))}")
