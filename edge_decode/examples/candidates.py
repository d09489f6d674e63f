"""The answers that the examples find likely for one input, for a tuned model to choose among."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf, log
from typing import Any, NamedTuple

from edge_automata.runtime import Spec
from edge_decode.examples.features import Sentence
from edge_decode.examples.labels import (
    ABSENT,
    EMPTY,
    OFF_TOPIC,
    SEVERAL_CALLS,
    FieldPlan,
    dump,
    get_class,
    get_field_type,
    get_fields,
    get_intent,
    list_items,
)
from edge_decode.examples.predictor import Prediction, Predictor, is_named
from edge_decode.parsers.fields import FieldPath
from edge_decode.parsers.mentions import match_entry

_UNLISTED_VALUE = 1e-3
"""An answer is this much less likely for each field that differs from the nearest prediction."""
_LIKELY_REFUSAL = 0.2
"""A prediction that would be declined counts only if it has this share of the best one's chance."""
_TINY = 1e-12

Lists = Mapping[str, Any]


class Candidate(NamedTuple):
    value: Any
    """As `Example.value`: None says that the input is off-topic."""
    logprob: float
    """Under the examples."""
    refusal: str | None = None
    """Why the answer is declined if this one wins. A field is then missing, or not listed."""
    may_refuse: bool = True
    """If false, it is too unlikely to have the answer declined because the grammar forbids it."""


def match_lists(spec: Spec, prediction: Prediction, lists: Lists) -> tuple[Prediction, str | None]:
    """Replaces each name with its entry of a list. Also returns any reason to decline."""
    if prediction.lacking is not None:
        name = name_path(prediction.lacking)
        return prediction, f"The input has no value for {name} that the grammar allows."
    values = dict(prediction.values)
    for path, text in prediction.values.items():
        listed = get_field_type(spec, prediction.intent, path).get_keyword("x-edge-list")
        if listed and text.startswith('"'):
            if (entry := match_entry(json.loads(text), tuple(lists[listed]))) is None:
                reason = f"The input gives {text} for {name_path(path)}, which is not one of the "
                return prediction, f"{reason}{listed}."
            values[path] = dump(entry)
    return replace(prediction, values=values), None


def name_path(path: FieldPath | None, otherwise: str = "answer") -> str:
    return "/".join(path) if path else f"the {otherwise}"


class CandidateList:
    """Lists and scores answers to one input. `allowed` are the intents to choose from, or None."""

    def __init__(
        self,
        spec: Spec,
        predictor: Predictor,
        sentence: Sentence,
        allowed: Sequence[str] | None,
        lists: Lists,
    ) -> None:
        self._spec, self._predictor, self._sentence, self._lists = spec, predictor, sentence, lists
        intents = predictor.classify_intent(sentence)
        self._intents = {
            name: probability
            for name, probability in intents.items()
            if allowed is None or name in allowed or name == OFF_TOPIC
        }

    @cached_property
    def predictions(self) -> list[Prediction]:
        """The likeliest first."""
        on_topic = {name: it for name, it in self._intents.items() if name != OFF_TOPIC}
        return self._predictor.list_predictions(self._sentence, on_topic)

    def list_candidates(self, written: Any = None) -> list[Candidate]:
        """Returns whole answers, the likeliest first.

        Fields that only the model can write are taken from `written`, its own answer. Without them
        a prediction is left out.
        """
        found = list(self._complete_predictions(written))
        if OFF_TOPIC in self._intents:
            found.append(Candidate(None, log(self._intents[OFF_TOPIC] + _TINY)))
        return sorted(found, key=lambda candidate: -candidate.logprob)

    def score(self, value: Any) -> float:
        """Returns the log-probability of any answer, or -inf if it has an invented value."""
        intent = get_intent(self._spec, value)
        chance = self._intents.get(intent, 0.0)
        plans = self._predictor.plans.get(intent)
        if plans is None or intent == SEVERAL_CALLS:
            return log(chance + _TINY)
        fields = get_fields(self._spec, value)
        texts = {plan.path: get_class(fields, plan.path) for plan in plans}
        if any(self._is_invented(intent, plan, texts[plan.path]) for plan in plans):
            return -inf
        near = (
            each.probability * _UNLISTED_VALUE ** _count_differences(each, texts)
            for each in self.predictions
            if each.intent == intent
        )
        return log(max(near, default=chance * _UNLISTED_VALUE) + _TINY)

    def _complete_predictions(self, written: Any) -> Iterator[Candidate]:
        intent = get_intent(self._spec, written)
        for prediction in self.predictions:
            if prediction.open and prediction.lacking is None:
                if prediction.intent != intent or intent not in self._predictor.plans:
                    continue
                fields = get_fields(self._spec, written)
                own = {path: get_class(fields, path) for path in prediction.open}
                if not EMPTY.isdisjoint(own.values()):
                    continue
                prediction = replace(prediction, values={**prediction.values, **own})
            matched, refusal = match_lists(self._spec, prediction, self._lists)
            is_likely = prediction.probability >= _LIKELY_REFUSAL * self.predictions[0].probability
            if is_likely or not refusal:
                logprob = log(prediction.probability + _TINY)
                yield Candidate(matched.build_value(self._spec), logprob, refusal, is_likely)

    def _is_invented(self, intent: str, plan: FieldPlan, text: str) -> bool:
        """Whether the examples always take this field from the input, which lacks this value."""
        if text in EMPTY or get_field_type(self._spec, intent, plan.path).get_keyword(
            "x-edge-list"
        ):
            return False
        if plan.is_named:
            return not is_named(text, self._sentence)
        if not plan.is_copied or plan.classes or plan.is_list != text.startswith("["):
            return False
        return not all(self._sentence.find_spans(it, plan.unit) for it in list_items(plan, text))


def _count_differences(prediction: Prediction, texts: Mapping[FieldPath, str]) -> int:
    def fold(text: str) -> str:
        return ABSENT if text in EMPTY else text.casefold()

    settled = sum(fold(text) != fold(texts[path]) for path, text in prediction.values.items())
    unwritten = sum(texts[path] in EMPTY for path in prediction.open)
    return settled + unwritten + (prediction.lacking is not None)
