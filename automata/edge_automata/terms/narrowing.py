"""A grammar compiled again, for the answers that keep the bans and hold the required phrases."""

from __future__ import annotations

from functools import cache

from edge_automata import ir
from edge_automata.automaton.rules import RuleAutomaton, build_rules
from edge_automata.automaton.work import Work, metered
from edge_automata.compiler import NoAnswerError, assemble, build, plan
from edge_automata.grammar import Compiled, Grammar, slots_in
from edge_automata.schema.lower.order import without_distinct_keys
from edge_automata.specs import Xml
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.terms import roles
from edge_automata.terms.phrases import Phrases, Wording
from edge_automata.terms.product import Narrowed, Product
from edge_automata.terms.readings import READINGS
from edge_automata.terms.record import TermsError
from edge_automata.terms.scanner import Scanner
from edge_automata.terms.typed import prefer_as_typed
from edge_automata.vocabulary import Vocabulary

_TOO_LARGE = "this grammar grows too large under them; give fewer or shorter ones"
_SUBSET_KEYS = 9


def narrowed(
    grammar: Grammar | None, wording: Wording, respelled: bool, vocabulary: Vocabulary
) -> Compiled:
    """With no grammar, free text. `respelled`: a token list must find new spellings for keys."""
    alphabet = lexicon_of(vocabulary).alphabet
    if grammar is None:
        rules = build_rules(ir.Rule(ir.ANY_TEXT), vocabulary, alphabet)
    else:
        # A plan may count on a key for a required phrase, so it must know if the key is used up.
        # Each phrase triples the work, and each key more than doubles it.
        subset_keys = _SUBSET_KEYS - 3 * len(wording.require) // 2
        with without_distinct_keys(subset_keys if wording.require or respelled else None):
            rules = build(grammar.spec, vocabulary, alphabet)
    is_xml = grammar is not None and isinstance(grammar.spec, Xml)
    with metered():
        made = _product(rules, wording, roles.XML if is_xml else roles.TEXT)
        try:
            narrow, plans = plan([each.rule for each in made], vocabulary)
        except NoAnswerError:
            raise _no_answer(wording) from None
    for rule, own, (_, scanner, states) in zip(narrow, plans, made, strict=True):
        if wording.require and not rule.distinct and not rule.is_list:
            assert isinstance(scanner, Scanner)
            typed = scanner.typed_bytes(wording.require)
            prefer_as_typed(rule, own, [typed.get(state, []) for state in states])
    return Compiled(assemble(narrow, plans, vocabulary, precompute=False), slots_in(narrow))


def _product(rules: list[RuleAutomaton], wording: Wording, role: str) -> list[Narrowed]:
    phrases = Phrases(wording)
    scanner = cache(lambda role: Scanner(phrases, READINGS[role]))
    product = Product(
        rules,
        lambda role: scanner(roles.JSON if roles.is_slot(role) else role),
        role,
        Work("ban and require", _TOO_LARGE),
    )
    everything = (1 << len(wording.require)) - 1
    return product.rules(lambda _, found: found == everything)


def _no_answer(wording: Wording) -> TermsError:
    if not wording.require:
        return TermsError("every answer of the grammar contains one of these; ban less", "ban")
    if not wording.ban:
        return TermsError("no answer of the grammar can contain these; require less", "require")
    reason = "no answer has all the required phrases and none of the banned; ask for less"
    return TermsError(reason, "ban and require")
