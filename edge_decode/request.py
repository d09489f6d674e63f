"""A request, and the checks of its options. `Sampling` and `Terms` check their own."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from inspect import iscoroutinefunction
from math import inf
from typing import Any, Literal, TypedDict, get_args

from edge_automata import Grammar
from edge_automata.runtime import Spec, short_repr
from edge_decode.arguments import as_float, is_between, is_count, require
from edge_decode.cancellation import Cancel
from edge_decode.errors import KeywordError, RequestError
from edge_decode.sampling import Sampling

Prompt = str | Sequence[Mapping[str, Any]]
"""One user message, or a conversation in OpenAI's shape."""
GrammarLike = Spec | Grammar | str | type[Any] | dict[str, Any]
"""A spec, a compiled grammar, the name of one in the bundle, a Pydantic model or a JSON Schema."""
OnLength = Literal["steer", "error"]

GREEDY = Sampling()
MAX_RETRIES = 16
MAX_BEAMS = 32


class Keywords(TypedDict, total=False):
    """The fields of `Request` that are given by name alone, for type checkers."""

    system: str | None
    on_length: OnLength | None
    deadline: float | None
    cancel: Cancel | None
    lists: Mapping[str, Iterable[str]] | None
    ban: Iterable[str]
    require: Iterable[str]
    match_case: bool
    ban_tokens: Iterable[int]
    allow_tokens: Iterable[int] | None
    validate: Callable[[Any], object] | None
    retries: int
    beams: int | None
    confidence: bool
    decline: bool


@dataclass(frozen=True)
class Request:
    """The arguments of `Engine.generate`, and a few more for the command line and the server."""

    prompt: Prompt
    grammar: GrammarLike | None = None
    max_tokens: int = 256
    sampling: Sampling = GREEDY
    describe: bool = True
    _: KW_ONLY
    system: str | None = None
    on_length: OnLength | None = None
    deadline: float | None = None
    cancel: Cancel | None = None
    lists: Mapping[str, Iterable[str]] | None = None
    ban: Iterable[str] = ()
    require: Iterable[str] = ()
    match_case: bool = False
    ban_tokens: Iterable[int] = ()
    allow_tokens: Iterable[int] | None = None
    validate: Callable[[Any], object] | None = None
    retries: int = 2
    beams: int | None = None
    confidence: bool = False
    decline: bool = True

    # `generate` takes none of these.
    stream: bool = False
    """Whether `Engine.run` yields a delta after each forward pass, or only the last."""
    logprobs: int | None = None
    """Adds each token's log-probability to the deltas, with this many of the likeliest tokens."""
    raw_prompt: bool = False
    """Whether the model continues the prompt as it stands, with no chat template."""
    continue_final_message: bool = False
    """Whether the model goes on with the assistant's last message. The answer is the new text."""
    chat_template_kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """JSON values for variables of the chat template, such as `enable_thinking`."""
    guided: bool = True
    """Whether taught examples and the sentence encoder may narrow the grammar."""
    taught_as: str | None = None
    """The stored grammar whose examples apply, if `grammar` is a variant of it and not its name."""
    allow_any_budget: bool = False
    """Whether `max_tokens` may be too few for any answer, which is then cut short, not refused."""

    def __post_init__(self) -> None:
        if not isinstance(self.system, str | None):
            raise RequestError(f"system must be a string, not {type(self.system).__name__}")
        for name, holds, remedy in (
            ("max_tokens", is_count(self.max_tokens), "an integer, 0 or more"),
            ("sampling", isinstance(self.sampling, Sampling), "a Sampling(...)"),
            ("on_length", self.on_length in (None, *get_args(OnLength)), "'steer' or 'error'"),
            ("deadline", self.deadline is None or is_between(self.deadline, 0, inf), "seconds"),
            ("cancel", self.cancel is None or _is_cancel(self.cancel), "a threading.Event"),
            ("validate", self.validate is None or callable(self.validate), "a function"),
            (
                "retries",
                is_count(self.retries) and self.retries <= MAX_RETRIES,
                f"an integer from 0 to {MAX_RETRIES}",
            ),
            (
                "beams",
                self.beams is None or (is_count(self.beams, 1) and self.beams <= MAX_BEAMS),
                f"an integer from 1 to {MAX_BEAMS}",
            ),
            ("confidence", isinstance(self.confidence, bool), "True or False"),
            ("decline", isinstance(self.decline, bool), "True or False"),
        ):
            require(holds, name, getattr(self, name), remedy)
        # Arithmetic keeps a NumPy scalar's type: an int8 would overflow, a float32 round the clock.
        object.__setattr__(self, "max_tokens", int(self.max_tokens))
        if self.deadline is not None:
            object.__setattr__(self, "deadline", as_float(self.deadline))
        if iscoroutinefunction(self.validate):
            raise RequestError("validate is async, so no verdict would come. Give a plain def")
        if self.stream and (self.validate or self.beams):
            option = "validate" if self.validate else "beams"
            raise RequestError(f"a stream cannot take text back. Use generate with {option}")
        for name in ("temperature", "top_k", "top_p", "min_p") if self.beams else ():
            if getattr(self.sampling, name) != getattr(GREEDY, name):
                raise RequestError(f"beams draw nothing at random. Leave out {name}, or beams")


def _is_cancel(value: object) -> bool:
    """Refuses the class `Event` itself, which also has an `is_set`."""
    return isinstance(value, Cancel) and not isinstance(value, type)


def refuse_unknown(names: Iterable[str]) -> None:
    """Raises KeywordError unless each name is an argument of `Engine.generate`."""
    known = ["prompt", "grammar", "max_tokens", "sampling", "describe", *Keywords.__annotations__]
    for name in names:
        if name in Sampling.__dataclass_fields__:
            raise KeywordError(f"{name} is no argument. Give sampling=Sampling({name}=...)")
        if name not in known:
            raise KeywordError(
                f"{short_repr(name)} is no argument. Give any of: {', '.join(known)}"
            )


def freeze_iterators(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options with each iterator as a tuple, so that one request does not use it up."""
    kept = _freeze(options)
    if isinstance(kept.get("lists"), Mapping):
        kept["lists"] = _freeze(kept["lists"])
    return kept


def _freeze(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(it) if isinstance(it, Iterator) else it for name, it in values.items()}
