"""Fits a `Predictor` to labelled examples."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from edge_automata import Tools
from edge_automata.runtime import Spec
from edge_decode.bundle.tuning import hash_prompt
from edge_decode.examples.classifier import Classifier, build_inputs
from edge_decode.examples.encoder import Encoder
from edge_decode.examples.example import Example
from edge_decode.examples.features import Sentence
from edge_decode.examples.labels import (
    OFF_TOPIC,
    PRESENT,
    SEVERAL_CALLS,
    FieldPlan,
    dump,
    get_class,
    get_fields,
    get_intent,
    list_items,
    plan_fields,
)
from edge_decode.examples.predictor import Predictor, number_copied_fields, score_mentions
from edge_decode.examples.spans import decode_spans
from edge_decode.examples.tagger import SpanFeaturizer, TaggedSpan, Tagger
from edge_decode.examples.tool_search import summarize_tool
from edge_decode.parsers.mentions import split_name

_FOLDS = 4
_MANY_EXAMPLES = 2_000
"""With more, a single held-out part of a quarter of this size is enough."""
_DUPLICATE_OVERLAP = 0.6
_SPAN_BIASES = (1.0, 0.0, 2.0, 3.0, 4.0)
"""The first of the best is taken."""

Fold = tuple[Predictor, list[int]]
"""A predictor, and the indices of the examples that it has not seen."""


class Dataset:
    """The examples of one grammar, with what every fit to a part of them shares."""

    def __init__(
        self,
        spec: Spec,
        examples: Sequence[Example],
        encoder: Encoder | None,
        progress: Callable[[str], None] = lambda stage: None,
    ) -> None:
        self._spec, self._examples, self._encoder = spec, examples, encoder
        self._is_large = len(examples) > _MANY_EXAMPLES
        self._sentences = []
        for count, example in enumerate(examples, 1):
            progress(f"Reading example {count:,} of {len(examples):,}")
            self._sentences.append(Sentence(example.prompt, encoder))
        self._inputs = np.array([build_inputs(each) for each in self._sentences])
        self._intents = [get_intent(spec, example.value) for example in examples]
        self._members: dict[str, list[int]] = defaultdict(list)
        for index, intent in enumerate(self._intents):
            if intent not in (OFF_TOPIC, SEVERAL_CALLS):
                self._members[intent].append(index)
        self.plans = {
            intent: plan_fields(
                spec, intent, list(map(self._get_fields, own)), [self._sentences[i] for i in own]
            )
            for intent, own in self._members.items()
        }
        self._labels = number_copied_fields(self.plans)
        self._spans = {
            index: spans
            for own in self._members.values()
            for index in own
            if (spans := self._align(index)) is not None
        }
        values = ((self._sentences[i], a, b) for i, it in self._spans.items() for a, b, _ in it)
        self._featurizer = SpanFeaturizer.fit(self._sentences, values)
        self._features = list(map(self._featurizer.featurize, self._sentences))
        # A tool's description is one more example of it, so a tool without any can be picked too.
        tools = spec.tools if isinstance(spec, Tools) else ()
        self._summaries = {tool["name"]: summarize_tool(tool) for tool in tools}
        self._described = {
            name: build_inputs(Sentence(text, encoder)) for name, text in self._summaries.items()
        }

    def fit(self, indices: Sequence[int]) -> Predictor:
        """Fits a predictor to the examples at these indices."""
        chosen = set(indices)
        members = {name: [i for i in own if i in chosen] for name, own in self._members.items()}
        intents = [*(self._intents[i] for i in indices), *self._described]
        inputs = np.vstack([self._inputs[list(indices)], *self._described.values()])
        classes = sorted({*self._intents, *self._described})
        groups = (
            (
                [self._labels[plan.name] for plan in self.plans[intent] if plan.is_copied],
                {index: self._spans[index] for index in own if index in self._spans},
            )
            for intent, own in members.items()
        )
        return Predictor(
            [self._examples[i] for i in indices],
            intents[: len(indices)],
            np.array([self._sentences[i].embedding for i in indices]),
            self.plans,
            self._start_classifier(classes, self._summaries).fit(inputs, intents, 0.0),
            dict(self._fit_fields(members)),
            self._featurizer,
            Tagger.fit(groups, self._features),
        )

    def list_folds(self) -> list[list[int]]:
        """Returns the parts to hold out, in turn. Of many examples, one part is enough."""
        if self._is_large:
            count = len(self._examples) * _FOLDS // _MANY_EXAMPLES
            return [self._take_from_each_class(1 / count)]
        folds: list[list[int]] = [[] for _ in range(_FOLDS)]
        for group in sorted(self._groups, key=len, reverse=True):
            min(folds, key=len).extend(group)
        return [sorted(fold) for fold in folds if fold]

    def hold_out(self, share: float) -> list[int]:
        """Returns about that share of the examples, all of them in some fold."""
        return self.list_folds()[0] if self._is_large else self._take_from_each_class(share)

    @cached_property
    def _groups(self) -> list[list[int]]:
        """Near duplicates are held out together, or they would flatter."""
        leaders: dict[frozenset[str], list[int]] = {}
        for index, sentence in enumerate(self._sentences):
            words = frozenset(filter(str.isalpha, sentence.words))
            near = (it for it in leaders if len(it & words) > _DUPLICATE_OVERLAP * len(it | words))
            leader = words if self._is_large else next(near, words)  # all pairs would be slow
            leaders.setdefault(leader, []).append(index)
        groups = list(leaders.values())
        if max(map(len, groups)) > len(self._examples) / 2:  # the inputs really are that alike
            return [[index] for index in range(len(self._examples))]
        return groups

    def _take_from_each_class(self, share: float) -> list[int]:
        """A stratified sample, by tool or by label. The order of the file does not matter."""
        labels = [dump(example.value) for example in self._examples]
        classes = labels if len(set(labels)) < share * len(labels) else self._intents
        sizes, parts = Counter(classes), []
        for group in self._groups:
            is_small = len(group) <= max(share * sizes[classes[group[0]]], 1)
            parts += [group] if is_small else [[index] for index in group]
        parts.sort(key=lambda it: (classes[it[0]], hash_prompt(self._examples[it[0]].prompt)))
        taken: list[int] = []
        for part, seen in zip(parts, accumulate(map(len, parts)), strict=True):
            if len(taken) + len(part) <= share * seen + 0.5 and sizes[classes[part[0]]] > 1:
                taken += part
        return sorted(taken)

    def choose_span_bias(self, folds: Sequence[Fold]) -> float:
        """Returns the bias with which the tagger gets most held-out examples right."""
        right = dict.fromkeys(_SPAN_BIASES, 0)
        for predictor, held_out in folds:
            for index in filter(self._spans.__contains__, held_out):
                sentence, intent = self._sentences[index], self._intents[index]
                plans = [plan for plan in self.plans[intent] if plan.is_copied]
                wanted = tuple(tuple(self._list_copied(index, plan)) for plan in plans)
                scored = predictor.score_spans(sentence, intent, self._features[index])
                for bias in right:
                    found = next(iter(decode_spans(sentence, plans, *scored, bias)))
                    right[bias] += str(found).lower() == str(wanted).lower()
        return max(right, key=right.__getitem__)

    def _fit_fields(self, members: dict[str, list[int]]) -> Iterator[tuple[str, Classifier]]:
        by_name: dict[str, list[tuple[str, FieldPlan]]] = defaultdict(list)
        for intent, plans in self.plans.items():
            for plan in plans:
                by_name[plan.name] += [(intent, plan)] * (len(plan.classes) > 1)
        for name, shared in by_name.items():
            classes = sorted({each for _, plan in shared for each in plan.classes})
            rows = [(index, plan) for intent, plan in shared for index in members[intent]]
            labels = [self._get_label(index, plan) for index, plan in rows]
            offsets = [score_mentions(classes, plan, self._sentences[i]) for i, plan in rows]
            inputs = self._inputs[[index for index, _ in rows]]
            words = {it: " ".join(split_name(it)) for it in classes if it.startswith('"')}
            if shared:
                start = self._start_classifier(classes, words)
                yield name, start.fit(inputs, labels, np.array(offsets)) if rows else start

    def _start_classifier(self, classes: list[str], texts: dict[str, str]) -> Classifier:
        encoder = self._encoder
        meanings = {name: encoder.embed(text) for name, text in texts.items()} if encoder else {}
        return Classifier.from_meanings(classes, meanings, self._inputs.shape[1])

    def _get_label(self, index: int, plan: FieldPlan) -> str:
        text = get_class(self._get_fields(index), plan.path)
        if text in plan.classes:
            return text
        return plan.missing if plan.missing and not list_items(plan, text) else PRESENT

    def _get_fields(self, index: int) -> Any:
        return get_fields(self._spec, self._examples[index].value)

    def _list_copied(self, index: int, plan: FieldPlan) -> list[Any]:
        """Returns a field's values, less any that are left for the model to write."""
        items = list_items(plan, get_class(self._get_fields(index), plan.path))
        return [
            it
            for it in items
            if not plan.classes or self._sentences[index].find_spans(it, plan.unit)
        ]

    def _align(self, index: int) -> list[TaggedSpan] | None:
        """Returns where each copied value is, or None if one cannot be placed."""
        plans = (plan for plan in self.plans[self._intents[index]] if plan.is_copied)
        items = [(item, plan) for plan in plans for item in self._list_copied(index, plan)]
        placed: list[TaggedSpan] = []
        for item, plan in sorted(items, key=lambda it: -len(str(it[0]))):
            for first, last in self._sentences[index].find_spans(item, plan.unit):
                if all(last < start or end < first for start, end, _ in placed):
                    placed.append((first, last, self._labels[plan.name]))
                    break
            else:
                return None
        return placed
