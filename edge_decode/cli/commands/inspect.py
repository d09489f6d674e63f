"""`edge-decode inspect`."""

import os
from dataclasses import asdict
from pathlib import Path

import click

from edge_decode.cli import tables


@click.command("inspect", short_help="Show a bundle or a grammar.")
@click.argument("subject", metavar="BUNDLE|GRAMMAR")
@click.option("--bundle", type=tables.PATH, help="The bundle that GRAMMAR is in, or is for.")
@tables.tokenizer_option
@click.option("--samples", type=click.IntRange(0, 1000), default=3, help="Random answers to show.")
@click.option("--seed", default=0, help="The same seed gives the same samples.")
@tables.json_option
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
    from edge_automata.review.survey import Survey
    from edge_decode.building import inspecting
    from edge_decode.bundle import Bundle

    draws = inspecting.Draws(samples, seed)
    if not (bundle or tokenizer):
        bundle = inspecting.bundle_around(subject)
    survey: inspecting.BundleSurvey | Survey
    if bundle and not tokenizer:
        survey = inspecting.survey_grammar(subject, bundle, Bundle.open(bundle), draws)
    elif tokenizer and not bundle:
        survey = inspecting.survey_grammar(subject, tokenizer, None, draws)
    elif bundle or os.path.isfile(subject):  # noqa: PTH113 (Path.is_file raises on some names)
        raise click.UsageError("With a grammar, give either --bundle or --tokenizer.")
    else:
        survey = inspecting.survey_bundle(Path(subject), draws)
    if as_json:
        tables.print_json(asdict(survey))
    else:
        click.echo("\n".join(inspecting.lines_of(survey)))
