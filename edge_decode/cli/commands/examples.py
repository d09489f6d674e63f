"""The commands that take labelled examples: `teach` learns from them, and `eval` measures."""

import sys
from pathlib import Path

import click

from edge_decode.cli.options import (
    UNCHECKED_PATH,
    RequestOptions,
    json_option,
    list_option,
    max_wrong_option,
    request_options,
)
from edge_decode.cli.reports import print_json, show_progress

_SHARE = click.FloatRange(0, 1)


@click.command("eval", short_help="Measure how often the answers to labelled examples are right.")
@click.argument("bundle", type=UNCHECKED_PATH)
@click.argument("data", type=UNCHECKED_PATH)
@click.option("--min-right", metavar="SHARE", type=_SHARE, help="Fail if a smaller share is right.")
@click.option(
    "--max-wrong",
    metavar="SHARE",
    type=_SHARE,
    help="Fail if a larger share is wrong but answered.",
)
@json_option
@request_options
def eval_command(
    bundle: Path,
    data: Path,
    min_right: float | None,
    max_wrong: float | None,
    as_json: bool,
    options: RequestOptions,
) -> None:
    """Answer each example in DATA under --grammar, and compare the answer with its label.

    DATA is JSON lines of {"prompt": ..., "value": ...}, where null means that the prompt should be
    declined. OpenAI's {"messages": [...]} lines work too, and so does CSV with a prompt column and
    a column for each field. BUNDLE is not changed.
    """
    if options.grammar is None:
        raise click.UsageError("Give --grammar: the name of one in the bundle, or a file.")
    from tqdm import tqdm

    from edge_decode.cli import stdio
    from edge_decode.cli.loader import load_request
    from edge_decode.request import Keywords
    from edge_decode.tools.evaluate import evaluate
    from edge_decode.tools.labelled import read_examples

    loaded = load_request(bundle, options)
    engine, grammar = loaded.engine, loaded.request.grammar
    assert grammar is not None
    names = ("max_tokens", "sampling", "describe", "taught_as", *Keywords.__annotations__)
    keywords = {name: getattr(loaded.request, name) for name in names}
    examples = read_examples(data, engine.compile(grammar), keywords["lists"])
    with tqdm(examples, unit="line", disable=None, leave=False) as shown:
        report = evaluate(engine, grammar, shown, **keywords)
    if as_json:
        print_json(report.to_json())
    else:
        stdio.write_line(str(report))
    if misses := report.find_misses(min_right, max_wrong):
        click.echo("\n".join(f"Failed: {miss}." for miss in misses), err=True)
        sys.exit(1)


@click.command("teach", short_help="Learn from labelled examples, and store that with a grammar.")
@click.argument("bundle", type=UNCHECKED_PATH)
@click.argument("data", type=UNCHECKED_PATH)
@click.option("--grammar", metavar="NAME", required=True, help="A grammar in the bundle.")
@max_wrong_option
@list_option
@json_option
def teach_command(
    bundle: Path,
    data: Path,
    grammar: str,
    max_wrong: float | None,
    lists: tuple[tuple[str, Path], ...],
    as_json: bool,
) -> None:
    """Learn from the examples in DATA, for every later request with --grammar.

    DATA is as for `eval`. It replaces any examples that the grammar had. The report says what to
    expect, from examples that were held out.
    """
    from edge_automata import Vocabulary
    from edge_decode.bundle.reader import Bundle
    from edge_decode.cli import stdio
    from edge_decode.cli.loader import read_lists
    from edge_decode.tools.labelled import read_examples
    from edge_decode.tools.teach import teach

    opened, values = Bundle.open(bundle), read_lists(lists)
    opened.require_grammar(grammar)
    compiled = opened.load_grammar(grammar, Vocabulary.load(bundle))
    examples = read_examples(data, compiled, values)
    with show_progress() as show:
        report = teach(bundle, grammar, examples, max_wrong, lists=values, progress=show)
    if as_json:
        print_json(report.to_json())
    else:
        stdio.write_line(str(report))
