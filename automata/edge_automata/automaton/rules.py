"""Every rule that the root reaches, each as a byte automaton with call edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from edge_automata import ir
from edge_automata.automaton import utf8
from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.alphabet import Alphabet
from edge_automata.automaton.dfa import determinize, listed_texts, minimal_dfa, rewrite_regular
from edge_automata.automaton.symbols import CALL, TOKEN
from edge_automata.automaton.work import placed, remembered
from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS
from edge_automata.vocabulary import Vocabulary

UNBOUNDED = (1 << 31) - 1

_UNROLLED_COPIES = 16
_UNROLLED_STATES = 128
"""A repeat is unrolled up to either of these sizes. Beyond both it is counted, if it can be."""


@dataclass(frozen=True)
class RuleAutomaton:
    dfa: Dfa
    least: int
    most: int
    distinct: bool
    place: str
    is_list: bool  # of plain texts
    quotas: Sequence[int] = ()  # per state, as `layout.STATE` has it; empty where none applies
    role: str = ""  # as in the IR

    @property
    def callees(self) -> set[int]:
        return self.dfa.callees

    @property
    def has_ticks(self) -> bool:
        return self.dfa.has_ticks


def build_rules(root: ir.Rule, vocabulary: Vocabulary, alphabet: Alphabet) -> list[RuleAutomaton]:
    """Rule 0 is the root; the rest are numbered as they are first called."""
    linker = _Linker(root, vocabulary)
    built = []
    for rule in linker.rules:
        if rule.least > LIMITS.count:
            raise GrammarError(f"a lower bound is over {LIMITS.count:,}; lower it", rule.place)
        is_list = listed_texts(rule.body) is not None
        if not is_list and _stands_alone(rule.body):
            with placed(rule.place):
                spelled = _shared_dfa((rule.body, alphabet))
        else:
            dfa = determinize(rule.body, partial(linker.rewrite, rule), rule.place)
            spelled = utf8.spell(dfa, alphabet, rule.place)
        most = UNBOUNDED if rule.most is None or rule.most > LIMITS.count else rule.most
        traits = (rule.least, most, rule.distinct, rule.place, is_list)
        built.append(RuleAutomaton(spelled, *traits, role=rule.role))
    return built


@remembered(128)
def _shared_dfa(key: tuple[ir.Expr, Alphabet]) -> Dfa:
    """Most grammars have the same strings, numbers and formats."""
    body, alphabet = key
    return utf8.spell(determinize(body, partial(rewrite_regular, place=""), ""), alphabet, "")


def _stands_alone(expr: ir.Expr) -> bool:
    """Whether it needs nothing of the linker."""
    if isinstance(expr, (ir.Seq, ir.Alt)):
        return all(map(_stands_alone, expr.items))
    if isinstance(expr, ir.Repeat):
        return _copies(expr) <= _UNROLLED_COPIES and _stands_alone(expr.item)
    if isinstance(expr, ir.Graph):
        return all(_stands_alone(label) for _, label, _ in expr.edges)
    return not isinstance(expr, (ir.Call, ir.Token))


class _Linker:
    """Gives calls and tokens their symbols, and large repeats rules of their own."""

    def __init__(self, root: ir.Rule, vocabulary: Vocabulary) -> None:
        self.rules = [root]
        self._numbers = {root: 0}
        self._counters: dict[ir.Repeat, ir.Rule] = {}
        self._vocabulary = vocabulary

    def rewrite(self, caller: ir.Rule, expr: ir.Expr) -> ir.Expr | Dfa:
        match expr:
            case ir.Call(rule):
                return self._call(rule)
            case ir.Token(key, absent):
                return self._token(key, absent, caller.place)
            case ir.Repeat() if _takes_counters(caller) and _is_worth_counting(expr, caller.place):
                body = ir.Repeat(ir.seq(expr.item, ir.Tick()))
                counter = ir.Rule(body, caller.place, expr.least, expr.most)
                return self._call(self._counters.setdefault(expr, counter))
        return rewrite_regular(expr, caller.place)

    def _call(self, rule: ir.Rule) -> ir.Expr:
        if rule not in self._numbers:
            self._numbers[rule] = len(self.rules)
            self.rules.append(rule)
        return _symbol(CALL + self._numbers[rule])

    def _token(self, key: int | str, absent: bool, place: str) -> ir.Expr | Dfa:
        vocabulary = self._vocabulary
        texts = vocabulary.token_bytes
        if isinstance(key, int):
            found = [key] if 0 <= key < len(texts) else []
        else:
            wanted = key.encode()
            found = [token for token, text in enumerate(texts) if text == wanted]
        if not found:
            raise GrammarError(f"the vocabulary has no token {key!r}; check its spelling", place)
        token = max(found, key=vocabulary.control_tokens.__contains__)
        if token in vocabulary.end_tokens and not absent:
            raise GrammarError(
                f"{key!r} is an end token, which follows every answer by itself; remove it", place
            )
        if token in vocabulary.control_tokens and not absent:
            return _symbol(TOKEN + token)
        try:
            text = ir.Text(texts[token].decode())
        except UnicodeDecodeError:
            raise GrammarError(
                f"token {key!r} is only part of a character; write the character instead", place
            ) from None
        if not absent:
            return text
        holding = ir.seq(ir.ANY_TEXT, text, ir.ANY_TEXT)
        return rewrite_regular(ir.Complement(ir.alt(holding, ir.EMPTY)), place)


def _symbol(symbol: int) -> ir.Expr:
    return ir.Chars(((symbol, symbol),))


def _takes_counters(rule: ir.Rule) -> bool:
    """A distinct rule makes no calls, and a tick must not land on a call that can be empty."""
    return not rule.distinct and rule.least == 0 and rule.most is None


def _copies(repeat: ir.Repeat) -> int:
    return repeat.least if repeat.most is None else repeat.most


def _is_worth_counting(repeat: ir.Repeat, place: str) -> bool:
    copies = _copies(repeat)
    if copies <= _UNROLLED_COPIES or not _is_regular(repeat.item):
        return False
    item = minimal_dfa(repeat.item, place)
    # Where no copy is the start of another, there is one way to count them.
    is_prefix_code = not item.finals[0] and not any(
        final and edges for final, edges in zip(item.finals, item.edges, strict=True)
    )
    # A class of many ranges, such as Unicode's letters, takes many states once it is in UTF-8.
    states = max(len(item.edges), sum(map(len, item.edges)) // 16)
    return is_prefix_code and copies * states > _UNROLLED_STATES


def _is_regular(expr: ir.Expr) -> bool:
    match expr:
        case ir.Call() | ir.Token() | ir.Tick():
            return False
        case ir.Seq(items) | ir.Alt(items):
            return all(map(_is_regular, items))
        case ir.Repeat(item):
            return _is_regular(item)
        case ir.Graph(edges):
            return all(_is_regular(label) for _, label, _ in edges)
    return True
