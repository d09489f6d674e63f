"""What `run` says of one prompt, as plain data."""

import json
from dataclasses import asdict
from typing import Any

from edge_decode.agent import Outcome
from edge_decode.result import Result

Record = dict[str, Any]

_DETAILS = ("text", "steered", "token_ids", "stats", "results")


def of_result(result: Result) -> Record:
    """The fields that an option or a mishap fills are left out while they are empty."""
    further = {
        "dropped": result.dropped or None,
        "confidence": result.confidence,
        "score": result.score,
        "alternatives": list(map(of_result, result.alternatives)) or None,
    }
    return {
        "text": result.text,
        "value": result.value,
        "finish_reason": result.finish_reason,
        **{name: value for name, value in further.items() if value is not None},
        "steered": result.steered,
        "token_ids": result.token_ids,
        "stats": asdict(result.stats),
    }


def of_labels(probabilities: dict[str, float], dropped: str) -> Record:
    return _finished(json.dumps(probabilities, ensure_ascii=False), probabilities, dropped)


def of_outcome(outcome: Outcome) -> Record:
    last = outcome.results[-1]
    return _finished(outcome.answer, outcome.answer, last.dropped) | {
        "finish_reason": last.finish_reason,
        "ran_out": outcome.ran_out,
        "steps": [
            {name: value for name, value in vars(step).items() if name != "error"}
            for step in outcome.steps
        ],
        "results": list(map(of_result, outcome.results)),
    }


def brief(record: Record) -> Record:
    kept = {name: value for name, value in record.items() if name not in _DETAILS}
    if "alternatives" in kept:
        kept["alternatives"] = list(map(brief, kept["alternatives"]))
    return kept


def warnings(record: Record) -> list[str]:
    said = []
    if dropped := record.get("dropped"):
        codes = ", ".join(f"U+{ord(character):04X}" for character in dropped[:8])
        more = f" and {len(dropped) - 8} more" if dropped[8:] else ""
        said.append(f"the model has no tokens for {codes}{more}, and did not see all the prompt.")
    if record.get("ran_out"):
        said.append("the agent had to answer on its last turn. Raise --max-turns.")
    if record["finish_reason"] == "length":
        where = ", ".join(pointer or "its end" for pointer in record.get("steered") or [""])
        said.append(
            f"the answer was cut short at {where}. "
            "Raise --max-tokens, or shorten the prompt if it fills the context."
        )
    if record["finish_reason"] == "deadline":
        said.append("the deadline passed, so this is only the start of an answer.")
    return said


def _finished(text: str, value: object, dropped: str) -> Record:
    record = {"text": text, "value": value, "finish_reason": "stop"}
    return record | {"dropped": dropped} if dropped else record
