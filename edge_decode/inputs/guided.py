"""Passes guidance through a request's grammar, lists and bans. What they forbid is declined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from edge_automata import Grammar, GrammarError, Terms, Vocabulary
from edge_automata.runtime import BoundGrammar, GrammarBinder
from edge_decode.examples.guidance import Guidance
from edge_decode.examples.labels import ABSENT
from edge_decode.inputs.constraint import Constraint, ConstraintCache
from edge_decode.inputs.given import tokenize_given
from edge_decode.parsers.fields import name_field

_FORBIDDEN = "The input gives {}, which the grammar does not allow."


class AppliedGuidance(NamedTuple):
    guidance: Guidance
    grammar: BoundGrammar
    """The narrowest grammar that it allows, to decode under."""
    given: Sequence[int] = ()
    """The tokens of the whole answer, if it has one that the grammar allows."""


@dataclass(frozen=True)
class GuidanceApplier:
    constraints: ConstraintCache
    binder: GrammarBinder
    vocabulary: Vocabulary
    terms: Terms

    def apply(self, constraint: Constraint, guidance: Guidance) -> AppliedGuidance:
        described = self.constraints.get(guidance.described) if guidance.described else constraint
        grammar, refusal = self.bind(described.grammar), guidance.refusal
        if not guidance.reranking and (guidance.probability or 0.0) < guidance.min_probability:
            refusal = refusal or explain_doubt(guidance.least_sure)
        # Under a ban, the model may still find other words for a value.
        may_reword = has_word_terms(self.terms)
        if guidance.answer is not None:
            tokens, is_allowed = tokenize_given(grammar, self.vocabulary, guidance.answer, True)
            if is_allowed:
                return AppliedGuidance(replace(guidance, refusal=refusal), grammar, tokens)
            if not may_reword:
                refusal = refusal or self._explain_forbidden(constraint, guidance.answer, tokens)
        elif guidance.narrowed and not may_reword:
            try:
                narrowed = self.bind(self.constraints.compile_once(guidance.narrowed))
                return AppliedGuidance(replace(guidance, refusal=refusal), narrowed)
            except GrammarError:
                given = ((path, text) for path, text in guidance.settled.items() if text != ABSENT)
                values = ", ".join(f"{text} for {'/'.join(path)}" for path, text in given)
                refusal = refusal or _FORBIDDEN.format(values or "no value")
        return AppliedGuidance(replace(guidance, refusal=refusal, settled={}, rivals={}), grammar)

    def bind(self, grammar: Grammar) -> BoundGrammar:
        """A narrowed grammar may need only some of the request's lists."""
        lists = {name: it for name, it in self.terms.lists.items() if name in grammar.lists}
        return self.binder.bind(grammar, replace(self.terms, lists=lists))

    def _explain_forbidden(
        self, constraint: Constraint, answer: str, allowed: Sequence[int]
    ) -> str:
        data = answer.encode()
        offset = sum(len(self.vocabulary.token_bytes[token]) for token in allowed)
        spans = constraint.parser.locate_fields(data).items()
        whole = "", (0, len(data))
        pointer, (start, end) = next((it for it in spans if offset <= it[1][1]), whole)
        return _FORBIDDEN.format(f"{data[start:end].decode():.200} for {name_field(pointer)}")


def has_word_terms(terms: Terms) -> bool:
    """Whether words or tokens are banned or required, which asks to overrule the model."""
    return bool(terms.ban or terms.require or terms.ban_tokens) or terms.allow_tokens is not None


def explain_doubt(field: str) -> str:
    return f"The answer would probably be wrong: the examples leave {field} in doubt."
