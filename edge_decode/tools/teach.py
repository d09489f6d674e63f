"""`edge-decode teach`: learns from labelled examples, and stores the result with their grammar."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf, nextafter
from pathlib import Path
from typing import Any, NamedTuple

from edge_automata import Grammar, Tools
from edge_automata.runtime import Spec, TermsError
from edge_decode.bundle.reader import Bundle, StrPath
from edge_decode.bundle.tuning import hash_prompt, read_tuning
from edge_decode.bundle.writer import update_bundle
from edge_decode.engine import Engine
from edge_decode.errors import ContextError, RequestError
from edge_decode.examples.encoder import Encoder, load_encoder
from edge_decode.examples.ensemble import Ensemble, fit_ensemble
from edge_decode.examples.example import Example
from edge_decode.examples.features import MAX_WORDS, count_words
from edge_decode.examples.fitting import Dataset, Fold
from edge_decode.examples.labels import OFF_TOPIC
from edge_decode.examples.predictor import Predictor
from edge_decode.examples.storage import dump_predictor, name_examples_file
from edge_decode.request import Request
from edge_decode.tools.evaluate import (
    EvalRecord,
    EvalReport,
    answer_example,
    build_report,
    is_exact,
)
from edge_decode.tools.labelled import check_examples
from edge_decode.tools.labelled.checker import find_strings

MIN_EXAMPLES = 8

_MAX_MODEL_ANSWERS = 120
"""The held-out check stops after the model has had to write this many answers, to stay quick."""
_GOLDEN_RATIO = 0.618033988749895
_FEW_EXAMPLES = 8
_WEAK_F1 = 0.8
_MAX_NAMED = 12


Case = tuple[Example, Predictor]
"""A held-out example, and a predictor that was fitted without it."""


@dataclass(frozen=True)
class TeachOptions:
    max_wrong: float | None
    lists: Mapping[str, Sequence[str]]
    progress: Callable[[str], None]


class HeldOutCheck(NamedTuple):
    report: EvalReport
    unfiltered: EvalReport
    """Without the threshold."""
    min_probability: float


@dataclass(frozen=True)
class TeachReport:
    examples: int
    held_out: EvalReport
    """On examples that the fit did not see, with the threshold of `max_wrong` if there is one."""
    min_probability: float
    advice: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"held_out": self.held_out.to_json()}

    def __str__(self) -> str:
        checked = len(self.held_out.records)
        head = f"Learned from {self.examples:,} examples. To expect, from {checked:,} held out:"
        return "\n\n".join((head, str(self.held_out), *self.advice))


def teach(
    bundle: StrPath,
    grammar: str,
    examples: Sequence[Example],
    max_wrong: float | None = None,
    *,
    lists: Mapping[str, Sequence[str]] | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> TeachReport:
    """Replaces what the bundle's grammar of that name has been taught, atomically.

    `max_wrong` is the share of all inputs that may get a wrong answer. The least sure answers are
    then declined. Without `lists`, the labels' own strings fill the grammar's lists.
    """
    with update_bundle(bundle) as staged:
        opened = Bundle.open(bundle)
        engine = Engine.from_bundle(opened, "auto", None)
        compiled = engine.compile(grammar)
        numbered = (replace(it, line=it.line or line) for line, it in enumerate(examples, 1))
        examples = check_examples(numbered, compiled, lists, "the examples")
        options = TeachOptions(max_wrong, lists or {}, progress)
        teacher = Teacher(grammar, compiled, examples, load_encoder(opened), options)
        return teacher.teach(engine, opened, staged)


class Teacher:
    """Fits predictors to one grammar's checked examples, and tries them on those held out."""

    def __init__(
        self,
        name: str,
        grammar: Grammar,
        examples: Sequence[Example],
        encoder: Encoder | None,
        options: TeachOptions,
    ) -> None:
        _check_count(examples, options.max_wrong)
        self.name, self.grammar, self.examples = name, grammar, examples
        self.dataset = Dataset(grammar.spec, examples, encoder, options.progress)
        self._max_wrong, self._progress = options.max_wrong, options.progress
        strings = list(dict.fromkeys(find_strings([example.value for example in examples])))
        lists = {**dict.fromkeys(grammar.lists, strings), **options.lists}
        self._request = Request("", name, lists=lists)

    def teach(self, engine: Engine, bundle: Bundle, staged: Path) -> TeachReport:
        """Writes the predictor into `staged`, calibrated for the bundle's model."""
        tuning = read_tuning(bundle)
        tuned = tuning and tuning.find(self.name, self.grammar)
        cases = self.list_cases(tuned.trained_on if tuned else ())
        if tuned and not cases:
            raise RequestError(
                "the model was tuned on all these examples, so none can measure it. Add new ones"
            )
        ensemble = self._fit_ensemble(engine, cases) if tuned else Ensemble()
        checked = self.check(engine, [(it, replace(p, ensemble=ensemble)) for it, p in cases])
        self._progress("Learning from all examples")
        predictor = replace(
            self.dataset.fit(range(len(self.examples))),
            span_bias=cases[0][1].span_bias,
            min_probability=checked.min_probability,
            ensemble=ensemble,
        )
        file = Path(staged, name_examples_file(self.name))
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(dump_predictor(predictor, bundle, self.grammar))
        advice = list(_advise(self.grammar.spec, predictor, checked.unfiltered))
        return TeachReport(len(self.examples), checked.report, checked.min_probability, advice)

    def list_cases(self, trained_on: Collection[int]) -> list[Case]:
        """Returns each example that the model has not seen, with a predictor that has not either.

        Their order is unrelated to the file's, so that any first part is a fair sample.
        """
        seen = set(trained_on)
        cases = [(index, predictor) for predictor, held_out in self._folds for index in held_out]
        cases.sort(key=lambda case: case[0] * _GOLDEN_RATIO % 1)
        found = ((self.examples[index], predictor) for index, predictor in cases)
        return [case for case in found if hash_prompt(case[0].prompt) not in seen]

    def check(self, engine: Engine, cases: Sequence[Case]) -> HeldOutCheck:
        """Answers the cases, and finds the threshold that keeps wrong answers within the share."""
        checked, left = [], self._max_model_answers
        for number, (example, predictor) in enumerate(cases, 1):
            self._progress(f"Answering held-out example {number:,} of {len(cases):,}")
            record, result = answer_example(engine, self._request, example, predictor)
            probability = (result.probability or 0.0) if result and not result.refusal else inf
            checked.append((record, probability))
            left -= not result or result.stats.forward_passes > 0
            if not left:
                break
        threshold = 0.0 if self._max_wrong is None else _find_threshold(checked, self._max_wrong)
        kept = (
            replace(it, value=None, declined=True) if p < threshold else it for it, p in checked
        )
        return HeldOutCheck(build_report(kept), build_report(it for it, _ in checked), threshold)

    @property
    def _max_model_answers(self) -> int:
        return max(_MAX_MODEL_ANSWERS, ceil(4 / (self._max_wrong or 1)))

    @cached_property
    def _folds(self) -> list[Fold]:
        folds: list[Fold] = []
        for number, held_out in enumerate(self.dataset.list_folds(), 1):
            self._progress(f"Learning without part {number}")
            rest = sorted(set(range(len(self.examples))) - set(held_out))
            folds.append((self.dataset.fit(rest), held_out))
        bias = self.dataset.choose_span_bias(folds)
        return [(replace(predictor, span_bias=bias), held_out) for predictor, held_out in folds]

    def _fit_ensemble(self, engine: Engine, cases: Sequence[Case]) -> Ensemble:
        """Weighs the tuned model against the examples, by how each rated the right answers."""
        rated, some = [], cases[: self._max_model_answers]
        for number, (example, predictor) in enumerate(some, 1):
            self._progress(f"Weighing the model on held-out example {number:,} of {len(some):,}")
            with suppress(ContextError, TermsError):  # `check` reports these
                request = replace(self._request, prompt=example.prompt)
                if scored := engine.score_candidates(request, predictor):
                    values = (it.candidate.value if it.is_answer else None for it in scored)
                    right = (i for i, value in enumerate(values) if is_exact(value, example.value))
                    rated.append(([it.logprobs for it in scored], next(right, None)))
        return fit_ensemble(rated)


def _check_count(examples: Sequence[Example], max_wrong: float | None) -> None:
    count = sum(example.value is not None for example in examples)
    if count < MIN_EXAMPLES:
        raise RequestError(f"{count} examples have an answer. Give at least {MIN_EXAMPLES}")
    for example in examples:
        if count_words(example.prompt) > MAX_WORDS:
            raise RequestError(
                f"the prompt of line {example.line} has over {MAX_WORDS:,} words and punctuation "
                "marks. Shorten it, or leave it out"
            )
    if max_wrong is not None and not 0 < max_wrong < 1:
        raise RequestError(f"max_wrong is {max_wrong}. Give a share between 0 and 1, such as 0.05")
    if max_wrong is not None and len(examples) < ceil(2 / max_wrong):
        raise RequestError(
            f"{len(examples)} examples are too few to tell whether {100 * max_wrong:g}% of answers "
            f"are wrong. Give at least {ceil(2 / max_wrong):,}, or allow a larger share"
        )


def _find_threshold(checked: Sequence[tuple[EvalRecord, float]], max_wrong: float) -> float:
    """Returns the lowest probability that keeps the wrong answers within the share.

    It counts one wrong answer more than it saw, which makes the bound hold on average for new
    inputs of the same kind (conformal risk control).
    """
    answered = (it for it in checked if not (it[0].declined or it[0].error))
    wrong = sorted(
        (p for it, p in answered if not is_exact(it.value, it.example.value)), reverse=True
    )
    allowed = int(max_wrong * (len(checked) + 1)) - 1
    if allowed < 0:
        raise RequestError(
            f"{len(checked)} held-out examples are too few to tell whether {100 * max_wrong:g}% of "
            "answers are wrong. Allow a larger share"
        )
    # Above 0 in any case, which also has inputs declined that the examples cannot judge.
    return nextafter(wrong[allowed] if allowed < len(wrong) else 0.0, inf)


def _advise(spec: Spec, predictor: Predictor, report: EvalReport) -> Iterator[str]:
    counts = Counter(predictor.intents)
    tools = [tool["name"] for tool in spec.tools] if isinstance(spec, Tools) else []
    if few := [f"{name} ({counts[name]})" for name in tools if counts[name] < _FEW_EXAMPLES]:
        yield f"These tools have few examples: {_list(few)}."
    weak = sorted(report.fields.items(), key=lambda item: item[1].f1)
    if named := [f"{name} (F1 {it.f1:.2f})" for name, it in weak if it.f1 < _WEAK_F1]:
        yield f"These fields need more examples: {_list(named)}."
    plans = ((intent, plan) for intent, own in predictor.plans.items() for plan in own)
    if unseen := [f"{intent}.{it.name}".lstrip(".") for intent, it in plans if not it.count]:
        yield f"No example has a value for these fields, so no answer will: {_list(unseen)}."
    if tools and not counts[OFF_TOPIC]:
        yield "No example is off-topic. Add some with no calls, to have more such input declined."


def _list(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return (
        ", ".join(json.dumps(name, ensure_ascii=False)[1:-1] for name in names[:_MAX_NAMED]) + more
    )
