"""From what was typed to an engine and a request."""

import logging
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from edge_automata import GrammarError, Tools
from edge_automata.sources import Source, is_source, read_source
from edge_automata.sources.text import in_file, read_lines
from edge_automata.specs import Spec, pydantic_model_of
from edge_decode import Engine, RequestError, Sampling
from edge_decode.bundle import Bundle
from edge_decode.cli.options import RequestOptions
from edge_decode.engine import parts_of
from edge_decode.request import Request


@dataclass(frozen=True)
class Loaded:
    engine: Engine
    request: Request
    """With an empty prompt. Its fields are the arguments of `Engine.generate`."""
    model: str | None = None
    """The `module:name` of the Pydantic model that the grammar was made from."""

    def spec(self) -> Spec | None:
        jobs, grammar = parts_of(self.engine)[0], self.request.grammar
        return None if grammar is None else jobs.forms.get(grammar).grammar.spec


def load(path: Path, options: RequestOptions) -> Loaded:
    """Files and options are checked first, since the model is slow to load."""
    request = _request(options)
    source = _source(path, options.grammar)
    if sys.stderr.isatty():  # elsewhere the choice of device is told only if it is a warning
        logging.basicConfig(format="%(message)s")
        logging.getLogger("edge_decode").setLevel(logging.INFO)
    engine = Engine.load(path, options.device, options.threads, trusted_key=options.trusted_key)
    grammar = source.grammar(engine.vocabulary, precompute=False) if source else options.grammar
    model = source.origin if source and source.spec and pydantic_model_of(source.spec) else None
    loaded = Loaded(engine, replace(request, grammar=grammar), model)
    if options.tool_choice is None and not options.parallel_calls:
        return loaded
    return replace(loaded, request=replace(request, grammar=_chosen(loaded.spec(), options)))


def _request(options: RequestOptions) -> Request:
    return Request(
        "",
        max_tokens=options.max_tokens,
        sampling=Sampling(
            options.temperature,
            options.seed,
            top_k=options.top_k,
            top_p=options.top_p,
            min_p=options.min_p,
            repetition_penalty=options.repetition_penalty,
            presence_penalty=options.presence_penalty,
            frequency_penalty=options.frequency_penalty,
            logit_bias=dict[int | str, float]([*options.bias, *options.bias_token]),
            stop=options.stop,
        ),
        describe=not options.no_describe,
        system=options.system,
        lists=_lists(options.lists),
        ban=options.ban,
        require=options.require,
        match_case=options.match_case,
        ban_tokens=options.ban_tokens or (),
        allow_tokens=options.allow_tokens,
    )


def _lists(files: tuple[tuple[str, Path], ...]) -> dict[str, list[str]]:
    """Files under one name add up."""
    lists: dict[str, list[str]] = {}
    for name, file in files:
        try:
            lists.setdefault(name, []).extend(read_lines(file))
        except GrammarError as error:
            raise in_file(error, file) from error
    return lists


def _source(path: Path, grammar: str | None) -> Source | None:
    """None for a name, which the engine loads or reports."""
    is_file = grammar and is_source(grammar) and grammar not in Bundle.open(path).grammar_names()
    return read_source(grammar) if grammar and is_file else None


def _chosen(spec: Spec | None, options: RequestOptions) -> Tools:
    if not isinstance(spec, Tools):
        raise RequestError(
            "--tool-choice and --parallel-calls need tools. Give --grammar a .tools.json file, "
            "or the name of one in the bundle"
        )
    choice = spec.tool_choice if options.tool_choice is None else options.tool_choice
    return Tools(spec.tools, choice, spec.parallel or options.parallel_calls, spec.format)
