"""Checks that a label is an answer that the grammar allows, and says which field is not."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edge_automata import Grammar, GrammarError, Template, Terms, Tools, Vocabulary, compile_grammar
from edge_automata.runtime import Spec, TermsError, short_repr, split_pointer
from edge_decode.examples.example import Example
from edge_decode.parsers import make_parser
from edge_decode.parsers.fields import FieldType, find_field_type
from edge_decode.parsers.writer import write_answer
from edge_decode.tools.byte_tokenizer import build_byte_tokenizer
from edge_decode.tools.labelled.faults import LineFault

_REMEDY = "Correct the label, or the grammar"
_RULE_KEYWORDS = (
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"),
    *("uniqueItems", "x-edge-list", "x-edge-extract"),
)


class LabelChecker:
    def __init__(self, grammar: Grammar, lists: Mapping[str, Sequence[str]]) -> None:
        self._grammar, self._lists = grammar, lists
        self._plain_spec = _use_plain_calls(grammar.spec)

    def check(self, example: Example) -> Example | LineFault:
        """Returns the example with its label as `Example.value` states it, or else its fault."""
        try:
            if not example.prompt.strip():
                raise ValueError("the prompt is empty. Fill it in, or remove the line")
            json.dumps([example.prompt, example.value], ensure_ascii=False).encode()
            value = _normalize(self._plain_spec, example.value)
            if value is not None:
                self._check_label(value, example.prompt)
        except UnicodeEncodeError:
            return LineFault(example.line, "holds a lone surrogate, which is not text. Remove it")
        except RecursionError:
            return LineFault(example.line, "the label is nested too deeply")
        except ValueError as error:
            return LineFault(example.line, str(error))
        except TermsError as error:
            if error.place == "lists":  # the same for every line
                raise
            return LineFault(example.line, f"the grammar allows no answer here: {error}")
        return replace(example, value=value)

    def _check_label(self, value: Any, prompt: str) -> None:
        spec, text = self._plain_spec, write_answer(self._plain_spec, value)
        own_lists = dict.fromkeys(self._grammar.lists, tuple(find_strings(value)))
        terms = Terms({**own_lists, **self._lists}, source=[prompt])
        if self._grammar.accepts(text, terms):
            return
        if self._byte_grammar is None:
            raise ValueError(f"the grammar refuses the label {short_repr(text)}. {_REMEDY}")
        matcher, data, tokens = self._byte_grammar.matcher(terms), text.encode(), _map_bytes()
        refused = (at for at, byte in enumerate(data) if not matcher.advance(tokens[byte]))
        offset = next(refused, len(data))
        if offset < len(data) or not matcher.is_accepting:
            raise ValueError(f"{_explain_refusal(spec, value, data, offset)}. {_REMEDY}")

    @cached_property
    def _byte_grammar(self) -> Grammar | None:
        """The grammar with a token for each byte, which shows at which byte a text leaves it.

        It also judges what `accepts` cannot: answers that a model writes with control tokens. It
        is None if the grammar names tokens by id.
        """
        try:
            return compile_grammar(self._plain_spec, _make_byte_vocabulary(), precompute=False)
        except GrammarError:
            return None


@cache
def _make_byte_vocabulary() -> Vocabulary:
    with TemporaryDirectory() as folder:
        build_byte_tokenizer().save(file := str(Path(folder, "tokenizer.json")))
        return Vocabulary.load(file)


@cache
def _map_bytes() -> dict[int, int]:
    return {data[0]: token for token, data in enumerate(_make_byte_vocabulary().token_bytes)}


def _use_plain_calls(spec: Spec) -> Spec:
    """Returns the spec with its calls as bare JSON, which needs no control token."""
    if isinstance(spec, Template):
        return Template(spec.text, {name: _use_plain_calls(it) for name, it in spec.slots.items()})
    return replace(spec, format="json") if isinstance(spec, Tools) else spec


def _normalize(spec: Spec, value: Any) -> Any:
    if not isinstance(spec, Tools):
        return _restore_integers(value, find_field_type(spec, ()) or FieldType())
    match value:
        case None | [] | {"calls": []}:
            return None
        case {"calls": list(calls)}:
            return {"calls": [_normalize_call(spec, call) for call in calls]}
    return value


def _normalize_call(spec: Tools, call: Any) -> Any:
    match call:
        case {"name": str(name)} if all(tool["name"] != name for tool in spec.tools):
            raise ValueError(f"the grammar has no tool named {short_repr(name)}. {_REMEDY}")
        case {"name": str(name), "arguments": arguments}:
            field = find_field_type(spec, ("calls", "0", "arguments"), name) or FieldType()
            return {"name": name, "arguments": _restore_integers(arguments, field)}
    return call


def _restore_integers(value: Any, field: FieldType) -> Any:
    """Turns 5.0 into 5 in an integer field. pandas writes that for any column that has a null."""
    if isinstance(value, dict):
        return {key: _restore_integers(it, field.get_child(key)) for key, it in value.items()}
    if isinstance(value, list):
        return [_restore_integers(it, field.get_child(str(at))) for at, it in enumerate(value)]
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if is_whole and ("integer" in field.types or field.options) else value


def find_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from find_strings(each)


def _explain_refusal(spec: Spec, value: Any, data: bytes, offset: int) -> str:
    """Names the field in which the text `data` of a label leaves the grammar, and its rules."""
    path = split_pointer(make_parser(spec, gives_instances=False).find_field(data, offset))
    tool = None
    for depth in range(len(path) + 1):
        field = find_field_type(spec, path[:depth], tool) or FieldType()
        place = f"the field {short_repr('/' + '/'.join(path[:depth]))}" if depth else "the label"
        is_one_object = isinstance(value, dict) and len(field.branches) == 1
        # A missing key may show only at the closing brace, which would blame the last value.
        required = field.get_keyword("required") or () if is_one_object else ()
        if missing := [key for key in required if key not in value]:
            return f"{place} lacks the required key {short_repr(missing[0])}"
        members = {str(at): it for at, it in enumerate(value)} if isinstance(value, list) else value
        if depth == len(path) or not isinstance(members, dict) or path[depth] not in members:
            break
        value = members[path[depth]]
        tool = value["name"] if isinstance(spec, Tools) and depth == 1 else tool
    is_closed = is_one_object and not field.get_keyword("additionalProperties")
    if is_closed and (unknown := [key for key in value if key not in field.keys]):
        return f"{place} has the key {short_repr(unknown[0])}, which the grammar does not"
    rules = [{key: it[key] for key in _RULE_KEYWORDS if key in it} for it in field.branches]
    wanted = " or ".join(json.dumps(each, ensure_ascii=False) for each in rules if each)
    hint = f": it must match {wanted:.200}" if wanted and not isinstance(value, dict) else ""
    return f"{place} is {short_repr(value)}, which the grammar refuses{hint}"
