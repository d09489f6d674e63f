"""What can be known about a request's answer before the model runs. `guide.py` finds it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from edge_automata import Terms, Tools
from edge_automata.runtime import Spec
from edge_decode.examples.candidates import CandidateList
from edge_decode.examples.ensemble import Ensemble
from edge_decode.examples.example import Example
from edge_decode.parsers.fields import FieldPath


@dataclass(frozen=True)
class Reranking:
    """What a tuned model needs to choose the answer. `review/rerank.py` does that."""

    candidates: CandidateList | None
    """None if there are no examples that can judge the input."""
    ensemble: Ensemble
    off_topic: "Guidance"
    """What to follow if the input turns out to be off-topic."""


@dataclass(frozen=True)
class Guidance:
    """All of it is optional. An empty one leaves the whole answer to the model."""

    refusal: str | None = None
    """Why the answer should be declined. The rest is for a request that may not be."""
    answer: str | None = None
    """The whole answer, if nothing is left for the model. The grammar has not checked it yet."""
    described: Spec | None = None
    """The grammar with only its likely tools, to describe in the prompt and to decode under."""
    narrowed: Spec | None = None
    """That again, with the `settled` values fixed."""
    settled: Mapping[FieldPath, str] = field(default_factory=dict)
    rivals: Mapping[FieldPath, Mapping[str, float]] = field(default_factory=dict)
    """The JSON texts that the model chooses among for a field, with the examples' probabilities."""
    examples: Sequence[Example] = ()
    """To show the model as earlier turns, the most similar last."""
    tool_priors: Mapping[str, float] = field(default_factory=dict)
    """What to add to the log-probability of each tool's name."""
    probability: float | None = None
    """With a taught grammar: how likely it is that what is settled is right."""
    min_probability: float = 0.0
    least_sure: str = ""
    tuned_as: str | None = None
    """The name under which the model knows the grammar. The prompt has it for a description."""
    reranking: Reranking | None = None


@dataclass(frozen=True)
class Question:
    """What guidance needs of a request."""

    spec: Spec
    messages: Sequence[Mapping[str, Any]]
    terms: Terms
    knows_tools: bool
    """Whether the model was trained to decide for itself when to call a tool."""
    check_interrupt: Callable[[], None]
    taught_as: str | None = None
    """The stored grammar that `spec` is, or is a variant of, if the request says so."""
    tuned_as: str | None = None
    """That name, once it is known that the model was tuned for the grammar."""

    @cached_property
    def user_texts(self) -> list[str]:
        return [each["content"] for each in self.messages if each["role"] == "user"]

    @property
    def is_first_turn(self) -> bool:
        return [each["role"] for each in self.messages if each["role"] != "system"] == ["user"]


def refuse_off_topic(spec: Spec, guidance: Guidance, reason: str) -> Guidance:
    """Where the answer may be text, it is text instead."""
    if isinstance(spec, Tools) and spec.tool_choice == "auto":
        return Guidance(described=Tools(spec.tools[:1], "none", format=spec.format))
    return replace(guidance, refusal=f"The input is off-topic: {reason}.")
