"""`edge-decode inspect`."""

from dataclasses import asdict
from pathlib import Path

import click

from edge_decode.cli import reporting


@click.command("inspect", short_help="Show a bundle or a grammar.")
@click.argument("subject", metavar="BUNDLE|GRAMMAR")
@click.option("--bundle", type=reporting.PATH, help="The bundle that GRAMMAR is in, or is for.")
@reporting.tokenizer_option
@click.option("--samples", type=click.IntRange(0, 1000), default=3, help="Random answers to show.")
@click.option("--seed", default=0, help="The same seed gives the same samples.")
@reporting.json_option
def command(
    subject: str,
    bundle: Path | None,
    tokenizer: Path | None,
    samples: int,
    seed: int,
    as_json: bool,
) -> None:
    """Show a bundle and its grammars, or one grammar: sizes, the shortest answer and samples.

    GRAMMAR is a name in --bundle, or one source as for `compile`. No model runs: samples are
    random walks through the masks.
    """
    from edge_automata.review.survey import Draws
    from edge_decode.building.inspecting import survey_of
    from edge_decode.cli.inspecting import lines_of

    survey = survey_of(subject, bundle, tokenizer, Draws(samples, seed))
    if survey is None:
        raise click.UsageError("With a grammar, give either --bundle or --tokenizer.")
    if as_json:
        reporting.print_json(asdict(survey))
    else:
        click.echo("\n".join(lines_of(survey)))
