"""Measures how often an answer is right, under each way of asking for it.

Answers held-out tool calls and voice intents, stores each answer, and prints tables of all that are
stored. With no bundle it only prints. Needs edge-decode[cpu], json-repair, jsonschema and scipy.

    python scripts/bench/accuracy.py DATA build/demo --count 100
"""

from pathlib import Path
from typing import get_args

import click
from quality.cases import AccuracyCase, Kind, read_cases
from quality.recipes import RECIPES, RecipeContext
from quality.report import AnswerStore, format_report
from tqdm import tqdm

from edge_decode import Engine

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def answer_missing(
    context: RecipeContext, model: str, jobs: list[tuple[AccuracyCase, str]], store: AnswerStore
) -> None:
    stored = {recipe: store.read(model, recipe) for recipe in RECIPES}
    missing = [(case, recipe) for case, recipe in jobs if case.id not in stored[recipe]]
    for case, recipe in tqdm(missing, desc=model, disable=None):
        store.add(model, recipe, RECIPES[recipe](context, case))


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("bundles", type=FOLDER, nargs=-1)
@click.option("--count", type=click.IntRange(1), help="Tasks of each kind. Default: all.")
@click.option("--kind", "kinds", type=click.Choice(get_args(Kind)), multiple=True)
@click.option("--recipe", "recipes", type=click.Choice(list(RECIPES)), multiple=True)
@click.option("--tuning", is_flag=True, help="Use the tuning split, not the held-out one.")
@click.option("--threads", type=click.IntRange(1))
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/accuracy",
    help="Holds BUNDLE/RECIPE.jsonl. Delete a file to run its tasks again.",
)
def main(
    data: Path,
    bundles: tuple[Path, ...],
    count: int | None,
    kinds: tuple[Kind, ...],
    recipes: tuple[str, ...],
    tuning: bool,
    threads: int | None,
    results: Path,
) -> None:
    cases = read_cases(data)
    part = [case for case in cases if case.is_held_out != tuning]
    examples = [case for case in cases if case.example_answer and not case.is_held_out]
    jobs = [
        (case, recipe)
        for kind in kinds or get_args(Kind)
        for case in [case for case in part if case.kind == kind][:count]
        for recipe in recipes or RECIPES
    ]
    store = AnswerStore(results)
    for bundle in bundles:
        context = RecipeContext(Engine.load(bundle, threads=threads), examples)
        answer_missing(context, bundle.resolve().name, jobs, store)
    print(format_report(store, part))


if __name__ == "__main__":
    main()
