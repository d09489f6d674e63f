"""The options that shape one answer, for the commands that ask for one."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from edge_decode.cli.devices import DEVICE, THREADS


@dataclass(frozen=True)
class RequestOptions:
    """As typed. `edge_decode.cli.loading` makes an engine and a request of them."""

    grammar: str | None
    tool_choice: str | None
    parallel_calls: bool
    system: str | None
    no_describe: bool
    max_tokens: int
    lists: tuple[tuple[str, Path], ...]
    ban: tuple[str, ...]
    require: tuple[str, ...]
    match_case: bool
    ban_tokens: tuple[int, ...] | None
    allow_tokens: tuple[int, ...] | None
    temperature: float
    seed: int | None
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    bias: tuple[tuple[str, float], ...]
    bias_token: tuple[tuple[int, float], ...]
    stop: tuple[str, ...]
    device: str
    threads: int | None
    trusted_key: Path | None


def _named_file(text: str) -> tuple[str, Path]:
    name, _, file = text.partition("=")
    if not name or not file:
        raise ValueError(f"{text!r} is not NAME=FILE.")
    return name, Path(file)


def _bias_of(key: Callable[[str], object]) -> Callable[[str], tuple[object, float]]:
    def bias(text: str) -> tuple[object, float]:
        name, _, amount = text.rpartition("=")
        try:
            return key(name), float(amount)
        except ValueError:
            raise ValueError(f"{text!r} is not like {'sea' if key is str else 42}=-2.5.") from None

    return bias


def _ids(context: click.Context, option: object, given: tuple[str, ...]) -> tuple[int, ...] | None:
    try:
        return tuple(map(int, " ".join(given).replace(",", " ").split())) if given else None
    except ValueError:
        raise click.BadParameter("give token ids, such as 17,42. For words, use --ban.") from None


def repeated(*names: str, metavar: str, help: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(
        *names, metavar=metavar, multiple=True, help=f"{help} May be repeated.", **settings
    )


_COUNT, _SHARE = click.IntRange(min=0), click.FloatRange(0, 1)
_OPTIONS = (
    click.option(
        "--grammar",
        metavar="NAME|FILE",
        help="A grammar in the bundle, or a source to compile now. Without it, free text.",
    ),
    click.option("--tool-choice", metavar="CHOICE", help="required, auto, none or a tool's name."),
    click.option("--parallel-calls", is_flag=True, help="Allow several tool calls in an answer."),
    click.option("--system", metavar="TEXT", help="Instructions that go before each prompt."),
    click.option("--no-describe", is_flag=True, help="Do not tell the model the grammar."),
    click.option("--max-tokens", type=_COUNT, default=256, help="The answer's budget."),
    repeated(
        "--list", "lists", metavar="NAME=FILE", type=_named_file, help="A slot's values, by line."
    ),
    repeated("--ban", metavar="TEXT", help="Text that the answer does not contain."),
    repeated("--require", metavar="TEXT", help="Text that the answer contains."),
    click.option("--match-case", is_flag=True, help="Letter case counts in --ban and --require."),
    repeated("--ban-tokens", metavar="ID,...", callback=_ids, help="Tokens never to write."),
    repeated("--allow-tokens", metavar="ID,...", callback=_ids, help="The only tokens to write."),
    click.option(
        "--temperature", type=click.FloatRange(min=0), default=0.0, help="0 picks the likeliest."
    ),
    click.option("--seed", type=_COUNT, help="Makes sampled answers repeatable."),
    click.option("--top-k", type=_COUNT, default=0, help="Draw from so many tokens; 0 is all."),
    click.option("--top-p", type=_SHARE, default=1.0, help="Draw from this much probability."),
    click.option("--min-p", type=_SHARE, default=0.0, help="Drop tokens under this of the best."),
    click.option("--repetition-penalty", default=1.0, help="Divides a written token's logit."),
    click.option("--presence-penalty", default=0.0, help="Taken off a written token's logit."),
    click.option("--frequency-penalty", default=0.0, help="The same, for each time it is written."),
    repeated("--bias", metavar="WORD=N", type=_bias_of(str), help="Add to a word's logit."),
    repeated("--bias-token", metavar="ID=N", type=_bias_of(int), help="Add to a token's logit."),
    repeated("--stop", metavar="TEXT", help="End the answer before this text."),
    DEVICE,
    THREADS,
    click.option(
        "--trusted-key", metavar="PEM", type=Path, help="Demand this public key's signature."
    ),
)


def request_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options, which reach it as one record named `options`."""

    @wraps(command)
    def gathered(**given: Any) -> None:
        values = {field.name: given.pop(field.name) for field in fields(RequestOptions)}
        command(options=RequestOptions(**values), **given)

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered
