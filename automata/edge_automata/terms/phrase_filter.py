"""Recompiles a grammar so that its answers avoid banned phrases and contain required ones."""

from __future__ import annotations

from functools import cache

from edge_automata import ir, roles
from edge_automata.compiler import (
    CompiledRules,
    NoAnswerError,
    assemble_tables,
    build_automata,
    find_slots,
    plan_automata,
)
from edge_automata.frontends.specs import Spec, Xml
from edge_automata.frontends.value_syntax import find_quoting
from edge_automata.fsm.compile_budget import CompileBudget, share_compile_budget
from edge_automata.fsm.plan import COST, MOVE, NEVER, STOP, Plan
from edge_automata.fsm.rules import RuleAutomaton, build_rules
from edge_automata.tables.token_index import get_token_index
from edge_automata.terms.markup import MARKUP_BY_ROLE
from edge_automata.terms.phrase_scanner import PhraseScanner
from edge_automata.terms.phrases import PhraseAutomaton, PhraseTerms
from edge_automata.terms.product import FilteredRule, RuleProduct
from edge_automata.terms.request import TermsError
from edge_automata.vocabulary import Vocabulary

_TOO_LARGE = "this grammar grows too large under them; give fewer or shorter ones"
_MAX_SUBSET_KEYS = 9


def compile_with_phrases(
    spec: Spec | None, terms: PhraseTerms, respell_keys: bool, vocabulary: Vocabulary
) -> CompiledRules:
    """Compiles a spec, or free text if it is None, under `ban` and `require`. Raises TermsError.

    Pass `respell_keys` if a token filter will follow that must spell object keys differently.
    """
    alphabet = get_token_index(vocabulary).alphabet
    if spec is None:
        rules = build_rules(ir.Rule(ir.ANY_TEXT), vocabulary, alphabet)
    else:
        # Imported lazily, so that a device that only loads tables skips the front ends.
        from edge_automata.frontends.json_schema.lower.key_order import without_distinct_keys

        # A plan may rely on a key to hold a required phrase, so states must track the used keys.
        # Each phrase triples the work, and each key more than doubles it.
        subset_keys = _MAX_SUBSET_KEYS - 3 * len(terms.require) // 2
        with without_distinct_keys(subset_keys if terms.require or respell_keys else None):
            rules = build_automata(spec, vocabulary, alphabet)
    is_xml = isinstance(spec, Xml)
    with share_compile_budget():
        filtered = _intersect(rules, terms, roles.XML if is_xml else roles.TEXT)
        try:
            rules, plans = plan_automata([each.rule for each in filtered], vocabulary)
        except NoAnswerError:
            raise _explain_no_answer(terms) from None
    for rule, plan, (_, scanner, states) in zip(rules, plans, filtered, strict=True):
        if terms.require and not rule.distinct and not rule.is_list:
            assert isinstance(scanner, PhraseScanner)
            literal_bytes = scanner.map_literal_bytes(terms.require)
            _prefer_original_case(rule, plan, [literal_bytes.get(state, []) for state in states])
    return CompiledRules(
        assemble_tables(rules, plans, vocabulary, precompute=False), find_slots(rules)
    )


def _intersect(rules: list[RuleAutomaton], terms: PhraseTerms, role: str) -> list[FilteredRule]:
    phrases = PhraseAutomaton(terms)
    scanner = cache(lambda role: PhraseScanner(phrases, MARKUP_BY_ROLE[role]))
    product = RuleProduct(
        rules,
        lambda rule: scanner(_get_markup_role(rule)),
        scanner(role),
        CompileBudget("ban and require", _TOO_LARGE),
    )
    all_found = (1 << len(terms.require)) - 1
    return product.extract_rules(lambda _, found: found == all_found)


def _get_markup_role(rule: RuleAutomaton) -> str:
    """A slot's own role names its list, so its quoting gives the markup."""
    first = rule.dfa.get_edges(0) if roles.is_slot(rule.role) else None
    return rule.role if first is None else find_quoting(first[0][0] if first else 0).role


def _explain_no_answer(terms: PhraseTerms) -> TermsError:
    if not terms.require:
        return TermsError("every answer of the grammar contains one of these; ban less", "ban")
    if not terms.ban:
        return TermsError("no answer of the grammar can contain these; require less", "require")
    reason = "no answer has all the required phrases and none of the banned; ask for less"
    return TermsError(reason, "ban and require")


def _prefer_original_case(rule: RuleAutomaton, plan: Plan, literal_bytes: list[list[int]]) -> None:
    """Among equally cheap moves, makes the plan take one on a byte in `literal_bytes[state]`.

    Otherwise a steered answer would spell a required phrase in capitals, which sort first.
    """
    for state, wanted in enumerate(literal_bytes):
        if not wanted:
            continue
        edges = list(enumerate(rule.dfa.get_edges(state), rule.dfa.packed.starts[state]))
        moves = [
            (move, target, tick)
            for byte in wanted
            for move, (low, high, target, tick) in edges
            if low == high == byte
        ]
        for ticks, layer in enumerate(plan.layers):
            if layer[state, MOVE] == STOP or layer[state, COST] == NEVER:
                continue
            for move, target, tick in reversed(moves):
                if tick <= ticks and plan.layers[ticks - tick, target, COST] < layer[state, COST]:
                    layer[state, MOVE] = move
