"""`edge-decode teach`: learns from labelled examples, and stores the result with their grammar."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, inf, nextafter
from pathlib import Path
from typing import Any

from edge_automata import Tools
from edge_automata.runtime import Spec, TermsError
from edge_decode.bundle.reader import Bundle, StrPath
from edge_decode.bundle.writer import update_bundle
from edge_decode.engine import Engine
from edge_decode.errors import AnswerError, ContextError, RequestError
from edge_decode.examples.encoder import load_encoder
from edge_decode.examples.example import Example
from edge_decode.examples.features import MAX_WORDS, count_words
from edge_decode.examples.fitting import Dataset, Fold
from edge_decode.examples.labels import OFF_TOPIC
from edge_decode.examples.predictor import Predictor
from edge_decode.examples.storage import dump_predictor, name_examples_file
from edge_decode.request import Request
from edge_decode.tools.evaluate import EvalRecord, EvalReport, build_report, is_exact, record_result
from edge_decode.tools.labelled import check_examples
from edge_decode.tools.labelled.checker import find_strings

MIN_EXAMPLES = 8

_MAX_MODEL_ANSWERS = 120
"""The held-out check stops after the model has had to write this many answers, to stay quick."""
_GOLDEN_RATIO = 0.618033988749895
_FEW_EXAMPLES = 8
_WEAK_F1 = 0.8
_MAX_NAMED = 12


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
        _check_count(examples, max_wrong)
        dataset = Dataset(compiled.spec, examples, load_encoder(opened), progress)
        folds: list[Fold] = []
        for number, held_out in enumerate(dataset.list_folds(), 1):
            progress(f"Learning without part {number}")
            folds.append((dataset.fit(sorted(set(range(len(examples))) - set(held_out))), held_out))
        bias = dataset.choose_span_bias(folds)
        folds = [(replace(predictor, span_bias=bias), held_out) for predictor, held_out in folds]
        strings = list(dict.fromkeys(find_strings([example.value for example in examples])))
        request = Request(
            "", grammar, lists={**dict.fromkeys(compiled.lists, strings), **(lists or {})}
        )
        checked = list(_answer_held_out(engine, request, examples, folds, max_wrong, progress))
        threshold = 0.0 if max_wrong is None else _find_threshold(checked, max_wrong)
        progress("Learning from all examples")
        predictor = dataset.fit(range(len(examples)))
        predictor = replace(predictor, span_bias=bias, min_probability=threshold)
        file = Path(staged, name_examples_file(grammar))
        file.parent.mkdir()
        file.write_bytes(dump_predictor(predictor, opened, compiled))
    report = build_report(
        replace(it, value=None, declined=True) if probability < threshold else it
        for it, probability in checked
    )
    unfiltered = build_report(record for record, _ in checked)
    advice = list(_advise(compiled.spec, predictor, unfiltered))
    return TeachReport(len(examples), report, threshold, advice)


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


def _answer_held_out(
    engine: Engine,
    request: Request,
    examples: Sequence[Example],
    folds: Sequence[Fold],
    max_wrong: float | None,
    progress: Callable[[str], None],
) -> Iterator[tuple[EvalRecord, float]]:
    """Yields the engine's answer to each example, by a fit without it, and its probability."""
    # In an order that is unrelated to the file's, so that any first part is a fair sample.
    cases = [(index, predictor) for predictor, held_out in folds for index in held_out]
    cases.sort(key=lambda case: case[0] * _GOLDEN_RATIO % 1)
    left = max(_MAX_MODEL_ANSWERS, ceil(4 / (max_wrong or 1)))
    for number, (index, predictor) in enumerate(cases, 1):
        progress(f"Answering held-out example {number:,} of {len(cases):,}")
        example = examples[index]
        try:
            result = engine.answer(replace(request, prompt=example.prompt), predictor)
        except (AnswerError, ContextError, TermsError) as error:
            yield EvalRecord(example, error=str(error)), inf
            left -= 1
        else:
            yield (
                record_result(example, result),
                inf if result.refusal else result.probability or 0.0,
            )
            left -= result.stats.forward_passes > 0
        if not left:
            return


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
