"""A grammar under the terms that reach into all of it: phrases, and bans on tokens."""

from __future__ import annotations

from dataclasses import replace

from edge_automata import ir, ranges
from edge_automata.automaton.algebra import Dfa
from edge_automata.automaton.alphabet import Alphabet
from edge_automata.automaton.rules import RuleAutomaton, build_rules
from edge_automata.automaton.symbols import TOKEN
from edge_automata.automaton.work import metered
from edge_automata.compiler import NoAnswerError, assemble, build, plan
from edge_automata.grammar import Compiled, slots_in
from edge_automata.specs import Spec, Xml
from edge_automata.tables.lexicon import lexicon_of
from edge_automata.terms import roles
from edge_automata.terms.phrases import Wording
from edge_automata.terms.product import Product
from edge_automata.terms.record import TermsError
from edge_automata.terms.typed import prefer_as_typed
from edge_automata.vocabulary import Vocabulary

_FIRST_BYTES = frozenset(range(256)) - frozenset(range(0x80, 0xC0))


def narrowed(
    spec: Spec | None, wording: Wording, whole: Vocabulary, vocabulary: Vocabulary
) -> Compiled:
    """Compiles a spec again, or free text, for a `vocabulary` that is part of `whole`.

    Raises NoAnswerError where the missing tokens alone leave no answer.
    """
    if spec is None:
        rules = _free_text(wording, vocabulary)
    else:
        gone = {TOKEN + token for token in whole.control_tokens - vocabulary.control_tokens}
        built = build(spec, whole, lexicon_of(vocabulary).alphabet)
        rules = [_without(gone, rule) for rule in built] if gone else built
    if not wording.ban and not wording.require:
        rules, plans = plan(rules, vocabulary)
        return Compiled(assemble(rules, plans, vocabulary, precompute=False), slots_in(rules))
    with metered():
        made = Product(rules, wording, roles.XML if isinstance(spec, Xml) else roles.TEXT).rules()
        try:
            narrow, plans = plan([rule for rule, _ in made], vocabulary)
        except NoAnswerError:
            plan(rules, vocabulary)
            raise _no_answer(wording) from None
    for rule, own, (_, typed) in zip(narrow, plans, made, strict=True):
        if not rule.distinct and not rule.is_list:
            prefer_as_typed(rule, own, typed)
    return Compiled(assemble(narrow, plans, vocabulary, precompute=False), slots_in(narrow))


def _without(symbols: set[int], rule: RuleAutomaton) -> RuleAutomaton:
    edges = [[edge for edge in own if edge[0] not in symbols] for own in rule.dfa.edges]
    return replace(rule, dfa=Dfa.from_lists(edges, rule.dfa.finals))


def _free_text(wording: Wording, vocabulary: Vocabulary) -> list[RuleAutomaton]:
    alphabet = lexicon_of(vocabulary).alphabet
    if not wording.require:
        # The text can end after any character, so none needs a token of its own.
        alphabet = Alphabet(ranges.SCALARS, alphabet.byte_values | _FIRST_BYTES)
    return build_rules(ir.Rule(ir.ANY_TEXT), vocabulary, alphabet)


def _no_answer(wording: Wording) -> TermsError:
    if not wording.require:
        return TermsError("every answer of the grammar contains one of these; ban less", "ban")
    if not wording.ban:
        return TermsError("no answer of the grammar can contain these; require less", "require")
    reason = "no answer has all the required phrases and none of the banned; ask for less"
    return TermsError(reason, "ban and require")
