"""What an engine derives from a request's `grammar`, and an LRU cache of it."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from threading import Event, Lock
from typing import Any

from edge_automata import Gbnf, Grammar, Lark, Regex, Template, Tools, Vocabulary
from edge_automata.runtime import (
    END_THINK,
    THINK,
    Spec,
    ThinkingSlot,
    compile_for_request,
    delaying_forks,
    detect_tool_format,
    is_pydantic_model,
    make_spec_key,
    parse_template,
    poll_interrupt,
    select_tools,
    wrap_schema,
)
from edge_decode.arguments import require
from edge_decode.bundle.reader import Bundle
from edge_decode.inputs.chat import TemplateOptions, ThinkingMode
from edge_decode.inputs.describe import describe_grammar, simplify_schema
from edge_decode.parsers import Parser, make_parser
from edge_decode.request import GrammarLike

_CACHE_SIZE = 32
_WAIT_SECONDS = 0.005
_WAIT_STEPS = 10_000
"""Waiting counts as work of a compile, so that a deadline or a cancellation can end it."""


@dataclass(frozen=True)
class Constraint:
    """A compiled grammar, with the words that describe it and the parser of its answers."""

    grammar: Grammar
    parser: Parser
    description: str
    template: TemplateOptions


class ConstraintCache:
    """Keeps the most recently used constraints. Threads may share it.

    A compile holds up only the requests for the same grammar, and a failure is not cached.
    """

    def __init__(self, bundle: Bundle, vocabulary: Vocabulary) -> None:
        self._bundle = bundle
        self._vocabulary = vocabulary
        self._cached: OrderedDict[Hashable, Constraint] = OrderedDict()
        self._compiling: dict[Hashable, Event] = {}
        self._lock = Lock()

    @delaying_forks()
    def get(self, grammar: GrammarLike) -> Constraint:
        is_own_key = is_pydantic_model(grammar) or isinstance(grammar, Grammar | str)
        key: Any = grammar if is_own_key else make_spec_key(_wrap(grammar))
        while True:
            with self._lock:
                if key in self._cached:
                    self._cached.move_to_end(key)
                    return self._cached[key]
                if (done := self._compiling.get(key)) is None:
                    self._compiling[key] = done = Event()
                    break
            while not done.wait(_WAIT_SECONDS):
                poll_interrupt(_WAIT_STEPS)
        try:
            constraint = self._build(_wrap(grammar))
            with self._lock:
                self._cached[key] = constraint
                if len(self._cached) > _CACHE_SIZE:
                    self._cached.popitem(last=False)
            return constraint
        finally:
            with self._lock:
                del self._compiling[key]
            done.set()

    def compile_once(self, spec: Spec) -> Grammar:
        """Compiles a spec that no other request will have, so it stays out of the cache."""
        return compile_for_request(spec, self._vocabulary)

    def _build(self, given: Spec | Grammar | str) -> Constraint:
        if isinstance(given, Spec):
            grammar = compile_for_request(given, self._vocabulary)
        else:
            grammar = self._load(given) if isinstance(given, str) else given
        spec = grammar.spec
        # A compiled grammar gives plain data, as it does once it is stored.
        parser = make_parser(spec, gives_instances=isinstance(given, Spec))
        template = _choose_template_options(spec, self._vocabulary)
        return Constraint(grammar, parser, describe_grammar(spec, bool(template.tools)), template)

    def _load(self, name: str) -> Grammar:
        self._bundle.require_grammar(name)
        return self._bundle.load_grammar(name, self._vocabulary)


def _wrap(grammar: GrammarLike) -> Any:
    """Makes a spec of a bare schema or Pydantic model, and leaves any other grammar as it is."""
    spec = wrap_schema(grammar)
    require(
        isinstance(spec, Spec | Grammar | str),
        "grammar",
        grammar,
        "a spec such as Choice([...]), a schema as a dict, a Pydantic model, a compiled Grammar, "
        "or the name of one in the bundle",
    )
    return spec


def _choose_template_options(spec: Spec, vocabulary: Vocabulary) -> TemplateOptions:
    parts = (
        [slot.kind for slot in parse_template(spec).slots] if isinstance(spec, Template) else [spec]
    )
    has_slot = any(isinstance(part, ThinkingSlot) for part in parts)
    thinking = "answer" if has_slot else _find_thinking_mode(spec, vocabulary)
    tools = next((part for part in parts if isinstance(part, Tools)), None)
    if tools is None or tools.tool_choice == "none":
        return TemplateOptions(thinking=thinking)
    is_native = tools.format == detect_tool_format(vocabulary)
    listed = select_tools(tools.tools, tools.tool_choice) if is_native else ()
    return TemplateOptions(tuple(map(simplify_schema, listed)), tools.format, thinking)


def _find_thinking_mode(spec: Spec, vocabulary: Vocabulary) -> ThinkingMode:
    """A grammar has room to think if it names the tags, as text or by token ids.

    One that names only the closing tag continues a block that the chat template opens.
    """
    match spec:
        case Gbnf(source) | Lark(source) | Regex(source) | Template(source):
            source = source.replace("\\", "")
        case _:
            return "off"
    named = source + "".join(
        vocabulary.token_bytes[token].decode(errors="replace")
        for token in vocabulary.control_tokens
        if f"<[{token}]>" in source
    )
    return "answer" if THINK in named else "template" if END_THINK in named else "off"
