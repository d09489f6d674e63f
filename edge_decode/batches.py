"""Several requests in one call, each with its own result or error."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from edge_automata.errors import EdgeDecodeError
from edge_decode.errors import RequestError
from edge_decode.prompting.messages import Prompt
from edge_decode.request import Request, reusable
from edge_decode.result import Result

Item = Prompt | Mapping[str, Any]


def answer_each(
    generate: Callable[..., Result], items: Iterable[Item], shared: Mapping[str, Any]
) -> list[Result | EdgeDecodeError]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise RequestError("a batch is a list of prompts, or of dicts of generate's arguments")
    _refuse_unknown(shared)
    defaults = {"prompt": None, **reusable(shared)}
    return [_answer(generate, defaults | _arguments(item)) for item in items]


def _arguments(item: Item) -> dict[str, Any]:
    return dict(item) if isinstance(item, Mapping) else {"prompt": item}


def _answer(generate: Callable[..., Result], arguments: dict[str, Any]) -> Result | EdgeDecodeError:
    try:
        _refuse_unknown(arguments)
        return generate(**arguments)
    except EdgeDecodeError as error:
        return error


def _refuse_unknown(names: Iterable[str]) -> None:
    known = Request.__dataclass_fields__
    if unknown := [name for name in names if name not in known]:
        raise RequestError(f"{unknown[0]!r:.80} is no argument. Give any of: {', '.join(known)}")
