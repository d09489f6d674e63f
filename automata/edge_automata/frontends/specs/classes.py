"""One class for each kind of grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from edge_automata.errors import GrammarError, short_repr
from edge_automata.frontends.specs.functions import takes_pydantic_types
from edge_automata.frontends.specs.schemas import is_pydantic_model, to_json_schema
from edge_automata.frontends.specs.tool_definitions import (
    ToolChoice,
    ToolDefinition,
    check_tool_choice,
    check_tools,
    unwrap_tools,
)

Whitespace = Literal["spaced", "compact", "flexible"]
KeyOrder = Literal["auto", "declared", "any"]
ToolFormat = Literal[
    "auto",
    "json",
    "hermes",
    "llama3",
    "mistral",
    "ministral",
    "phi4",
    "lfm2",
    "functiongemma",
    "qwen_xml",
]


@dataclass(frozen=True)
class JsonSchema:
    """JSON that is valid under `schema`, which is a dict, a boolean or a Pydantic model.

    A schema wrapped in OpenAI's `response_format` or `{"name", "strict", "schema"}` is unwrapped.
    """

    schema: Any
    whitespace: Whitespace = "spaced"
    extra_keys: bool = False
    key_order: KeyOrder = "auto"
    pydantic_model: Any = field(default=None, init=False, compare=False, repr=False)
    """The Pydantic class that `schema` was made from, if any. It validates each answer."""

    def __post_init__(self) -> None:
        if is_pydantic_model(self.schema):
            object.__setattr__(self, "pydantic_model", self.schema)
        object.__setattr__(self, "schema", to_json_schema(self.schema))
        _require_one_of("whitespace", self.whitespace, get_args(Whitespace))
        _require_one_of("extra_keys", self.extra_keys, (False, True))
        _require_one_of("key_order", self.key_order, get_args(KeyOrder))


@dataclass(frozen=True)
class Regex:
    r"""Text that a regular expression matches from start to end.

    The syntax is ECMA-262's, with the regular forms of Python and Rust. `\w`, `\b` and `\s` reach
    beyond ASCII, as in Python's `re`, unless the pattern starts with `(?a)`. `\d` is `[0-9]`.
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
        if isinstance(options, Set):  # a set's order changes from run to run
            object.__setattr__(self, "options", tuple(sorted(self.options)))


@dataclass(frozen=True)
class Gbnf:
    """Text that the `root` rule of a grammar in llama.cpp's GBNF matches."""

    source: str

    def __post_init__(self) -> None:
        _require(isinstance(self.source, str), "a GBNF grammar is a string", self.source)


@dataclass(frozen=True)
class Lark:
    """Text that the `start` rule of a grammar in Lark's or llguidance's syntax matches."""

    source: str

    def __post_init__(self) -> None:
        _require(isinstance(self.source, str), "a Lark grammar is a string", self.source)


@dataclass(frozen=True)
class Xml:
    """XML that is valid under `schema`, the text of an XSD.

    `root` names the global element to write. None allows any that no other element contains.
    """

    schema: str
    root: str | None = None

    def __post_init__(self) -> None:
        _require(isinstance(self.schema, str), "an XML schema is a string", self.schema)
        _require(isinstance(self.root, str | None), "the root is an element's name", self.root)


@dataclass(frozen=True, init=False)
class Tools:
    """A call of one of `tools`, which are typed Python functions or dicts.

    A dict has the format of OpenAI, Anthropic or MCP. `tools` may also be a `tools/list` reply.

    `tool_choice` is "required", "auto" (a call or text), "none", or the name of a tool. `parallel`
    allows several calls. With `format="auto"`, the model's chat template sets the format.
    """

    tools: tuple[ToolDefinition, ...]
    tool_choice: ToolChoice
    parallel: bool
    format: ToolFormat
    pydantic_functions: tuple[Callable[..., Any], ...] = field(
        default=(), init=False, compare=False, repr=False
    )
    """The tools given as functions with Pydantic types. Those types validate each call."""

    def __init__(
        self,
        tools: Iterable[Mapping[str, Any] | Callable[..., Any]] | Mapping[str, Any],
        tool_choice: ToolChoice = "required",
        parallel: bool = False,
        format: ToolFormat = "auto",
    ) -> None:
        _require_one_of("parallel", parallel, (False, True))
        _require_one_of("format", format, get_args(ToolFormat))
        tools = list(tools) if isinstance(tools, Iterator) else unwrap_tools(tools)
        object.__setattr__(self, "tools", check_tools(tools))
        functions = filter(takes_pydantic_types, filter(callable, tools))
        object.__setattr__(self, "pydantic_functions", tuple(functions))
        object.__setattr__(self, "tool_choice", check_tool_choice(tool_choice, self.tools))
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
        typed = {name: wrap_schema(slot) for name, slot in (slots or {}).items()}
        for name, slot in typed.items():
            _require(isinstance(name, str), "the name of a slot is a string", name)
            kinds = "a JsonSchema, a Pydantic model, a Regex, a Choice or Tools"
            _require(isinstance(slot, SlotSpec), f"the slot {name!r} must be {kinds}", slot)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "slots", typed)


Spec = JsonSchema | Regex | Choice | Gbnf | Lark | Xml | Tools | Template


def wrap_schema(value: Any) -> Any:
    """Wraps a bare schema or Pydantic model in JsonSchema. Returns anything else unchanged."""
    is_schema = isinstance(value, dict | bool) or is_pydantic_model(value)
    return JsonSchema(value) if is_schema else value


def get_validators(spec: Spec) -> list[Any]:
    """Returns the spec's Pydantic classes and functions, which a copy through JSON would lose."""
    return [getattr(owner, name) for owner, name in _find_validator_fields(spec)]


def set_validators(spec: Spec, validators: Iterable[Any]) -> None:
    """Gives a fresh copy of a spec what `get_validators` returned for the original."""
    for (owner, name), validator in zip(_find_validator_fields(spec), validators, strict=False):
        object.__setattr__(owner, name, validator)


def _find_validator_fields(spec: Spec) -> Iterator[tuple[Spec, str]]:
    for part in spec.slots.values() if isinstance(spec, Template) else [spec]:
        if isinstance(part, JsonSchema):
            yield part, "pydantic_model"
        elif isinstance(part, Tools):
            yield part, "pydantic_functions"


def _require(holds: bool, rule: str, value: object) -> None:
    if not holds:
        raise GrammarError(f"{rule}, not {type(value).__name__}")


def _require_one_of(name: str, value: object, known: tuple[object, ...]) -> None:
    if value not in known:
        raise GrammarError(
            f"{name} is {short_repr(value)}; use one of {', '.join(map(repr, known))}"
        )
