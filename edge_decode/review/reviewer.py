"""Reviews one answer as it grows: each value once, as soon as it is finished."""

import json
import re
from collections.abc import Mapping
from math import exp, log, prod

from edge_automata import JsonSchema, Tools
from edge_automata.runtime import split_pointer
from edge_decode.decoding.sequence import Sequence
from edge_decode.inputs.guided import explain_doubt
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.runner import ModelRunner
from edge_decode.parsers.base import Span
from edge_decode.parsers.fields import FieldType, find_field_type, name_field
from edge_decode.parsers.mentions import InputText
from edge_decode.review import bent
from edge_decode.review.guesses import GuessFilter
from edge_decode.review.options import choose_flag, choose_option
from edge_decode.review.repeats import LoopBreaker
from edge_decode.review.value import Correction, Refusal, Verdict, WrittenValue

_CLOSED = re.compile(rb'"(?:[^"\\]|\\.)*"|true|false|null')
_ARGUMENT = re.compile(r"(.*/calls/\d+)/arguments(?=/|$)")
_TOOL_NAME = re.compile(r".*/calls/\d+/name")
_FIRST_TOOL_NAME = "/calls/0/name"
_EXAMPLES_WEIGHT = 2.0
"""How much more the examples count than the model, where both rate the same options."""
_NULLISH_BYTES = 40
"""A nullable value may yet become null while it is this short."""


class Reviewer:
    """The caller has its turn at the model. A request without a grammar has nothing to review."""

    def __init__(
        self, model: ModelRunner, prepared: PreparedRequest, may_correct: bool = True
    ) -> None:
        self.refusal = prepared.guidance.refusal
        self.stable_length = 0
        """How many bytes of the answer can no longer change, nor complete a declined value."""
        self._model, self._prepared, self._may_correct = model, prepared, may_correct
        self._source = source = InputText(prepared.terms.source)
        has_arrays = may_correct and isinstance(prepared.spec, JsonSchema | Tools)
        self._loops = LoopBreaker(prepared, source) if has_arrays else None
        self._guesses = GuessFilter(prepared) if prepared.copies_arguments else None
        self._reviewed = -1  # the end of the last value that was
        self._corrected = -1  # the start of the last value that was
        self._chances: dict[str, float] = {}  # of each value that the model wrote, by name
        self._spans: dict[str, Span] = {}
        self._fields: dict[tuple[str, bytes], FieldType | None] = {}

    @property
    def probability(self) -> float | None:
        """With a taught grammar: how likely the values so far are to be right."""
        settled = self._prepared.guidance.probability
        return None if settled is None else settled * prod(self._chances.values())

    def review(self, sequence: Sequence) -> bool:
        """Checks the new values. Returns whether it has restarted the sequence to correct one."""
        self.stable_length = len(sequence.data)
        if self._prepared.spec is None or self.refusal or self._prepared.given:
            return False
        loop = self._loops and self._loops.check(sequence)
        verdict = self._check_new_values(sequence, loop.end if loop else len(sequence.data)) or loop
        if isinstance(verdict, Refusal):
            self.refusal = verdict.reason
            return False
        is_final = sequence.is_finished and not sequence.cuts
        if self._guesses and is_final and not verdict:
            verdict = self._guesses.remove(sequence)
            self._reviewed = len(sequence.data)
        if verdict:
            sequence.restart(verdict.tokens)
            return True
        if self._loops:
            self.stable_length = min(self.stable_length, self._loops.stable_length)
        if self._guesses:
            self.stable_length = max(self._guesses.limit_stable_length(self.stable_length), 0)
        self._decline_if_unsure()
        return False

    def _check_new_values(self, sequence: Sequence, limit: int) -> Verdict:
        """Returns the first verdict to act on, among the values that end by `limit`."""
        data = bytes(sequence.data)
        is_whole = sequence.is_finished and not sequence.is_cut_off
        limit = min([limit, *(cut - 1 for cut in sequence.cuts)])  # the rest is marked as cut
        self._spans = self._prepared.parser.locate_fields(data)
        new = (it for it in self._spans.items() if self._reviewed < it[1][1] <= limit)
        for pointer, (start, end) in sorted(new, key=lambda item: item[1]):
            if (field := self._find_field(pointer, data)) is None:
                continue
            is_closed = field.is_json and _CLOSED.fullmatch(data, start, end)
            if not (is_whole or is_closed or data[end:].strip(b"-+.eE" if field.is_json else b"")):
                self._hold_back(pointer, field, data, start)
                return None
            self._reviewed = end
            written = WrittenValue(
                self._model, self._prepared, sequence, pointer, start, end, field, self._source
            )
            verdict = self._check(written)
            if isinstance(verdict, Refusal) and self._prepared.request.decline:
                return verdict
            if isinstance(verdict, Correction) and self._may_correct:
                # The new value is checked too, but a second correction is final.
                self._reviewed = verdict.end if start == self._corrected else start
                self._corrected = start
                return verdict
            if self._guesses and _ARGUMENT.match(pointer):
                self._guesses.observe(written, self._is_optional(pointer, data))
        if self._guesses and _FIRST_TOOL_NAME in self._spans:
            self.stable_length = max(self._reviewed, 0)  # the next key may be that of a guess
        return None

    def _check(self, written: WrittenValue) -> Verdict:
        guidance = self._prepared.guidance
        path = split_pointer(_ARGUMENT.sub("", written.pointer))
        if any(path[:depth] in guidance.settled for depth in range(len(path) + 1)):
            return None
        if rivals := guidance.rivals.get(path):
            return self._settle(written, rivals)
        self._chances[name_field(written.pointer)] = exp(written.logprob)
        value, field = written.value, written.field
        if isinstance(value, bool) and self._guesses and self._may_choose(written):
            return choose_flag(written)
        if not isinstance(value, str | float):
            return None
        options = self._list_options(field) if isinstance(value, str) else ()
        if (
            field.is_nullable
            and isinstance(value, str)
            and not options
            and written.means_null(value)
        ):
            return written.correct("null")
        if self._may_choose(written) and (options or field.is_nullable):
            is_tool = written.pointer == _FIRST_TOOL_NAME and not field.is_json
            if better := choose_option(written, options, guidance.tool_priors if is_tool else {}):
                return better
        return _check_bent(written, options)

    def _settle(self, written: WrittenValue, rivals: Mapping[str, float]) -> Correction | None:
        """Chooses among options that the examples leave open, as a product of two experts."""
        values = list(map(json.loads, rivals))
        if any(isinstance(value, list | dict) for value in values):
            return None
        priors = {
            it: _EXAMPLES_WEIGHT * log(p) for it, p in zip(values, rivals.values(), strict=True)
        }
        chance = exp(priors.get(written.value, 0.0) / _EXAMPLES_WEIGHT) / sum(rivals.values())
        self._chances[name_field(written.pointer)] = min(chance, 1.0)
        return choose_option(written, values, priors) if self._may_choose(written) else None

    def _may_choose(self, written: WrittenValue) -> bool:
        """Sampling and biases are the user's way to choose. A choice that was made stands."""
        is_sampled = self._prepared.request.sampling.temperature > 0
        is_greedy = not (is_sampled or written.sequence.processor.is_active)
        return is_greedy and self._may_correct and written.start != self._corrected

    def _decline_if_unsure(self) -> None:
        guidance = self._prepared.guidance
        if guidance.min_probability and self._prepared.request.decline:
            self.stable_length = 0
            if (self.probability or 0.0) < guidance.min_probability:
                chances = self._chances | {guidance.least_sure: guidance.probability or 0.0}
                self.refusal = explain_doubt(min(chances, key=chances.__getitem__))

    def _hold_back(self, pointer: str, field: FieldType, data: bytes, start: int) -> None:
        """Keeps from a stream the part of an open value that its review may take back."""
        is_string = not field.is_json or data.startswith(b'"', start)
        may_be_null = len(data) - start < _NULLISH_BYTES or _has_pattern(field)
        if self._guesses and self._is_optional(pointer, data):
            stable = self._reviewed
        elif not is_string or self._list_options(field) or (field.is_nullable and may_be_null):
            stable = start
        elif field.get_keyword("maxLength"):
            stable = max(len(data[: data.rfind(b" ")].rstrip(b" ,;:-")), start)
        else:  # text that may end anywhere is whole at any point
            stable = len(data) - (not field.is_json and self._prepared.request.decline)
        self.stable_length = max(stable, 0)

    def _is_optional(self, pointer: str, data: bytes) -> bool:
        parent = self._find_field(pointer.rpartition("/")[0], data)
        required = parent.get_keyword("required") if parent else None
        return split_pointer(pointer)[-1] not in (required or ())

    def _list_options(self, field: FieldType) -> tuple[str, ...]:
        if name := field.get_keyword("x-edge-list"):
            return tuple(self._prepared.terms.lists.get(name, ()))
        return field.text_options

    def _find_field(self, pointer: str, data: bytes) -> FieldType | None:
        call, spec = _ARGUMENT.match(pointer), self._prepared.spec
        tool = data[slice(*self._spans.get(f"{call[1]}/name", (0, 0)))] if call else b""
        if spec and (pointer, tool) not in self._fields:
            path = split_pointer(pointer)
            self._fields[pointer, tool] = find_field_type(spec, path, tool.decode(errors="replace"))
        return self._fields[pointer, tool]


def _check_bent(written: WrittenValue, options: tuple[str, ...]) -> Verdict:
    field = written.field
    if isinstance(written.value, float):
        return bent.check_number(written)
    if list_name := field.get_keyword("x-edge-list"):
        return bent.check_option(written, options, list_name)
    if options:
        is_tool = not field.is_json and _TOOL_NAME.fullmatch(written.pointer)
        return None if is_tool or len(options) == 1 else bent.check_option(written, options, None)
    max_length = field.get_keyword("maxLength")
    verdict = bent.check_length(written, int(max_length)) if max_length else None
    return verdict or (bent.check_pattern(written) if _has_pattern(field) else None)


def _has_pattern(field: FieldType) -> bool:
    return not field.is_json or any(map(field.get_keyword, ("pattern", "format", "minLength")))
