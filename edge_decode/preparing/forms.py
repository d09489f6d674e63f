"""Whatever a request gives as its grammar, made ready for one engine and kept for the next."""

from dataclasses import dataclass
from typing import Any

from edge_automata.compiler import settled
from edge_automata.dumps import dump_spec, load_spec
from edge_automata.grammar import Grammar, compile_grammar
from edge_automata.specs import (
    Gbnf,
    Regex,
    Spec,
    Template,
    Tools,
    as_schema,
    is_pydantic_model,
    pydantic_models_of,
)
from edge_automata.template.syntax import Thinking as ThinkingSlot
from edge_automata.template.syntax import outline_of
from edge_automata.tools.definitions import chosen_tools
from edge_automata.tools.formats import END_THINK, THINK, own_format
from edge_automata.vocabulary import Vocabulary
from edge_decode.arguments import require
from edge_decode.bundle import Bundle
from edge_decode.errors import BundleError
from edge_decode.preparing.latest import Latest
from edge_decode.prompting.describe import description, worded
from edge_decode.prompting.encoder import Framing, Thinking
from edge_decode.readers import Reader, reader_of

GrammarLike = Spec | Grammar | str | type[Any] | dict[str, Any]

_KEPT = 32
"""How many grammars an engine keeps ready."""


@dataclass(frozen=True)
class Form:
    grammar: Grammar
    reader: Reader
    description: str
    framing: Framing


def _checked(grammar: GrammarLike) -> Any:
    """Wraps a bare schema or Pydantic model, and leaves any other grammar as it is."""
    spec = as_schema(grammar)
    require(
        isinstance(spec, Spec | Grammar | str),
        "grammar",
        grammar,
        "a spec such as Choice([...]), a schema as a dict, a Pydantic model, a compiled Grammar, "
        "or the name of one in the bundle",
    )
    return spec


class Forms:
    """Threads may share one. A compile holds up only the requests for the same grammar."""

    def __init__(self, bundle: Bundle, vocabulary: Vocabulary) -> None:
        self._bundle = bundle
        self._vocabulary = vocabulary
        self._latest: Latest[Form] = Latest(_KEPT)

    def get(self, grammar: GrammarLike) -> Form:
        return self._latest.get(_key(grammar), lambda: self._prepare(_checked(grammar)))

    def _prepare(self, given: Spec | Grammar | str) -> Form:
        vocabulary = self._vocabulary
        if isinstance(given, Spec):
            given = settled(given, vocabulary)
            # By way of its dump, so that a spec means the same here as when it is stored.
            grammar = compile_grammar(load_spec(dump_spec(given)), vocabulary, precompute=False)
        else:
            grammar = _stored(self._bundle, given, vocabulary) if isinstance(given, str) else given
        spec = grammar.spec
        framing = _framing(spec, vocabulary)
        # A compiled grammar gives plain data, as it does once it is stored.
        reader = reader_of(given) if isinstance(given, Spec) else reader_of(spec, False)
        return Form(grammar, reader, description(spec, bool(framing.tools)), framing)


def _framing(spec: Spec, vocabulary: Vocabulary) -> Framing:
    parts = [slot.kind for slot in outline_of(spec).slots] if isinstance(spec, Template) else [spec]
    has_slot = any(isinstance(part, ThinkingSlot) for part in parts)
    thinking = "answer" if has_slot else _thinking(spec, vocabulary)
    tools = next((part for part in parts if isinstance(part, Tools)), None)
    if tools is None or tools.tool_choice == "none":
        return Framing(thinking=thinking)
    is_own = tools.format == own_format(vocabulary)
    listed = chosen_tools(tools.tools, tools.tool_choice) if is_own else ()
    return Framing(tuple(map(worded, listed)), tools.format, thinking)


def _thinking(spec: Spec, vocabulary: Vocabulary) -> Thinking:
    """A grammar has room to think if it names the tags, as text or by GBNF's token ids.

    One that names only the closing tag continues a block that the chat template opens.
    """
    match spec:
        case Gbnf(source) | Regex(source) | Template(source):
            source = source.replace("\\", "")
        case _:
            return "off"
    named = source + "".join(
        vocabulary.token_bytes[token].decode(errors="replace")
        for token in vocabulary.control_tokens
        if f"<[{token}]>" in source
    )
    return "answer" if THINK in named else "template" if END_THINK in named else "off"


def _key(grammar: GrammarLike) -> tuple[object, ...]:
    """A spec is known by its dump and its Pydantic models, which no dump holds."""
    if is_pydantic_model(grammar) or isinstance(grammar, Grammar | str):
        return (grammar,)
    spec = _checked(grammar)
    return dump_spec(spec), *pydantic_models_of(spec)


def _stored(bundle: Bundle, name: str, vocabulary: Vocabulary) -> Grammar:
    names = bundle.grammar_names()
    if name not in names:
        raise BundleError(
            f"{bundle.path}: has no grammar named {name[:80]!r} (it has: "
            f"{', '.join(names) or 'none'}). Add one with `edge-decode compile SRC --bundle "
            f"{bundle.path}`"
        )
    return bundle.load_grammar(name, vocabulary)
