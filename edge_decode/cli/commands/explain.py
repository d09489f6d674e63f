"""`edge-decode explain`."""

from dataclasses import replace
from pathlib import Path

import click

from edge_decode.cli.options import RequestOptions, request_options
from edge_decode.cli.reporting import json_option, print_json


@click.command("explain", short_help="Show what the mask did to one answer.")
@click.argument("bundle", type=Path)
@click.argument("prompt", required=False)
@request_options
@json_option
def command(bundle: Path, prompt: str | None, options: RequestOptions, as_json: bool) -> None:
    """Answer PROMPT, or stdin, as `run` does, and show what the mask did at each token."""
    from edge_decode.cli.explaining import record, report
    from edge_decode.cli.lines import has_colour, read_prompt, write_line
    from edge_decode.cli.loading import load
    from edge_decode.engine import parts_of
    from edge_decode.scoring.explanation import explain

    loaded = load(bundle, options)
    request = replace(loaded.request, prompt=read_prompt() if prompt is None else prompt)
    explanation = explain(*parts_of(loaded.engine), request)
    if as_json:
        print_json(record(explanation))
    else:
        text = report(explanation)
        write_line(text if has_colour() else click.unstyle(text))
