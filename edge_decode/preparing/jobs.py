"""A request made ready for the model: its grammar compiled and bound, its prompt in tokens."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

from edge_automata.automaton.work import interruptible
from edge_automata.forks import delaying_forks
from edge_automata.parse import min_tokens
from edge_automata.tables.tables import Tables
from edge_automata.terms import Terms
from edge_automata.terms.binder import Binder
from edge_automata.vocabulary import Vocabulary
from edge_decode.bundle import Bundle
from edge_decode.decoding.cursors import Cursor, FreeCursor, GrammarCursor
from edge_decode.derived import derived
from edge_decode.errors import RequestError
from edge_decode.interrupt import Interrupt
from edge_decode.preparing.fitting import Fitter
from edge_decode.preparing.forms import Form, Forms
from edge_decode.prompting.encoder import PromptEncoder
from edge_decode.prompting.messages import Message, checked_messages
from edge_decode.readers import TEXT, Reader
from edge_decode.request import OnLength, Request
from edge_decode.sequences import common_length


@dataclass(frozen=True)
class Job:
    request: Request
    vocabulary: Vocabulary
    context: int
    form: Form | None
    tables: Tables | None
    """The form's, under the request's terms. None allows any tokens."""
    min_tokens: int
    messages: Sequence[Message]
    prompt: list[int]

    @property
    def budget(self) -> int:
        """The most tokens that the answer may have."""
        return min(self.request.max_tokens, self.context - len(self.prompt))

    @property
    def reader(self) -> Reader:
        return self.form.reader if self.form else TEXT

    @property
    def on_length(self) -> OnLength:
        """A cut value must not pass for a whole one, but cut free text is still of use."""
        return self.request.on_length or ("error" if self.form else "steer")

    def cursor(self) -> Cursor:
        """At the start of an answer. Beams are always steered: only finished ones can be ranked."""
        if self.tables:
            steers = self.on_length == "steer" or bool(self.request.beams)
            return GrammarCursor(self.tables, self.vocabulary, self.budget, steers)
        return FreeCursor(self.vocabulary, self.budget)


class Jobs:
    """Threads may share one, and need no turn at the model to use it."""

    def __init__(self, bundle: Bundle, vocabulary: Vocabulary, context: int) -> None:
        self.forms = Forms(bundle, vocabulary)
        self._binder = Binder(vocabulary)
        encoder = PromptEncoder(bundle.path, vocabulary)
        self._fitter = Fitter(encoder, context, max(map(len, vocabulary.token_bytes)))
        self._min_tokens = derived(partial(min_tokens, room=context))
        self._vocabulary = vocabulary
        self._context = context

    def without_template(self) -> "Jobs":
        """For prompts that the model continues as they stand. The two share their grammars."""
        plain = copy(self)
        plain._fitter = replace(self._fitter, encoder=self._fitter.encoder.without_template())
        return plain

    @delaying_forks()
    def prepare(self, request: Request, interrupt: Interrupt, must_finish: bool = True) -> Job:
        """Raises Interrupted, and whatever is wrong with the request.

        Without `must_finish`, `max_tokens` may be too few for any answer, unless it is steered.
        """
        messages = checked_messages(request.prompt)
        with interruptible(interrupt.check):
            form = self._form(request)
            tables = self._binder.bind(form.grammar if form else None, _terms(request, messages))
        least = self._min_tokens(tables) if tables else 0
        self._check_budget(request, least, must_finish or request.on_length == "steer")
        prompt = self._fitter.fit(request, messages, form, least)
        return Job(request, self._vocabulary, self._context, form, tables, least, messages, prompt)

    def reprompted(self, job: Job, messages: Sequence[Message]) -> Job:
        """The same job for another conversation."""
        prompt = self._fitter.fit(job.request, messages, job.form, job.min_tokens)
        return replace(job, messages=messages, prompt=prompt)

    def shared_prefix(self, request: Request) -> list[int]:
        """The tokens that a request like this starts with, whatever its one user message is."""
        form = self._form(request)
        first, second = (self._fitter.fit(request, checked_messages(t), form, 0) for t in "a1")
        return first[: common_length(first, second)]

    def _form(self, request: Request) -> Form | None:
        return None if request.grammar is None else self.forms.get(request.grammar)

    def _check_budget(self, request: Request, least: int, must_finish: bool) -> None:
        if least >= self._context:
            raise RequestError(
                "the grammar needs more tokens to be sure of finishing than the model's context "
                f"of {self._context} holds. Lower a minimum, or compile the grammar again"
            )
        if must_finish and request.max_tokens < least:
            raise RequestError(
                f"max_tokens is {request.max_tokens}, but the grammar needs {least} "
                "tokens to be sure of finishing. Raise max_tokens"
            )


def _terms(request: Request, messages: list[Message]) -> Terms:
    return Terms(
        lists={} if request.lists is None else request.lists,
        ban=request.ban,
        require=request.require,
        match_case=request.match_case,
        ban_tokens=request.ban_tokens,
        allow_tokens=request.allow_tokens,
        source=[message["content"] for message in messages if message["role"] in ("user", "tool")],
    )
