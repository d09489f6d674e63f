"""`edge-decode run`, which answers prompts. These are its options; `cli.answers` does the work."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edge_decode.cli.options import (
    UNCHECKED_PATH,
    RequestOptions,
    repeatable_option,
    request_options,
)
from edge_decode.signals import watch_sigterm

_CONFLICTS = {
    "stream": {"jsonl", "as_json", "validate", "beams", "confidence", "agent"},
    "agent": {"grammar", "no_describe", "validate"},
}
_ALLOWED_WITH_CLASSIFY = {
    *("classify", "grammar", "system", "no_describe", "deadline"),
    *("jsonl", "as_json", "device", "threads", "trusted_key"),
}
_NEEDS_ONE_OF = {"retries": ("validate", "grammar"), "max_turns": ("agent",)}


@click.command("run", short_help="Answer a prompt, or each line of stdin.")
@click.argument("bundle", type=UNCHECKED_PATH)
@click.argument("prompt", required=False)
@click.option("--jsonl", is_flag=True, help="Answer each line of stdin with a line of JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option("--stream", is_flag=True, help="Print the answer as it is generated.")
@request_options
@click.option(
    "--deadline",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    help="The time limit for each answer.",
)
@click.option(
    "--on-length",
    type=click.Choice(["steer", "error"], case_sensitive=False),
    help="What to do if --max-tokens is too few: steer the answer to a valid end, or fail. "
    "With a grammar, the default is to fail.",
)
@click.option(
    "--validate", metavar="MODULE:NAME", help="Check the value with a function or Pydantic model."
)
@click.option(
    "--retries",
    type=click.IntRange(min=0),
    default=2,
    help="How often to try again when a validator rejects the value.",
)
@click.option("--beams", type=click.IntRange(min=1), help="Use beam search with this many beams.")
@click.option("--confidence", is_flag=True, help="Print JSON with a probability for each field.")
@click.option(
    "--classify", is_flag=True, help="Print the probability of each label of a .choices grammar."
)
@repeatable_option(
    "--agent", metavar="MODULE:FUNCTION", help="Let the model call this function before it answers."
)
@click.option(
    "--max-turns", type=click.IntRange(min=1), default=6, help="The most turns that --agent takes."
)
def run_command(
    bundle: Path,
    prompt: str | None,
    jsonl: bool,
    as_json: bool,
    stream: bool,
    options: RequestOptions,
    **run_options: Any,
) -> None:
    """Answer PROMPT, or stdin, with the model in BUNDLE. Only the answer goes to stdout."""
    if jsonl and prompt is not None:
        raise click.UsageError("With --jsonl the prompts come from stdin. Leave out PROMPT.")
    _reject_useless_options(click.get_current_context())
    # The imports take a while, and a service manager may send SIGTERM during them.
    with watch_sigterm() if jsonl else nullcontext() as sigterm:
        from edge_decode.cli import answers
        from edge_decode.cli.loader import load_request
        from edge_decode.cli.stdio import read_prompt

        loaded = load_request(bundle, options)
        runner = answers.PromptRunner(loaded, answers.RunOptions(**run_options), sigterm)
        if sigterm:
            answers.print_jsonl_answers(runner, sigterm, as_json=as_json)
        else:
            prompt = read_prompt() if prompt is None else prompt
            as_json = as_json or run_options["confidence"]
            answers.print_answer(runner, prompt, as_json=as_json, stream=stream)


def _reject_useless_options(context: click.Context) -> None:
    """Raises UsageError for an option that would have no effect with the others that are given."""
    flags = {
        str(option.name): option.opts[0]
        for option in context.command.params
        if isinstance(option, click.Option)
    }
    given = {n for n in flags if context.get_parameter_source(n) is ParameterSource.COMMANDLINE}
    for name, others in (*_CONFLICTS.items(), ("classify", given - _ALLOWED_WITH_CLASSIFY)):
        if name in given and (both := given & others):
            raise click.UsageError(f"Give either {flags[name]} or {flags[min(both)]}, not both.")
    for name, needed in _NEEDS_ONE_OF.items():
        if name in given and given.isdisjoint(needed):
            raise click.UsageError(f"{flags[name]} has no effect without {flags[needed[0]]}.")
