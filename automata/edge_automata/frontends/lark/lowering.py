"""Lowers the rules of a Lark grammar to IR, in which each terminal is a literal or a call."""

from dataclasses import dataclass, field

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends.embedded import TokenReferences, lower_embedded_schema
from edge_automata.frontends.lark.syntax import (
    Definition,
    InlineSchema,
    Item,
    LarkGrammar,
    Name,
    Operation,
    Repetition,
    SpecialToken,
    String,
    is_terminal_name,
)
from edge_automata.frontends.lark.terminals import TerminalLowerer, find_definition
from edge_automata.fsm.compile_budget import CompileBudget

_INSTANCE_STEPS = 1_000
_ITEM_STEPS = 10
"""These two are charged for templates, which can expand without end."""

_Arguments = dict[str, ir.Expr]


@dataclass
class LarkRules:
    """A grammar in which a terminal may still end anywhere that its pattern can."""

    root: ir.Rule
    terminals: set[ir.Rule] = field(default_factory=set)
    lazy: list[ir.Rule] = field(default_factory=list)
    """The terminals that end at their first match."""
    opaque: set[ir.Rule] = field(default_factory=set)
    """The rules of special tokens and JSON, which are final."""
    gap: ir.Rule | None = None
    """The ignored text between two terminals. It calls only terminals."""


def lower_rules(grammar: LarkGrammar) -> LarkRules:
    """Starts at the rule `start`. Without one it starts at the first rule, as vLLM does."""
    names = [
        name
        for name, definition in grammar.definitions.items()
        if not is_terminal_name(name) and not definition.parameters
    ]
    if not names:
        reason = "the grammar has no rule; add start: ... for the whole answer"
        raise GrammarError(reason, "line 1, column 1")
    return _RuleLowerer(grammar).lower("start" if "start" in names else names[0])


class _RuleLowerer:
    def __init__(self, grammar: LarkGrammar) -> None:
        self._grammar = grammar
        self._rules = LarkRules(ir.Rule())
        self._terminal_lowerer = TerminalLowerer(grammar.definitions)
        self._token_references = TokenReferences()
        self._terminals: dict[tuple[Item, bool], ir.Expr] = {}
        self._instances: dict[tuple[str, tuple[ir.Expr, ...]], ir.Rule] = {}
        self._pending: list[tuple[ir.Rule, Definition, _Arguments]] = []

    def lower(self, start: str) -> LarkRules:
        grammar, rules = self._grammar, self._rules
        if grammar.ignored:
            one = ir.alt(*map(self._lower_terminal, grammar.ignored))
            body = one if grammar.ignore_once else ir.Repeat(one, 1)
            rules.gap = ir.Rule(body, grammar.ignored[0].place)
        rules.root.place = grammar.definitions[start].place
        rules.root.body = ir.seq(
            self._allow_gap(ir.EMPTY), self._lower_name(Name(start, (), rules.root.place), {})
        )
        # Unused definitions are read too, so that their mistakes are reported.
        for name, definition in grammar.definitions.items():
            if is_terminal_name(name):
                self._terminal_lowerer.expand(definition.body)
            elif not definition.parameters:
                self._lower_name(Name(name, (), definition.place), {})
        for rule, definition, arguments in self._pending:
            rule.body = self._lower_item(definition.body, arguments)
        return rules

    def _lower_item(self, item: Item, arguments: _Arguments) -> ir.Expr:
        if arguments:
            CompileBudget(item.place).spend(_ITEM_STEPS)
        match item:
            case String(""):
                return ir.EMPTY
            case Name():
                return self._lower_name(item, arguments)
            case Repetition(inner, least, most):
                return ir.Repeat(self._lower_item(inner, arguments), least, most)
            case Operation("" | "|" as operator, items):
                parts = tuple(map(self._lower_item, items, [arguments] * len(items)))
                return ir.Alt(parts) if operator else ir.Seq(parts)
            case SpecialToken(text, place):
                return self._call_opaque(self._token_references.lower(text, place))
            case InlineSchema(spec, place):
                return self._call_opaque(ir.Rule(lower_embedded_schema(spec, place), place))
        return self._allow_gap(self._lower_terminal(item))

    def _lower_name(self, name: Name, arguments: _Arguments) -> ir.Expr:
        if name.text in arguments and not name.arguments:
            return arguments[name.text]
        definition = find_definition(self._grammar.definitions, name)
        if is_terminal_name(name.text) or definition.is_lazy:
            return self._allow_gap(self._lower_terminal(definition.body, definition.is_lazy))
        values = tuple(self._lower_argument(each, arguments) for each in name.arguments)
        if (name.text, values) not in self._instances:
            if values:
                reason = f"the template {name.text} expands without end, or too often; simplify it"
                CompileBudget(name.place, reason).spend(_INSTANCE_STEPS)
            rule = self._instances[name.text, values] = ir.Rule(place=definition.place)
            given = dict(zip(definition.parameters, values, strict=True))
            self._pending.append((rule, definition, given))
        return ir.Call(self._instances[name.text, values])

    def _lower_argument(self, item: Item, arguments: _Arguments) -> ir.Expr:
        """A compound argument gets a rule, or nested templates could double its size each time."""
        lowered = self._lower_item(item, arguments)
        is_compound = arguments and isinstance(item, Operation | Repetition)
        return ir.Call(ir.Rule(lowered, item.place)) if is_compound else lowered

    def _lower_terminal(self, item: Item, is_lazy: bool = False) -> ir.Expr:
        if isinstance(item, String) and not is_lazy:
            return ir.Text(item.text)
        if (item, is_lazy) not in self._terminals:
            rule = ir.Rule(self._terminal_lowerer.lower(item), item.place)
            self._rules.terminals.add(rule)
            if is_lazy:
                longer = ir.seq(rule.body, ir.ANY_CHAR, ir.ANY_TEXT)
                rule.body = ir.Intersect((rule.body, ir.Complement(longer)))
                self._rules.lazy.append(rule)
            self._terminals[item, is_lazy] = ir.Call(rule)
        return self._terminals[item, is_lazy]

    def _call_opaque(self, rule: ir.Rule) -> ir.Expr:
        self._rules.opaque.add(rule)
        return self._allow_gap(ir.Call(rule))

    def _allow_gap(self, terminal: ir.Expr) -> ir.Expr:
        gap = self._rules.gap
        return ir.seq(terminal, ir.optional(ir.Call(gap))) if gap else terminal
