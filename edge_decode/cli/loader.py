"""Turns the options of `run` and `explain` into a loaded engine and a request."""

import logging
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from edge_automata import GrammarError, Tools
from edge_automata.runtime import Spec
from edge_automata.sources import GrammarSource, attach_file, is_source, read_lines, read_source
from edge_decode import Engine, RequestError, Sampling
from edge_decode.bundle.reader import Bundle
from edge_decode.cli.options import RequestOptions
from edge_decode.request import Request


@dataclass(frozen=True)
class LoadedRequest:
    """A request that lacks only its prompt, and the engine that will answer it."""

    engine: Engine
    request: Request
    pydantic_model: str | None = None
    """The `module:name` of the Pydantic model that the grammar was made from."""

    def get_spec(self) -> Spec | None:
        """Returns the spec that the grammar was compiled from, or None for free text."""
        grammar = self.request.grammar
        return None if grammar is None else self.engine.compile(grammar).spec


def load_request(path: Path, options: RequestOptions) -> LoadedRequest:
    """Loads the bundle at `path`. That is slow, so files and options are checked first."""
    request = _build_request(options)
    source = _read_grammar_file(path, options.grammar)
    if sys.stderr.isatty():  # otherwise the choice of device is logged only if it is a warning
        logging.basicConfig(format="%(message)s")
        logging.getLogger("edge_decode").setLevel(logging.INFO)
    engine = Engine.load(path, options.device, options.threads, trusted_key=options.trusted_key)
    grammar = source.compile(engine.vocabulary, precompute=False) if source else options.grammar
    model = source.origin if source and source.pydantic_model else None
    loaded = LoadedRequest(engine, replace(request, grammar=grammar), model)
    if options.tool_choice is None and not options.parallel_calls:
        return loaded
    tools = _apply_tool_options(loaded.get_spec(), options)
    return replace(
        loaded,
        request=replace(request, grammar=tools, taught_as=None if source else options.grammar),
    )


def _build_request(options: RequestOptions) -> Request:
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
        decline=not options.no_decline,
        lists=read_lists(options.lists),
        ban=options.ban,
        require=options.require,
        match_case=options.match_case,
        ban_tokens=options.ban_tokens or (),
        allow_tokens=options.allow_tokens,
    )


def read_lists(files: tuple[tuple[str, Path], ...]) -> dict[str, list[str]]:
    """Returns the values of each list slot. Files that are given the same name are joined."""
    lists: dict[str, list[str]] = {}
    for name, file in files:
        try:
            lists.setdefault(name, []).extend(read_lines(file))
        except GrammarError as error:
            raise attach_file(error, file) from error
    return lists


def _read_grammar_file(path: Path, grammar: str | None) -> GrammarSource | None:
    """Reads --grammar if it is a file or a Pydantic model. A name is left to the engine."""
    is_file = grammar and is_source(grammar) and grammar not in Bundle.open(path).list_grammars()
    return read_source(grammar) if grammar and is_file else None


def _apply_tool_options(spec: Spec | None, options: RequestOptions) -> Tools:
    if not isinstance(spec, Tools):
        raise RequestError(
            "--tool-choice and --parallel-calls need tools. Give --grammar a .tools.json file, "
            "or the name of one in the bundle"
        )
    choice = spec.tool_choice if options.tool_choice is None else options.tool_choice
    return Tools(spec.tools, choice, spec.parallel or options.parallel_calls, spec.format)
