"""Options that several commands share, among them all those that describe a request."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

UNCHECKED_PATH = click.Path(path_type=Path, readable=False)
"""A path that click does not check, so that the library reports what is wrong with it."""

device_option = click.option(
    "--device", default="auto", help="auto, cpu, cuda, tensorrt, or a profile's name or file."
)
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), help="CPU threads for the model."
)
trusted_key_option = click.option(
    "--trusted-key",
    metavar="PEM",
    type=UNCHECKED_PATH,
    help="Require a signature by this public key.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
max_wrong_option = click.option(
    "--max-wrong",
    metavar="SHARE",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Decline the least sure answers, so that at most this share of inputs gets a wrong one.",
)
_EXPORT_OPTIONS = (
    click.option(
        "-o",
        "--output",
        metavar="BUNDLE",
        type=UNCHECKED_PATH,
        required=True,
        help="The folder to write.",
    ),
    click.option(
        "--device",
        metavar="PROFILE",
        default="cpu",
        help="The target device: cpu, x86-64, raspberry-pi-5, cuda, cuda-desktop, "
        "jetson-orin-nano, jetson-agx-orin, tensorrt, or a profile's .toml file.",
    ),
    click.option(
        "--precision",
        type=click.Choice(["int8", "int4", "fp16", "fp32"], case_sensitive=False),
        help="The precision of the weights. The default depends on --device.",
    ),
    click.option(
        "--encoder",
        metavar="NAME|FOLDER|none",
        default="default",
        help="The sentence encoder to include, in ONNX. The default is Xenova/all-MiniLM-L6-v2, "
        "which is left out if it cannot be downloaded.",
    ),
    click.option(
        "--grammars", metavar="DIR", help="Compile this folder's grammars into the bundle."
    ),
)


def export_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that `export` and `tune` share."""
    for option in reversed(_EXPORT_OPTIONS):
        option(command)
    return command


def repeatable_option(
    *names: str, metavar: str, help: str, **settings: Any
) -> Callable[[Any], Any]:
    return click.option(
        *names, metavar=metavar, multiple=True, help=f"{help} May be repeated.", **settings
    )


@dataclass(frozen=True)
class RequestOptions:
    """The options of both `run` and `explain`. `loader` turns them into an engine and a request."""

    grammar: str | None
    tool_choice: str | None
    parallel_calls: bool
    system: str | None
    no_describe: bool
    no_decline: bool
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


def request_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the request options to a command, which gets them as one argument named `options`."""

    @wraps(command)
    def wrapper(**given: Any) -> None:
        values = {field.name: given.pop(field.name) for field in fields(RequestOptions)}
        command(options=RequestOptions(**values), **given)

    for option in reversed(_REQUEST_OPTIONS):
        option(wrapper)
    return wrapper


def _parse_named_file(text: str) -> tuple[str, Path]:
    name, _, file = text.partition("=")
    if not name or not file:
        raise ValueError(f"{text!r} is not NAME=FILE.")
    return name, Path(file)


def _make_bias_parser(key_type: Callable[[str], object]) -> Callable[[str], tuple[object, float]]:
    def parse_bias(text: str) -> tuple[object, float]:
        key, _, bias = text.rpartition("=")
        try:
            return key_type(key), float(bias)
        except ValueError:
            example = "sea" if key_type is str else 42
            raise ValueError(f"{text!r} is not like {example}=-2.5.") from None

    return parse_bias


def _parse_token_ids(
    context: click.Context, option: object, given: tuple[str, ...]
) -> tuple[int, ...] | None:
    try:
        return tuple(map(int, " ".join(given).replace(",", " ").split())) if given else None
    except ValueError:
        raise click.BadParameter("give token ids, such as 17,42. For words, use --ban.") from None


list_option = repeatable_option(
    "--list",
    "lists",
    metavar="NAME=FILE",
    type=_parse_named_file,
    help="Fill the grammar's list slot NAME with the lines of FILE.",
)
_COUNT, _FRACTION = click.IntRange(min=0), click.FloatRange(0, 1)
_REQUEST_OPTIONS = (
    click.option(
        "--grammar",
        metavar="NAME|FILE",
        help="A grammar in the bundle, or a file to compile now. The default is free text.",
    ),
    click.option("--tool-choice", metavar="CHOICE", help="required, auto, none or a tool's name."),
    click.option("--parallel-calls", is_flag=True, help="Allow several tool calls in an answer."),
    click.option("--system", metavar="TEXT", help="The system prompt."),
    click.option("--no-describe", is_flag=True, help="Do not describe the grammar in the prompt."),
    click.option("--no-decline", is_flag=True, help="Answer even if the answer is likely wrong."),
    click.option("--max-tokens", type=_COUNT, default=256, help="The most tokens to generate."),
    list_option,
    repeatable_option("--ban", metavar="TEXT", help="Text that the answer must not contain."),
    repeatable_option("--require", metavar="TEXT", help="Text that the answer must contain."),
    click.option("--match-case", is_flag=True, help="Make --ban and --require case-sensitive."),
    repeatable_option(
        "--ban-tokens", metavar="ID,...", callback=_parse_token_ids, help="Never use these tokens."
    ),
    repeatable_option(
        "--allow-tokens", metavar="ID,...", callback=_parse_token_ids, help="Use only these tokens."
    ),
    click.option(
        "--temperature",
        type=click.FloatRange(min=0),
        default=0.0,
        help="The sampling temperature. 0 is greedy decoding.",
    ),
    click.option("--seed", type=_COUNT, help="The random seed for sampling."),
    click.option(
        "--top-k", type=_COUNT, default=0, help="Sample from the K likeliest tokens. 0 keeps all."
    ),
    click.option(
        "--top-p",
        type=_FRACTION,
        default=1.0,
        help="Sample from the likeliest tokens whose probabilities add up to this.",
    ),
    click.option(
        "--min-p",
        type=_FRACTION,
        default=0.0,
        help="Drop tokens below this fraction of the likeliest token's probability.",
    ),
    click.option(
        "--repetition-penalty",
        default=1.0,
        help="Above 1, make tokens that are already in the answer less likely.",
    ),
    click.option(
        "--presence-penalty",
        default=0.0,
        help="Subtract this from the logit of each token that is already in the answer.",
    ),
    click.option(
        "--frequency-penalty",
        default=0.0,
        help="Subtract this from a token's logit for each time that it is in the answer.",
    ),
    repeatable_option(
        "--bias", metavar="WORD=N", type=_make_bias_parser(str), help="Add N to a word's logits."
    ),
    repeatable_option(
        "--bias-token",
        metavar="ID=N",
        type=_make_bias_parser(int),
        help="Add N to a token's logit.",
    ),
    repeatable_option("--stop", metavar="TEXT", help="End the answer before this text."),
    device_option,
    threads_option,
    trusted_key_option,
)
