"""The report of `edge-decode tune`, as text for a terminal and as JSON."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from edge_decode.tools.eval_report import EvalReport
from edge_decode.tools.teach import TeachReport
from edge_export.report import ExportReport

_SHARES = {
    "right": "right",
    "declined": "declined, though on-topic",
    "wrong": "wrong but answered",
}


@dataclass(frozen=True)
class GrammarReport:
    tuned: TeachReport
    """Its `held_out` is `eval`'s report on the examples that the model was not trained on."""
    taught_only: EvalReport
    """On the same examples, with the base model and `teach` alone."""

    def summarize(self) -> dict[str, Any]:
        """Returns the figures that the bundle records."""
        reports = {"tuned": self.tuned.held_out, "taught_only": self.taught_only}
        return {
            name: {"lines": len(it.records), **{key: getattr(it, key).count for key in _SHARES}}
            for name, it in reports.items()
        }


@dataclass(frozen=True)
class TuneReport:
    export: ExportReport
    grammars: Mapping[str, GrammarReport]

    def to_json(self) -> dict[str, Any]:
        return {
            name: each.tuned.to_json() | {"taught_only": each.taught_only.to_json()}
            for name, each in self.grammars.items()
        }

    def __str__(self) -> str:
        parts = [str(self.export)]
        for name, each in self.grammars.items():
            parts += [f"{name}: {each.tuned}", "\n".join(_compare(each))]
        return "\n\n".join(parts)


def _compare(report: GrammarReport) -> Iterator[str]:
    yield f"{'On the held-out lines':<28}{'tuned':<24}with teach alone"
    for key, title in _SHARES.items():
        tuned, taught = getattr(report.tuned.held_out, key), getattr(report.taught_only, key)
        yield f"  {title:<26}{tuned!s:<24}{taught}"
