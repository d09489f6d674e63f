"""What labelled examples say about a new input: its tool, and as many of its values as they can."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from heapq import nlargest
from itertools import islice
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np

from edge_automata import Tools
from edge_automata.runtime import Spec
from edge_decode.examples.classifier import Classifier, build_inputs
from edge_decode.examples.encoder import Floats
from edge_decode.examples.ensemble import Ensemble
from edge_decode.examples.example import Example
from edge_decode.examples.features import Sentence, count_ngrams
from edge_decode.examples.kernels import Indices
from edge_decode.examples.labels import ABSENT, OFF_TOPIC, PRESENT, FieldPlan
from edge_decode.examples.spans import Copied, decode_spans
from edge_decode.examples.tagger import SpanFeatures, SpanFeaturizer, Tagger
from edge_decode.parsers.fields import FieldPath
from edge_decode.parsers.mentions import split_name

_MENTION_LOGIT = 2.5
"""An option gains this if the input names it. So one that no example has can be picked too."""
OFF_TOPIC_PROBABILITY = 0.3
"""Less than a half, since a wrong action is worse than none."""

_RIVAL = 0.3
"""The model settles between the best option and those that are at least this share as likely."""
_NEAREST_POOL = 48
_STEM_LETTERS = 5
_MAX_PREDICTIONS = 16
_MAX_INTENTS = 3
_MAX_CLASSES = 4
_UNLIKELY_INTENT = 0.002

_count_ngrams = lru_cache(512)(count_ngrams)


@dataclass(frozen=True)
class Prediction:
    intent: str
    """The likeliest tool, even for input that is off-topic."""
    is_off_topic: bool
    intent_probability: float
    probability: float
    """That the intent and all of `values` are right, as the classifiers and the tagger see it."""
    values: Mapping[FieldPath, str] = field(default_factory=dict)
    """The JSON text, or ABSENT, of each field that is settled."""
    open: Sequence[FieldPath] = ()
    """The fields that have a value, which the model must write."""
    lacking: FieldPath | None = None
    """A field that needs a value from the input, which has none."""
    least_sure: FieldPath | None = None
    """The field that lowers `probability` most. None if that is the intent."""
    rivals: Mapping[FieldPath, Mapping[str, float]] = field(default_factory=dict)
    """For each open field that is one of a few options: their JSON texts and probabilities."""

    def build_value(self, spec: Spec) -> Any:
        """Returns the settled values in the form of `Example.value`."""
        fields = self._build_fields()
        is_call = isinstance(spec, Tools)
        return {"calls": [{"name": self.intent, "arguments": fields}]} if is_call else fields

    def _build_fields(self) -> Any:
        if () in self.values:
            return json.loads(self.values[()])
        fields: dict[str, Any] = {}
        for (*parents, key), text in self.values.items():
            inner = fields
            for parent in parents:
                inner = inner.setdefault(parent, {})
            inner |= {} if text == ABSENT else {key: json.loads(text)}
        return fields


@dataclass(frozen=True)
class Predictor:
    """`fitting.py` makes one, and `storage.py` stores it. Threads may share one."""

    examples: Sequence[Example]
    intents: Sequence[str]
    """That of each example."""
    embeddings: Floats
    """[examples, width]."""
    plans: Mapping[str, Sequence[FieldPlan]]
    """By intent. A tool without examples has none, and the model writes all its arguments."""
    intent_classifier: Classifier
    field_classifiers: Mapping[str, Classifier]
    """By the name of the field. Tools that have the same field share one."""
    featurizer: SpanFeaturizer
    tagger: Tagger
    span_bias: float = 1.0
    """Added to every span's score. Without it, the tagger misses too many new values."""
    min_probability: float = 0.0
    """An answer that is less likely than this is declined."""
    ensemble: Ensemble = field(default_factory=Ensemble)
    """How much it counts beside a model that was tuned for its grammar."""

    @cached_property
    def _labels(self) -> dict[str, int]:
        return number_copied_fields(self.plans)

    def predict(self, sentence: Sentence, allowed: Sequence[str] | None = None) -> Prediction:
        """`allowed` are the tools to choose from. None is all."""
        inputs = build_inputs(sentence)
        intents = self.intent_classifier.predict(inputs)
        is_off_topic = intents.pop(OFF_TOPIC, 0.0) >= OFF_TOPIC_PROBABILITY
        intent = next(it for it in intents if allowed is None or it in allowed)
        probability = 1.0 if allowed and len(allowed) == 1 else intents[intent]
        if intent not in self.plans:
            return Prediction(intent, is_off_topic, probability, probability, open=[()])
        plans = self.plans[intent]
        tagged = [plan for plan in plans if plan.is_copied]
        readings = self._read_spans(sentence, intent)
        (copied, likelihood), *others = readings.items()
        found = dict(zip(tagged, copied, strict=True))
        rival = zip(tagged, others[0][0], strict=True) if others else ()
        factors = [
            (probability, None),
            (likelihood, next((p.path for p, it in rival if it != found[p]), None)),
        ]
        values, unwritten, lacking, rivals = {}, [], None, {}
        for plan in plans:
            text = plan.missing
            if items := found.get(plan):
                text = _dump_items(plan, items)
            elif plan.classes:
                ranked = self._classify(plan, sentence, inputs)
                text, likelihood = next(iter(ranked.items()))
                if _is_lacking(plan, text, sentence):
                    lacking = plan.path
                likely = {
                    it: p
                    for it, p in ranked.items()
                    if p > _RIVAL * likelihood and it != plan.missing
                }
                if len(likely) > 1 and text in likely:
                    rivals[plan.path], text, likelihood = likely, PRESENT, sum(likely.values())
                factors.append((likelihood, plan.path))
            if text is None:
                lacking = plan.path
            elif text == PRESENT:
                unwritten.append(plan.path)
            else:
                values[plan.path] = text
        overall, least_sure = prod(it for it, _ in factors), min(factors, key=itemgetter(0))[1]
        return Prediction(
            intent,
            is_off_topic,
            probability,
            overall,
            values,
            unwritten,
            lacking,
            least_sure,
            rivals,
        )

    def classify_intent(self, sentence: Sentence) -> dict[str, float]:
        """Returns the probability of each intent, the likeliest first."""
        return self.intent_classifier.predict(build_inputs(sentence))

    def list_predictions(
        self, sentence: Sentence, intents: Mapping[str, float]
    ) -> list[Prediction]:
        """Returns the likeliest predictions for the likeliest of `intents`, the best first."""
        predictions = [
            prediction
            for rank, (intent, probability) in enumerate(islice(intents.items(), _MAX_INTENTS))
            if rank == 0 or probability > _UNLIKELY_INTENT
            for prediction in self._list_for_intent(sentence, intent, probability)
        ]
        return sorted(predictions, key=lambda prediction: -prediction.probability)

    def score_spans(
        self, sentence: Sentence, intent: str, features: SpanFeatures | None = None
    ) -> tuple[Indices, Floats]:
        """Returns the candidate spans, and their scores for each of an intent's copied fields."""
        labels = [self._labels[plan.name] for plan in self.plans[intent] if plan.is_copied]
        if not (labels and sentence.words):
            return np.zeros((0, 2), np.int64), np.zeros((0, len(labels)), np.float32)
        features = features or self.featurizer.featurize(sentence)
        return features.spans, self.tagger.score(features, labels)

    def find_nearest(self, sentence: Sentence, intent: str, count: int) -> list[Example]:
        """Returns examples of an intent, the most similar last."""
        pool = np.flatnonzero(np.array(self.intents) == intent)
        meanings = self.embeddings[pool] @ sentence.embedding
        # Without an encoder all are tied, and the n-grams alone must decide.
        best = np.argsort(-meanings, kind="stable")[: _NEAREST_POOL if meanings.any() else 500]
        ngrams = count_ngrams(sentence.text)
        scores = {
            int(pool[i]): meanings[i] + ngrams @ _count_ngrams(self.examples[pool[i]].prompt)
            for i in best
        }
        return [self.examples[i] for i in sorted(scores, key=scores.__getitem__)[-count:]]

    def _read_spans(self, sentence: Sentence, intent: str) -> dict[Copied, float]:
        tagged = [plan for plan in self.plans[intent] if plan.is_copied]
        return decode_spans(sentence, tagged, *self.score_spans(sentence, intent), self.span_bias)

    def _list_for_intent(self, sentence: Sentence, intent: str, chance: float) -> list[Prediction]:
        """A beam search over the tagger's readings, and the classes of the other fields."""
        if intent not in self.plans:
            return [Prediction(intent, False, chance, chance, open=[()])]
        plans, inputs = self.plans[intent], build_inputs(sentence)
        classes = {it: self._classify(it, sentence, inputs) for it in plans if it.classes}
        found = []
        for copied, likelihood in islice(
            self._read_spans(sentence, intent).items(), _MAX_PREDICTIONS
        ):
            spans = iter(copied)
            beam: list[tuple[float, tuple[str | None, ...]]] = [(chance * likelihood, ())]
            for plan in plans:
                items = next(spans) if plan.is_copied else ()
                texts: Mapping[Any, float] = classes.get(plan) or {plan.missing: 1.0}
                texts = {_dump_items(plan, items): 1.0} if items else texts
                best = list(islice(texts.items(), _MAX_CLASSES))
                grown = ((p * q, (*before, text)) for p, before in beam for text, q in best)
                beam = nlargest(_MAX_PREDICTIONS, grown, key=itemgetter(0))
            found += beam
        predictions = []
        for probability, chosen in nlargest(_MAX_PREDICTIONS, found, key=itemgetter(0)):
            pairs = list(zip(plans, chosen, strict=True))
            lacking = (plan.path for plan, text in pairs if _is_lacking(plan, text, sentence))
            values = {plan.path: text for plan, text in pairs if text and text != PRESENT}
            unwritten = [plan.path for plan, text in pairs if text == PRESENT]
            predictions.append(
                Prediction(
                    intent, False, chance, probability, values, unwritten, next(lacking, None)
                )
            )
        return predictions

    def _classify(self, plan: FieldPlan, sentence: Sentence, inputs: Floats) -> dict[str, float]:
        if len(plan.classes) == 1:
            return {plan.classes[0]: 1.0}
        classifier = self.field_classifiers[plan.name]
        offsets = score_mentions(classifier.classes, plan, sentence)
        return classifier.predict(inputs, offsets)


def _dump_items(plan: FieldPlan, items: Sequence[Any]) -> str:
    return json.dumps(items if plan.is_list else items[0], ensure_ascii=False)


def _is_lacking(plan: FieldPlan, text: str | None, sentence: Sentence) -> bool:
    """Whether the input has no value that is needed, or something else in an option's place."""
    return text is None or (plan.is_named and text != plan.missing and not is_named(text, sentence))


def is_named(option: str, sentence: Sentence) -> bool:
    """Whether the input has a word of an option, perhaps with another ending."""
    return any(word[:_STEM_LETTERS] in sentence.text.casefold() for word in split_name(option))


def number_copied_fields(plans: Mapping[str, Sequence[FieldPlan]]) -> dict[str, int]:
    """Returns the tagger's label for each field name."""
    names = sorted({plan.name for each in plans.values() for plan in each if plan.is_copied})
    return {name: label for label, name in enumerate(names, 1)}


def score_mentions(classes: Sequence[str], plan: FieldPlan, sentence: Sentence) -> Floats:
    """Returns what to add to each logit. Classes that only another tool has are ruled out."""
    own = set(plan.classes)
    offsets = np.zeros(len(classes), np.float32)
    for index, text in enumerate(classes):
        if text not in own:
            offsets[index] = -np.inf
        elif text not in (ABSENT, PRESENT, "null") and sentence.mentions.has_name(text):
            offsets[index] = _MENTION_LOGIT
    return offsets
