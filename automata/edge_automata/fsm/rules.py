"""Compiles each rule that the root can reach to a DFA over bytes, with edges for its calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.fsm import utf8
from edge_automata.fsm.compile_budget import locate_errors, memoize
from edge_automata.fsm.conversion import (
    build_minimal_dfa,
    determinize,
    get_literals,
    rewrite_regular,
)
from edge_automata.fsm.dfa import CALL, TOKEN, Dfa
from edge_automata.fsm.utf8 import Alphabet
from edge_automata.limits import LIMITS
from edge_automata.vocabulary import Vocabulary

UNBOUNDED = (1 << 31) - 1

_MAX_UNROLLED_COPIES = 16
_MAX_UNROLLED_STATES = 128
"""A repeat within either limit is unrolled. A larger one gets a counter if that is possible."""


@dataclass(frozen=True)
class RuleAutomaton:
    """A compiled `ir.Rule`. The fields that both have mean the same."""

    dfa: Dfa
    least: int
    most: int
    distinct: bool
    place: str
    is_list: bool  # whether the rule is a choice of literals
    quotas: Sequence[int] = ()  # one per state (see `fsm.distinct`), or empty for no limit
    role: str = ""

    @property
    def callees(self) -> set[int]:
        return self.dfa.callees

    @property
    def has_ticks(self) -> bool:
        return self.dfa.has_ticks


def build_rules(root: ir.Rule, vocabulary: Vocabulary, alphabet: Alphabet) -> list[RuleAutomaton]:
    """Compiles `root` as rule 0, and numbers the other rules in the order of their first call."""
    linker = _RuleLinker(root, vocabulary)
    built = []
    for rule in linker.rules:
        if rule.least > LIMITS.count:
            raise GrammarError(f"a lower bound is over {LIMITS.count:,}; lower it", rule.place)
        is_list = get_literals(rule.body) is not None
        if not is_list and _is_self_contained(rule.body):
            with locate_errors(rule.place):
                byte_dfa = _build_shared_dfa((rule.body, alphabet))
        else:
            dfa = determinize(rule.body, partial(linker.rewrite, rule), rule.place)
            byte_dfa = utf8.encode_dfa(dfa, alphabet, rule.place)
        most = UNBOUNDED if rule.most is None or rule.most > LIMITS.count else rule.most
        traits = (rule.least, most, rule.distinct, rule.place, is_list)
        built.append(RuleAutomaton(byte_dfa, *traits, role=rule.role))
    return built


@memoize(128)
def _build_shared_dfa(key: tuple[ir.Expr, Alphabet]) -> Dfa:
    """Compiles a rule without calls. Cached, since most grammars share strings and numbers."""
    body, alphabet = key
    return utf8.encode_dfa(determinize(body, partial(rewrite_regular, place=""), ""), alphabet, "")


def _is_self_contained(expr: ir.Expr) -> bool:
    """Whether the expression has no call, no token and no repeat that might need a counter."""
    if isinstance(expr, (ir.Seq, ir.Alt)):
        return all(map(_is_self_contained, expr.items))
    if isinstance(expr, ir.Repeat):
        return _count_copies(expr) <= _MAX_UNROLLED_COPIES and _is_self_contained(expr.item)
    if isinstance(expr, ir.Graph):
        return all(_is_self_contained(label) for _, label, _ in expr.edges)
    return not isinstance(expr, (ir.Call, ir.Token))


class _RuleLinker:
    """Replaces calls and tokens with symbols, and moves large repeats into counted rules."""

    def __init__(self, root: ir.Rule, vocabulary: Vocabulary) -> None:
        self.rules = [root]
        self._numbers = {root: 0}
        self._counters: dict[ir.Repeat, ir.Rule] = {}
        self._vocabulary = vocabulary

    def rewrite(self, caller: ir.Rule, expr: ir.Expr) -> ir.Expr | Dfa:
        match expr:
            case ir.Call(rule):
                return self._link_call(rule)
            case ir.Token(key, absent):
                return self._link_token(key, absent, caller.place)
            case ir.Repeat() if _can_call_counters(caller) and _is_worth_counting(
                expr, caller.place
            ):
                body = ir.Repeat(ir.seq(expr.item, ir.Tick()))
                counter = ir.Rule(body, caller.place, expr.least, expr.most)
                return self._link_call(self._counters.setdefault(expr, counter))
        return rewrite_regular(expr, caller.place)

    def _link_call(self, rule: ir.Rule) -> ir.Expr:
        if rule not in self._numbers:
            self._numbers[rule] = len(self.rules)
            self.rules.append(rule)
        return _make_symbol(CALL + self._numbers[rule])

    def _link_token(self, key: int | str, absent: bool, place: str) -> ir.Expr | Dfa:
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
                f"{key!r} is an end token, which is added to every answer anyway; remove it", place
            )
        if token in vocabulary.control_tokens and not absent:
            return _make_symbol(TOKEN + token)
        try:
            text = ir.Text(texts[token].decode())
        except UnicodeDecodeError:
            raise GrammarError(
                f"token {key!r} is only part of a character; write the character instead", place
            ) from None
        if not absent:
            return text
        containing = ir.seq(ir.ANY_TEXT, text, ir.ANY_TEXT)
        return rewrite_regular(ir.Complement(ir.alt(containing, ir.EMPTY)), place)


def _make_symbol(symbol: int) -> ir.Expr:
    return ir.Chars(((symbol, symbol),))


def _can_call_counters(rule: ir.Rule) -> bool:
    """Whether repeats in this rule may become calls to counted rules.

    A distinct rule makes no calls. In a counted rule, a tick must not land on a call that can match
    the empty text.
    """
    return not rule.distinct and rule.least == 0 and rule.most is None


def _count_copies(repeat: ir.Repeat) -> int:
    return repeat.least if repeat.most is None else repeat.most


def _is_worth_counting(repeat: ir.Repeat, place: str) -> bool:
    copies = _count_copies(repeat)
    if copies <= _MAX_UNROLLED_COPIES or not _is_regular(repeat.item):
        return False
    item = build_minimal_dfa(repeat.item, place)
    # The count is unambiguous only if no match of the item is a prefix of another.
    is_prefix_code = not item.finals[0] and not any(
        final and edges for final, edges in zip(item.finals, item.edges, strict=True)
    )
    # A class of many ranges, such as Unicode's letters, takes many states once it is in UTF-8.
    states = max(len(item.edges), sum(map(len, item.edges)) // 16)
    return is_prefix_code and copies * states > _MAX_UNROLLED_STATES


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
