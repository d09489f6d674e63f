"""The report of `eval`, as text for a terminal and as JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import sqrt
from typing import Any

from edge_decode.examples.example import Example

_Z = 1.959964
"""The normal quantile of a 95% interval."""
_MAX_SHOWN_CHARACTERS = 200
_MAX_SHOWN_FIELDS = 15


@dataclass(frozen=True)
class EvalRecord:
    """What the engine did with one example."""

    example: Example
    value: Any = None
    """The answer, as plain data."""
    declined: bool = False
    off_topic: bool = False
    """Whether it was declined as off-topic."""
    error: str | None = None
    """Why there is neither an answer nor a refusal, as when the tokens ran out."""
    seconds: float | None = None
    refusal: str | None = None

    def to_json(self) -> dict[str, Any]:
        example = self.example
        given = {"line": example.line, "prompt": example.prompt, "label": example.value}
        return given | {"value": self.value, "refusal": self.refusal, "error": self.error}


@dataclass(frozen=True)
class Share:
    """`count` lines out of `total`."""

    count: int
    total: int

    @property
    def value(self) -> float:
        """The share from 0 to 1. It is 0 if there are no lines."""
        return self.count / max(self.total, 1)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which is accurate near 0 and 1 too."""
        middle, scale = self.count + _Z**2 / 2, self.total + _Z**2
        margin = _Z * sqrt(self.count * (1 - self.value) + _Z**2 / 4)
        return max((middle - margin) / scale, 0.0), min((middle + margin) / scale, 1.0)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.1%} ({100 * low:.1f} to {100 * high:.1f})" if self.total else "-"

    def to_json(self) -> dict[str, Any]:
        low, high = self.interval
        return {"share": self.value if self.total else None, "low": low, "high": high} | vars(self)


@dataclass(frozen=True)
class FieldScore:
    """Counts of a field's values: those in the labels, those in the answers, and those in both."""

    labelled: int
    answered: int
    right: int

    @property
    def precision(self) -> float:
        return self.right / max(self.answered, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.labelled, 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.labelled + self.answered, 1)

    def to_json(self) -> dict[str, Any]:
        return {"f1": self.f1, "precision": self.precision, "recall": self.recall, **asdict(self)}


@dataclass(frozen=True)
class Confusion:
    """One kind of mistake, the number of lines that have it, and the first few of them."""

    description: str
    count: int
    examples: Sequence[EvalRecord]


@dataclass(frozen=True, kw_only=True)
class EvalReport:
    """Each line is counted in exactly one of `right`, `declined`, `wrong` and `errors`.

    A line is off-topic if its label says to decline it, and on-topic otherwise.
    """

    right: Share
    """An exact answer, or a refusal of an off-topic line."""
    declined: Share
    """A refusal of an on-topic line."""
    wrong: Share
    """Wrong but answered."""
    errors: Share
    exact: Share
    """Of the on-topic lines, as are the next two and `fields`."""
    right_tool: Share | None
    """None if no label has a call. A declined line has the wrong tool."""
    declined_as_off_topic: Share
    off_topic_declined: Share
    """Of the off-topic lines."""
    fields: Mapping[str, FieldScore]
    """By name: `city`, `address.city` if it is nested, and `Tool.city` for an argument."""
    confusions: Sequence[Confusion]
    """The commonest first."""
    median_seconds: float | None
    p95_seconds: float | None
    records: Sequence[EvalRecord]

    @property
    def all_fields(self) -> FieldScore:
        """The sums over all fields, which give the micro-averaged F1."""
        scores = self.fields.values()
        return FieldScore(
            sum(score.labelled for score in scores),
            sum(score.answered for score in scores),
            sum(score.right for score in scores),
        )

    def find_misses(self, min_right: float | None, max_wrong: float | None) -> list[str]:
        """Returns a sentence for each of these limits that the measured shares do not meet."""
        misses = []
        if min_right is not None and not self.right.value >= min_right:
            misses.append(
                f"{self.right.count} of {self.right.total} lines are right, "
                f"which is less than {100 * min_right:g}%"
            )
        if max_wrong is not None and not self.wrong.value <= max_wrong:
            misses.append(
                f"{self.wrong.count} of {self.wrong.total} lines are wrong but answered, "
                f"which is more than {100 * max_wrong:g}%"
            )
        return misses

    def to_json(self) -> dict[str, Any]:
        shares = {name: it.to_json() for name, it in vars(self).items() if isinstance(it, Share)}
        return {
            "lines": len(self.records),
            **shares,
            "right_tool": self.right_tool and self.right_tool.to_json(),
            "all_fields": self.all_fields.to_json(),
            "fields": {name: score.to_json() for name, score in self.fields.items()},
            "confusions": [
                vars(each) | {"examples": [record.to_json() for record in each.examples]}
                for each in self.confusions
            ],
            "median_seconds": self.median_seconds,
            "p95_seconds": self.p95_seconds,
        }

    def __str__(self) -> str:
        parts = (self._show_shares(), self._show_fields(), self._show_confusions())
        return "\n\n".join(filter(None, ("\n".join(map(_escape, part)) for part in parts)))

    def _show_shares(self) -> Iterator[str]:
        groups: dict[str, dict[str, Share | None]] = {
            "All lines": {
                "right": self.right,
                "declined, though on-topic": self.declined,
                "wrong but answered": self.wrong,
                "errors": self.errors if self.errors.count else None,
            },
            "On-topic lines": {
                "exact": self.exact,
                "right tool": self.right_tool,
                "declined as off-topic": self.declined_as_off_topic,
            },
            "Off-topic lines": {"declined": self.off_topic_declined},
        }
        for title, group in groups.items():
            shares = {name: share for name, share in group.items() if share and share.total}
            for index, (name, share) in enumerate(shares.items()):
                if index == 0:
                    legend = "  share (95% interval)" if title == "All lines" else ""
                    yield f"{title:<28}{share.total:>6}{legend}"
                yield f"  {name:<26}{share.count:>6}  {share}"
        if self.median_seconds is not None and self.p95_seconds is not None:
            yield (
                f"Time for an answer: median {1000 * self.median_seconds:,.0f} ms, "
                f"95th percentile {1000 * self.p95_seconds:,.0f} ms"
            )

    def _show_fields(self) -> Iterator[str]:
        if not self.fields:
            return
        worst = sorted(self.fields.items(), key=lambda item: item[1].f1)[:_MAX_SHOWN_FIELDS]
        rows = [("all fields", self.all_fields), *((_shorten(name), it) for name, it in worst)]
        width = max(26, *(len(name) for name, _ in rows))
        yield f"{'Fields, the worst first':<{width + 2}}    F1  precision  recall  labelled"
        for name, it in rows:
            scores = f"{it.f1:6.2f}{it.precision:11.2f}{it.recall:8.2f}"
            yield f"  {name:<{width}}{scores}{it.labelled:10}"
        if hidden := len(self.fields) - len(worst):
            yield f"  and {hidden} more, which the JSON report has"

    def _show_confusions(self) -> Iterator[str]:
        if self.confusions:
            yield "Commonest confusions"
        for confusion in self.confusions:
            yield f"{confusion.count:>5}  {_shorten(confusion.description)}"
            for record in confusion.examples:
                example = record.example
                yield f"         line {example.line}: {_shorten(example.prompt)}"
                if example.value is not None:
                    yield f"           label:  {_shorten(_show_value(example.value))}"
                if reason := record.error or record.refusal:
                    yield f"           reason: {_shorten(reason)}"
                elif not record.declined:
                    yield f"           answer: {_shorten(_show_value(record.value))}"


def _show_value(value: Any) -> str:
    match value:
        case {"calls": [{"name": str(name), "arguments": dict(arguments)}]}:
            return f"{name} {_show_value(arguments)}"
    return json.dumps(value, ensure_ascii=False)


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN_CHARACTERS else f"{text[:_MAX_SHOWN_CHARACTERS]}..."


def _escape(line: str) -> str:
    """Spells out control characters, so that a user's text cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
