"""The options and the output that the reporting commands share."""

import json
from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)

sources_argument = click.argument("sources", metavar="SRC...", nargs=-1, required=True)
tokenizer_option = click.option(
    "--tokenizer", type=PATH, help="In place of a bundle: a tokenizer.json or a model folder."
)
output_option = click.option(
    "-o", "--output", type=PATH, help="With --tokenizer: the folder for the tables."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def print_json(record: object) -> None:
    click.echo(json.dumps(record, indent=2))
