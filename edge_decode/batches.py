"""Several requests in one call, each with its own result or error."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from edge_automata.errors import EdgeDecodeError
from edge_decode.errors import RequestError
from edge_decode.prompting.messages import Prompt
from edge_decode.request import refuse_unknown, reusable
from edge_decode.result import Result

Item = Prompt | Mapping[str, Any]


def answer_each(
    generate: Callable[..., Result], items: Iterable[Item], shared: Mapping[str, Any]
) -> list[Result | EdgeDecodeError]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise RequestError("a batch is a list of prompts, or of dicts of generate's arguments")
    refuse_unknown(shared)
    defaults = {"prompt": None, **reusable(shared)}
    return [_answer(generate, defaults | _arguments(item)) for item in items]


def _arguments(item: Item) -> dict[str, Any]:
    return dict(item) if isinstance(item, Mapping) else {"prompt": item}


def _answer(generate: Callable[..., Result], arguments: dict[str, Any]) -> Result | EdgeDecodeError:
    try:
        refuse_unknown(arguments)
        return generate(**arguments)
    except EdgeDecodeError as error:
        return error
