"""An order made ready for the model. It blocks, so it runs on the queue's threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edge_automata.automaton.work import interruptible
from edge_decode.decoding.sampler import Sampler
from edge_decode.interrupt import Cancel, Interrupt, Interrupted
from edge_decode.preparing.jobs import Job, Jobs
from edge_decode.prompting.messages import Prompt
from edge_decode.request import Request
from edge_decode.server.errors import ApiError, blaming
from edge_decode.server.grammars import Constraint
from edge_decode.server.limits import Limits
from edge_decode.server.orders import Order


@dataclass(frozen=True)
class Work:
    order: Order
    jobs: Sequence[Sequence[Job]]
    """By prompt, then by constraint."""
    cancel: Cancel


class Preparer:
    def __init__(self, jobs: Jobs, limits: Limits) -> None:
        self._chat_jobs, self._text_jobs = jobs, jobs.without_template()
        self._compile_seconds, self._max_tokens = limits.compile_seconds, limits.max_tokens

    def prepare(self, order: Order, cancel: Cancel) -> Work:
        """Needs no turn at the model. Whatever is wrong with the order is found here."""
        interrupt = Interrupt(self._compile_seconds, cancel)
        jobs = [
            [self._job(order, prompt, constraint, interrupt) for constraint in order.constraints]
            for prompt in order.prompts
        ]
        return Work(order, jobs, cancel)

    def _job(self, order: Order, prompt: Prompt, form: Constraint, interrupt: Interrupt) -> Job:
        jobs = self._chat_jobs if order.is_chat else self._text_jobs
        try:
            with blaming(form.param, "messages" if order.is_chat else "prompt"):
                with interruptible(interrupt.check):
                    lists = self._lists(order, form)
                request = Request(
                    prompt,
                    form.grammar,
                    min(order.max_tokens, self._max_tokens),
                    order.sampling,
                    form.describe,
                    system=form.purpose,
                    on_length=order.on_length,
                    lists=lists,
                )
                job = jobs.prepare(request, interrupt, must_finish=False)
                if order.sampling.logit_bias:
                    Sampler(order.sampling, job.vocabulary)  # which checks its ids
        except Interrupted:
            raise ApiError(
                f"the grammar took over {self._compile_seconds:g} s to compile. Simplify it, or "
                "compile it into the bundle and give its grammar_name",
                form.param,
                "compile_timeout",
            ) from None
        return job

    def _lists(self, order: Order, form: Constraint) -> dict[str, Any] | None:
        """Tools and a form beside them each take their own. The form refuses those of neither."""
        lists = order.lists or {}
        spare = lists.keys() & form.tool_lists if form is order.constraints[-1] else set(lists)
        if not spare or form.grammar is None:
            return order.lists
        spare -= self._chat_jobs.forms.get(form.grammar).grammar.lists
        return {name: values for name, values in lists.items() if name not in spare}
