"""Ranks tools for an input by their descriptions alone, with the sentence encoder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_automata.runtime import ToolDefinition
from edge_decode.examples.encoder import Encoder
from edge_decode.parsers.mentions import split_name

OFF_TOPIC_SIMILARITY = 0.16
ON_TOPIC_SIMILARITY = 0.3
"""Between the two, a model that was trained on tools may decide whether to call one."""

_MARGIN = 0.06
"""A tool is likely if its cosine similarity is within this of the best one's."""
_MAX_LIKELY = 5
_GENERAL_WORDS = {
    "final",
    "answer",
    "result",
    "response",
    "output",
    "finish",
    "reply",
    "respond",
} | {
    *("chat", "ask", "other", "unknown", "command", "fallback", "web", "internet", "google"),
    *("search", "lookup", "query", "wiki", "wikipedia", "run", "execute", "python", "code"),
    *("calculator", "calculate", "tool", "the"),
}
"""A tool whose name has only these words, such as `final_result`, may suit any input."""
_ANY_TEXT_VERBS = {"extract", "classify", "record", "summarize", "translate", "annotate"}
"""So may one whose name starts with one of these: the input is its data, and not a request."""
_CLAUSE_END = re.compile(r"[,;.?!]\s|\s(?:and|then|also)\s", re.IGNORECASE)
_MAX_CLAUSES = 8


@dataclass(frozen=True)
class ToolRanking:
    similarities: dict[str, float]
    """The cosine similarity of each tool to the input, the highest first."""
    likely: frozenset[str]
    has_catch_all: bool

    @property
    def best(self) -> float:
        return next(iter(self.similarities.values()))


def summarize_tool(tool: ToolDefinition, with_arguments: bool = True) -> str:
    """Returns the text that stands for a tool: its name, description and argument names."""
    name = " ".join(split_name(tool["name"]))
    keys = tool["parameters"].get("properties", ()) if with_arguments else ()
    arguments = (" ".join(split_name(key)) for key in keys)
    return f"{name}: {tool.get('description', '')} {', '.join(arguments)}".strip()


def rank_tools(
    encoder: Encoder,
    tools: Sequence[ToolDefinition],
    text: str,
    by_clause: bool,
    check_interrupt: Callable[[], None],
) -> ToolRanking:
    """With `by_clause`, the tool of each part of the text is likely too, for parallel calls."""
    vectors = []
    for tool in tools:
        check_interrupt()
        # The names of its arguments help, but must not drown what the tool does.
        vector = sum(encoder.embed(summarize_tool(tool, it)) for it in (True, False))
        vectors.append(vector / np.linalg.norm(vector))
    names, matrix = [tool["name"] for tool in tools], np.array(vectors)

    def rank(part: str) -> dict[str, float]:
        similarities = (matrix @ encoder.encode(part).sentence).tolist()
        return dict(sorted(zip(names, similarities, strict=True), key=lambda it: -it[1]))

    whole = rank(text)
    likely = set(filter(_is_catch_all, names))
    has_catch_all = bool(likely)
    clauses = split_clauses(text) if by_clause and len(tools) > 1 else []
    for ranked in (whole, *map(rank, clauses)):
        best = max(ranked.values())
        if ranked is whole or best >= OFF_TOPIC_SIMILARITY:
            likely.update(it for it in list(ranked)[:_MAX_LIKELY] if ranked[it] >= best - _MARGIN)
    return ToolRanking(whole, frozenset(likely), has_catch_all)


def split_clauses(text: str) -> list[str]:
    """Returns the parts of a text that may each ask for a call, or none if it has just one."""
    clauses = [each for each in _CLAUSE_END.split(text) if len(each.split()) > 1]
    return clauses[:_MAX_CLAUSES] if len(clauses) > 1 else []


def _is_catch_all(name: str) -> bool:
    words = split_name(name)
    return _GENERAL_WORDS.issuperset(words) or words[0] in _ANY_TEXT_VERBS
