"""Prepares a request: compiles and binds its grammar, and fits its prompt into the context."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain

from edge_automata import JsonSchema, Terms, Tools, Vocabulary
from edge_automata.runtime import (
    BoundGrammar,
    BudgetMatcher,
    GrammarBinder,
    Spec,
    delaying_forks,
    detect_tool_format,
    interruptible,
)
from edge_decode.bundle.reader import Bundle
from edge_decode.cancellation import Interrupt
from edge_decode.errors import ContextError, RequestError
from edge_decode.examples.guidance import Guidance, Question
from edge_decode.examples.guide import Guide
from edge_decode.examples.narrowing import keep_tools
from edge_decode.examples.predictor import Predictor
from edge_decode.examples.tool_search import rank_tools
from edge_decode.inputs.chat import PromptEncoder, TemplateOptions, join_paragraphs
from edge_decode.inputs.constraint import Constraint, ConstraintCache
from edge_decode.inputs.describe import write_example_turns
from edge_decode.inputs.guided import GuidanceApplier, has_word_terms
from edge_decode.inputs.messages import Message, check_messages
from edge_decode.model.stats import StatsTracker
from edge_decode.parsers import TEXT, Parser
from edge_decode.request import OnLength, Request

MAX_CHARACTERS = 2_000_000
"""The limit on a prompt. It is more than a context of 128k tokens holds."""
_CHARACTERS_PER_TOKEN = 16
"""More than real text has. A longer description is refused without being tokenized."""
_TOOLS = ("the list of tools", "Give fewer tools, shorten their descriptions or the prompt")
_GRAMMAR = ("the description of the grammar", "Shorten the grammar or the prompt")


@dataclass(frozen=True)
class PreparedRequest:
    """A request that has passed every check, and needs only the model."""

    request: Request
    tracker: StatsTracker
    vocabulary: Vocabulary
    context: int
    constraint: Constraint | None
    """None if the request has no grammar."""
    grammar: BoundGrammar
    """The constraint's grammar as guidance narrowed it, or free text, under the request's terms."""
    messages: Sequence[Message]
    prompt: list[int]
    fallback: PreparedRequest | None = None
    """For tools that may be called or not: what to answer instead if the model starts with text."""
    terms: Terms = field(default_factory=Terms)
    guidance: Guidance = field(default_factory=Guidance)
    """What was known before the model ran. Its `refusal` is set only if the request is declined."""
    guide: Guide | None = None
    given: Sequence[int] = ()
    """The tokens of the whole answer, if the guidance leaves the model nothing to do."""

    @property
    def budget(self) -> int:
        """The most tokens that the answer may have."""
        return min(self.request.max_tokens, self.context - len(self.prompt))

    @property
    def parser(self) -> Parser:
        return self.constraint.parser if self.constraint else TEXT

    @property
    def on_length(self) -> OnLength:
        """A cut value must not pass for a whole one, but cut free text is still of use."""
        return self.request.on_length or ("error" if self.constraint else "steer")

    @property
    def has_word_terms(self) -> bool:
        """Whether words or tokens are banned or required, which asks to overrule the model."""
        return has_word_terms(self.terms)

    @property
    def spec(self) -> Spec | None:
        return self.constraint.grammar.spec if self.constraint else None

    @property
    def is_greedy_json(self) -> bool:
        """Whether it asks for the best JSON answer, and not for the model's own distribution."""
        is_greedy = not (self.request.sampling.temperature or self.request.beams)
        return is_greedy and isinstance(self.spec, JsonSchema | Tools)

    @property
    def copies_arguments(self) -> bool:
        """Whether its values should come from the input, and no examples say which do."""
        has_learned = self.guidance.examples or self.guidance.tuned_as
        return self.is_greedy_json and isinstance(self.spec, Tools) and not has_learned

    def new_matcher(self) -> BudgetMatcher:
        """Beams are always steered, since only finished ones can be ranked."""
        steers = self.on_length == "steer" or bool(self.request.beams)
        return self.grammar.matcher(self.budget, steers)

    def repeat(self, index: int, interrupt: Interrupt) -> PreparedRequest:
        """Returns a copy for one more answer to the same prompt, with its own clock and seed."""
        sampling = self.request.sampling
        if sampling.seed is not None:
            sampling = replace(sampling, seed=sampling.seed + index)
        return replace(
            self,
            request=replace(self.request, sampling=sampling),
            tracker=StatsTracker(interrupt),
            fallback=self.fallback and self.fallback.repeat(index, interrupt),
        )


class RequestPreparer:
    """Threads may share one. It never waits for the model."""

    def __init__(self, bundle: Bundle, vocabulary: Vocabulary, context: int) -> None:
        self.constraints = constraints = ConstraintCache(bundle, vocabulary)
        # Not through `self`: a reference cycle would keep the bundle open after its engine is gone.
        self.guide = Guide(bundle, lambda name: constraints.get(name).grammar)
        self._binder = GrammarBinder(vocabulary, context)
        self._encoder = PromptEncoder(bundle.path, vocabulary)
        self._vocabulary = vocabulary
        self._context = context
        longest_token = max(map(len, vocabulary.token_bytes))
        self._max_characters = min(context * longest_token, MAX_CHARACTERS)

    @delaying_forks()
    def prepare(
        self, request: Request, tracker: StatsTracker, predictor: Predictor | None = None
    ) -> PreparedRequest:
        """Raises whatever is wrong with the request, or Interrupted."""
        messages = check_messages(request.prompt)
        with interruptible(tracker.interrupt.check):
            constraint = None if request.grammar is None else self.constraints.get(request.grammar)
            terms = _collect_terms(request, messages)
            grammar = self._binder.bind(constraint.grammar if constraint else None, terms)
            self._check_budget(request, grammar.min_tokens)
            self._check_size(messages, request.system or "")
            prepared = PreparedRequest(
                request,
                tracker,
                self._vocabulary,
                self._context,
                constraint,
                grammar,
                messages,
                [],
                terms=terms,
                guide=self.guide,
            )
            if constraint and request.guided and not request.raw_prompt:
                guidance = self._find_guidance(prepared, constraint, predictor)
                prepared = prepared if guidance == Guidance() else self._apply(prepared, guidance)
            return self._fit_tools(prepared)

    def with_messages(self, old: PreparedRequest, messages: Sequence[Message]) -> PreparedRequest:
        """Returns the same request for another conversation. Raises RequestError.

        The model then writes all of the answer, since what the examples said has been refused.
        """
        kept = old.guidance
        guidance = Guidance(
            described=kept.described, examples=kept.examples, tuned_as=kept.tuned_as
        )
        return self.with_guidance(replace(old, messages=messages), guidance)

    def with_guidance(self, old: PreparedRequest, guidance: Guidance) -> PreparedRequest:
        """Returns the same request under other guidance. Raises RequestError."""
        new = self._apply(old, guidance) if old.constraint else old
        return replace(new, prompt=self._tokenize_guided(new))

    def tokenize_without_terms(self, request: Request) -> list[int]:
        """Returns a request's prompt, without the lists that its grammar may need."""
        constraint = None if request.grammar is None else self.constraints.get(request.grammar)
        free, name = self._binder.bind(None, Terms()), request.grammar
        if isinstance(name, str) and self.guide.is_tuned(name):
            request = _name_grammar(request, name)
        return self._tokenize(request, check_messages(request.prompt), constraint, free)

    def _find_guidance(
        self, prepared: PreparedRequest, constraint: Constraint, predictor: Predictor | None
    ) -> Guidance:
        request = prepared.request
        spec, check = constraint.grammar.spec, prepared.tracker.interrupt.check
        name = request.grammar if isinstance(request.grammar, str) else request.taught_as
        knows_tools = detect_tool_format(self._vocabulary) is not None
        question = Question(spec, prepared.messages, prepared.terms, knows_tools, check, name)
        return self.guide.guide(question, predictor)

    def _apply(self, prepared: PreparedRequest, guidance: Guidance) -> PreparedRequest:
        assert prepared.constraint
        request = prepared.request
        guidance = replace(guidance, answer=None) if request.beams else guidance
        applier = GuidanceApplier(self.constraints, self._binder, self._vocabulary, prepared.terms)
        guidance, grammar, given = applier.apply(prepared.constraint, guidance)
        if grammar.min_tokens > request.max_tokens and prepared.on_length == "steer":
            grammar = applier.bind(prepared.constraint.grammar)  # or steering could not finish
        guidance = guidance if request.decline else replace(guidance, refusal=None)
        return replace(prepared, grammar=grammar, guidance=guidance, given=given)

    def _tokenize_guided(self, prepared: PreparedRequest) -> list[int]:
        """Describes only the likely tools, and shows as many examples as leave the answer room."""
        request, guidance, messages = prepared.request, prepared.guidance, prepared.messages
        request = _name_grammar(request, guidance.tuned_as) if guidance.tuned_as else request
        shown = (
            self.constraints.get(guidance.described) if guidance.described else prepared.constraint
        )
        at = int(messages[0]["role"] == "system")
        for first in range(len(guidance.examples) if shown else 0):
            assert shown
            turns = check_messages(
                write_example_turns(shown.grammar.spec, guidance.examples[first:])
            )
            with suppress(RequestError):  # too long, or a model that takes no conversation
                conversation = [*messages[:at], *turns, *messages[at:]]
                prompt = self._tokenize(request, conversation, shown, prepared.grammar)
                if len(prompt) + min(request.max_tokens, self._context // 4) <= self._context:
                    return prompt
        return self._tokenize(request, messages, shown, prepared.grammar)

    def _fit_tools(self, prepared: PreparedRequest) -> PreparedRequest:
        """Adds the prompt. If its tools leave the answer no room, only the nearest ones stay."""
        room = min(prepared.request.max_tokens, self._context // 16)
        fitted, errors = None, []
        for each in chain([prepared], self._keep_fewer_tools(prepared)):
            try:
                fitted = replace(each, prompt=self._tokenize_guided(each))
            except ContextError as error:
                errors.append(error)
            if fitted and fitted.budget >= room:
                break
        if fitted is None:
            raise errors[-1]
        return fitted

    def _keep_fewer_tools(self, prepared: PreparedRequest) -> Iterator[PreparedRequest]:
        """Yields the request with the nearer half of its tools, again and again."""
        request, guidance = prepared.request, prepared.guidance
        spec = guidance.described or prepared.spec
        is_open = isinstance(spec, Tools) and spec.tool_choice in ("auto", "required")
        if not (is_open and request.guided and request.describe) or guidance.examples:
            return
        assert isinstance(spec, Tools)
        latest = [it["content"] for it in prepared.messages if it["role"] == "user"][:-4:-1]
        text, encoder = " ".join(latest), self.guide.encoder
        if not (encoder and text and encoder.can_read(text)):
            return
        ranking = rank_tools(encoder, spec.tools, text, True, prepared.tracker.interrupt.check)
        calls = (call for each in prepared.messages for call in each.get("tool_calls", ()))
        needed = ranking.likely.union(call["function"]["name"] for call in calls)
        nearest = list(ranking.similarities)
        while nearest := nearest[: len(nearest) // 2]:
            described = keep_tools(spec, needed.union(nearest), must_call=False)
            yield self._apply(prepared, replace(guidance, described=described))

    def _check_budget(self, request: Request, min_tokens: int) -> None:
        if min_tokens >= self._context:
            raise RequestError(
                "the grammar needs more tokens to be sure of finishing than the model's context "
                f"of {self._context} holds. Lower a minimum, or compile the grammar again"
            )
        is_allowed = request.allow_any_budget and request.on_length != "steer"
        if request.max_tokens < min_tokens and not is_allowed:
            raise RequestError(
                f"max_tokens is {request.max_tokens}, but the grammar needs {min_tokens} "
                "tokens to be sure of finishing. Raise max_tokens"
            )

    def _tokenize(
        self,
        request: Request,
        messages: Sequence[Message],
        constraint: Constraint | None,
        grammar: BoundGrammar,
    ) -> list[int]:
        """Returns the prompt, which leaves room for the shortest answer. Raises ContextError."""
        system, room = request.system or "", max(grammar.min_tokens, 1)
        self._check_size(messages, system)
        # Bans allow no control token, so under them a thinking block could never be closed.
        free = TemplateOptions(thinking="template" if grammar.is_free else "off")
        options = replace(
            constraint.template if constraint else free,
            is_raw=request.raw_prompt,
            continues=request.continue_final_message,
            variables=request.chat_template_kwargs,
        )
        if not (constraint and request.describe):
            return self._tokenize_undescribed(messages, system, options, room)
        characters = len(constraint.description) + len(str(options.tools))
        described = None
        if characters <= _CHARACTERS_PER_TOKEN * self._context:
            full_system = join_paragraphs(system, constraint.description)
            described = self._encoder.encode(messages, full_system, options)
            if len(described) + room <= self._context:
                return described
        prompt = len(self._tokenize_undescribed(messages, system, options, room))
        size = f"{len(described) - prompt:,} tokens" if described else f"{characters:,} characters"
        what, remedy = _TOOLS if options.call_format else _GRAMMAR
        raise ContextError(
            f"{what} takes {size}, the prompt {prompt:,} tokens and the answer at least {room}, "
            f"but the model's context holds {self._context:,}. {remedy}, or keep it out of the "
            'prompt with describe=False (--no-describe, or "describe": false) and say in the '
            "system prompt what to answer"
        )

    def _tokenize_undescribed(
        self, messages: Sequence[Message], system: str, options: TemplateOptions, room: int
    ) -> list[int]:
        tokens = self._encoder.encode(messages, system, replace(options, tools=()))
        if len(tokens) + room > self._context:
            raise ContextError(
                f"the prompt takes {len(tokens)} tokens and the answer at least {room}, but the "
                f"model's context holds {self._context}. Shorten the prompt"
            )
        return tokens

    def _check_size(self, messages: Sequence[Message], system: str) -> None:
        """Refuses what cannot fit before tokenizing, which holds the GIL and has no deadline."""
        size = sum(len(m["content"]) + len(str(m.get("tool_calls", ""))) for m in messages)
        size += len(system) + sum(len(m.get("reasoning_content", "")) for m in messages)
        if size > self._max_characters or len(messages) > self._context:
            raise ContextError(
                f"the prompt has {size:,} characters in {len(messages):,} message(s), but the "
                f"model's context holds {self._context} tokens. Shorten the prompt"
            )


def _name_grammar(request: Request, name: str) -> Request:
    """For a tuned model, the grammar's name replaces its description."""
    return replace(request, system=join_paragraphs(request.system or "", name), describe=False)


def _collect_terms(request: Request, messages: list[Message]) -> Terms:
    return Terms(
        lists={} if request.lists is None else request.lists,
        ban=request.ban,
        require=request.require,
        match_case=request.match_case,
        ban_tokens=request.ban_tokens,
        allow_tokens=request.allow_tokens,
        source=[message["content"] for message in messages if message["role"] in ("user", "tool")],
    )
