"""`edge-decode run`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edge_decode.cli.options import RequestOptions, repeated, request_options
from edge_decode.cli.termination import terminable

_EXCLUDES = {
    "stream": {"jsonl", "as_json", "validate", "beams", "confidence", "agent"},
    "agent": {"grammar", "no_describe", "validate"},
}
_GOES_WITH_CLASSIFY = {
    *("classify", "grammar", "system", "no_describe", "deadline"),
    *("jsonl", "as_json", "device", "threads", "trusted_key"),
}
_NEEDS = {"retries": ("validate", "grammar"), "max_turns": ("agent",)}


@click.command("run", short_help="Answer a prompt, or each line of stdin.")
@click.argument("bundle", type=Path)
@click.argument("prompt", required=False)
@click.option("--jsonl", is_flag=True, help="Answer each line of stdin with a line of JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result, as JSON.")
@click.option("--stream", is_flag=True, help="Print the answer as it is written.")
@request_options
@click.option(
    "--deadline", metavar="SECONDS", type=click.FloatRange(min=0), help="For each answer."
)
@click.option(
    "--on-length",
    type=click.Choice(["steer", "error"], case_sensitive=False),
    help="When the tokens run out: fail, the default under a grammar, or steer to a valid close.",
)
@click.option("--validate", metavar="MODULE:NAME", help="A function or Pydantic model to pass.")
@click.option("--retries", type=click.IntRange(min=0), default=2, help="After a validator refuses.")
@click.option("--beams", type=click.IntRange(min=1), help="Search for the likeliest answers.")
@click.option("--confidence", is_flag=True, help="Give a probability for each field, in JSON.")
@click.option("--classify", is_flag=True, help="Give the probability of each of the choices.")
@repeated("--agent", metavar="MODULE:FUNCTION", help="Let the model call this before it answers.")
@click.option("--max-turns", type=click.IntRange(min=1), default=6, help="Of the agent.")
def command(
    bundle: Path,
    prompt: str | None,
    jsonl: bool,
    as_json: bool,
    stream: bool,
    options: RequestOptions,
    **own: Any,
) -> None:
    """Answer PROMPT, or stdin, with the model in BUNDLE. Only the answer goes to stdout."""
    if jsonl and prompt is not None:
        raise click.UsageError("With --jsonl the prompts come from stdin. Leave out PROMPT.")
    _refuse_idle_options(click.get_current_context())
    if jsonl:
        _answer_lines(bundle, options, own, as_json)
        return

    from edge_decode.cli.answering import Answerer, RunOptions
    from edge_decode.cli.lines import read_prompt
    from edge_decode.cli.loading import load
    from edge_decode.cli.printing import print_answer

    answerer = Answerer(load(bundle, options), RunOptions(**own))
    prompt = read_prompt() if prompt is None else prompt
    print_answer(answerer, prompt, as_json=as_json or own["confidence"], stream=stream)


def _answer_lines(path: Path, options: RequestOptions, own: dict[str, Any], as_json: bool) -> None:
    with terminable() as termination:
        from edge_decode.cli.answering import Answerer, RunOptions
        from edge_decode.cli.loading import load
        from edge_decode.cli.printing import print_records

        answerer = Answerer(load(path, options), RunOptions(**own), termination)
        print_records(answerer, termination, as_json=as_json)


def _refuse_idle_options(context: click.Context) -> None:
    """An option that would have no effect is a mistake."""
    flags = {
        str(option.name): option.opts[0]
        for option in context.command.params
        if isinstance(option, click.Option)
    }
    given = {n for n in flags if context.get_parameter_source(n) is ParameterSource.COMMANDLINE}
    for name, others in (*_EXCLUDES.items(), ("classify", given - _GOES_WITH_CLASSIFY)):
        if name in given and (both := given & others):
            raise click.UsageError(f"Give either {flags[name]} or {flags[min(both)]}, not both.")
    for name, needed in _NEEDS.items():
        if name in given and given.isdisjoint(needed):
            raise click.UsageError(f"{flags[name]} has no effect without {flags[needed[0]]}.")
