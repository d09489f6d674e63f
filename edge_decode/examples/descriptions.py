"""Guides a request with tools that have no examples, by how close it is to their descriptions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from edge_automata import Tools
from edge_decode.examples.encoder import Encoder
from edge_decode.examples.guidance import Guidance, Question, refuse_off_topic
from edge_decode.examples.narrowing import keep_tools
from edge_decode.examples.output_tools import find_output_tools
from edge_decode.examples.tool_search import (
    OFF_TOPIC_SIMILARITY,
    ON_TOPIC_SIMILARITY,
    ToolRanking,
    rank_tools,
    split_clauses,
)

_MANY_TOOLS = 32
"""A conversation may need any tool, whatever its last message says, so up to this many all stay."""
_PRIOR_SCALE = 80.0
"""Turns a tool's cosine similarity into the log of its prior."""


def follow_tools(question: Question, spec: Tools, encoder: Encoder) -> Guidance:
    found = _follow_agent_turn(question, spec, encoder)
    return found or _follow_descriptions(question, spec, encoder)


def _follow_agent_turn(question: Question, spec: Tools, encoder: Encoder) -> Guidance | None:
    """Guides an agent's run: first the calls that the input asks for, and then the answer.

    Left to itself, a model that was not trained on tools makes up the output before any call, and
    answers a result with the same call again. Returns None where neither can happen.
    """
    outputs, text = find_output_tools(spec), question.user_texts[-1]
    others = [tool for tool in spec.tools if tool["name"] not in outputs]
    has_results = question.messages[-1]["role"] == "tool"
    may_end = bool(outputs) or spec.tool_choice == "auto"
    if not (outputs or has_results) or not may_end or (has_results and question.knows_tools):
        return None
    if not (has_results or question.is_first_turn):
        return None

    def rank(part: str, by_clause: bool = False) -> ToolRanking:
        return rank_tools(encoder, others, part, by_clause, question.check_interrupt)

    if has_results:
        rankings = map(rank, split_clauses(text)) if others else ()
        asked = (next(iter(it.similarities)) for it in rankings if it.best >= ON_TOPIC_SIMILARITY)
        pending, called = Counter(asked), _count_latest_calls(question.messages)
        if pending.total() > called.total():
            return Guidance(described=keep_tools(spec, {*(pending - called), *outputs}, False))
    elif others:
        ranking = rank(text, spec.parallel)
        if ranking.best >= ON_TOPIC_SIMILARITY:
            priors = {name: _PRIOR_SCALE * ranking.similarities[name] for name in ranking.likely}
            return Guidance(described=keep_tools(spec, ranking.likely, True), tool_priors=priors)
        is_unsure = ranking.best >= OFF_TOPIC_SIMILARITY or not encoder.can_read(text)
        if is_unsure or ranking.has_catch_all:
            return _keep_nearest(spec, ranking, outputs)
    if not outputs:
        return Guidance(described=Tools(spec.tools[:1], "none", format=spec.format))
    ending = [tool for tool in spec.tools if tool["name"] in outputs]
    return Guidance(described=Tools(ending, spec.tool_choice, format=spec.format))


def _count_latest_calls(messages: Sequence[Mapping[str, Any]]) -> Counter[str]:
    """Counts the calls of each tool since the user's last message."""
    latest = takewhile(lambda each: each["role"] != "user", reversed(messages))
    return Counter(it["function"]["name"] for each in latest for it in each.get("tool_calls", ()))


def _follow_descriptions(question: Question, spec: Tools, encoder: Encoder) -> Guidance:
    texts, check = question.user_texts, question.check_interrupt
    if not question.is_first_turn:
        if len(spec.tools) <= _MANY_TOOLS:
            return Guidance()
        ranking = rank_tools(encoder, spec.tools, " ".join(texts[:-4:-1]), False, check)
        calls = (call for each in question.messages for call in each.get("tool_calls", ()))
        return _keep_nearest(spec, ranking, {call["function"]["name"] for call in calls})
    ranking = rank_tools(encoder, spec.tools, texts[-1], spec.parallel, check)
    best = next(tool for tool in spec.tools if tool["name"] == next(iter(ranking.similarities)))
    is_off_topic = ranking.best < OFF_TOPIC_SIMILARITY
    can_read = encoder.can_read(texts[-1]) and encoder.can_read(best.get("description", ""))
    if ranking.best < ON_TOPIC_SIMILARITY and not can_read:  # a low similarity then says nothing
        return _keep_nearest(spec, ranking, set())
    is_sure = ranking.best >= ON_TOPIC_SIMILARITY or not question.knows_tools
    priors = {name: _PRIOR_SCALE * ranking.similarities[name] for name in ranking.likely}
    described = keep_tools(spec, ranking.likely, must_call=is_sure and not is_off_topic)
    guidance = Guidance(described=described, tool_priors=priors)
    # A name alone, such as "Person", says too little about the inputs that it is for.
    if is_off_topic and not ranking.has_catch_all and any("description" in it for it in spec.tools):
        return refuse_off_topic(spec, guidance, "no tool's description is close to it")
    return guidance


def _keep_nearest(spec: Tools, ranking: ToolRanking, kept: set[str]) -> Guidance:
    """Leaves the choice to the model, among as many tools as it can be shown."""
    if len(spec.tools) <= _MANY_TOOLS:
        return Guidance()
    names = {*kept, *ranking.likely, *list(ranking.similarities)[: _MANY_TOOLS // 2]}
    return Guidance(described=keep_tools(spec, names, must_call=False))
