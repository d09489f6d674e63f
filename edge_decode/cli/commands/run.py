"""`edge-decode run`."""

import sys
from pathlib import Path
from typing import Any

import click

CUT_SHORT = 3


@click.command("run", short_help="Answer a prompt, or each line of stdin.")
@click.argument("bundle", type=Path)
@click.argument("prompt", required=False)
@click.option(
    "--grammar",
    metavar="NAME|FILE",
    help="A grammar in the bundle, or a source to compile now. Without it the answer is free text.",
)
@click.option("--system", metavar="TEXT", help="Instructions that go before each prompt.")
@click.option("--max-tokens", type=click.IntRange(min=0), default=256, help="The answer's budget.")
@click.option(
    "--temperature", type=click.FloatRange(min=0), default=0.0, help="0 picks the likeliest token."
)
@click.option("--seed", type=click.IntRange(min=0), help="Makes sampled answers repeatable.")
@click.option("--device", default="auto", help="auto, cpu or cuda.")
@click.option("--threads", type=click.IntRange(min=1), help="CPU threads for the model.")
@click.option("--trusted-key", metavar="PEM", type=Path, help="Demand this public key's signature.")
@click.option("--jsonl", is_flag=True, help="Answer each line of stdin with a line of JSON.")
def command(bundle: Path, prompt: str | None, jsonl: bool, **options: Any) -> None:
    """Answer PROMPT, or stdin, with the model in BUNDLE. Only the answer goes to stdout."""
    if jsonl and prompt is not None:
        raise click.UsageError("With --jsonl the prompts come from stdin. Leave out PROMPT.")

    from edge_decode.cli.answering import Answerer, RunOptions, read_prompt, write_line

    answerer = Answerer(bundle, RunOptions(**options))
    if jsonl:
        answerer.answer_lines()
        return
    result = answerer.answer(read_prompt() if prompt is None else prompt)
    write_line(result.text)
    if result.finish_reason == "length":
        where = ", ".join(pointer or "its end" for pointer in result.steered) or "its end"
        click.echo(
            f"Warning: the answer was cut short at {where}. "
            "Raise --max-tokens, or shorten the prompt if it fills the context.",
            err=True,
        )
        sys.exit(CUT_SHORT)
