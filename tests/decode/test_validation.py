import numpy as np
import pydantic
import pytest

from edge_automata import Regex
from edge_decode import AnswerError, LengthError, RequestError
from edge_decode.request import Request
from tests.decode.scripted import Trip, script

DIGIT = {"type": "integer", "minimum": 0, "maximum": 9}


class Range(pydantic.BaseModel):
    low: int
    high: int

    @pydantic.field_validator("low")
    @classmethod
    def even(cls, low):
        if low % 2:
            raise ValueError("must be even")
        return low

    @pydantic.model_validator(mode="after")
    def ordered(self):
        if self.low > self.high:
            raise ValueError("out of order")
        return self


def even(number):
    if number % 2:
        raise ValueError(f"{number} is odd<|end|>")


def test_the_model_is_told_its_last_answer_and_what_was_wrong(tiny, monkeypatch):
    prompts = script(monkeypatch, tiny, "1", "3", "4")
    result = tiny.generate("x", DIGIT, describe=False, validate=even)
    assert (result.value, result.stats.attempts) == (4, 3)
    assert prompts[1].endswith(
        b"assistant\n1<|end|>\n<|start|>user\nThat answer is wrong: 1 is odd<|end|>\n"
        b"Answer again.<|end|>\n"
    )
    assert prompts[2].startswith(prompts[1])
    assert b"3 is odd" in prompts[2]


@pytest.mark.parametrize(
    "keywords", [{"grammar": Range}, {"grammar": Range.model_json_schema(), "validate": Range}]
)
def test_pydantic_faults_are_told_by_field_without_types_or_links(tiny, monkeypatch, keywords):
    answers = [f'{{"low": {low}, "high": 2}}' for low in (1, 4, 0)]
    prompts = script(monkeypatch, tiny, *answers)
    result = tiny.generate("x", max_tokens=30, describe=False, **keywords)
    assert dict(result.value) == {"low": 0, "high": 2}
    assert b"wrong: low: Value error, must be even\nAnswer" in prompts[2]
    assert b"wrong: Value error, out of order\nAnswer" in prompts[2]


@pytest.mark.parametrize("retries", [0, 1, 3])
@pytest.mark.parametrize("verdict", [False, np.False_])
def test_retries_are_bounded_and_the_last_answer_is_kept(tiny, monkeypatch, retries, verdict):
    prompts = script(monkeypatch, tiny, *"0123456")
    with pytest.raises(AnswerError, match="not acceptable") as caught:
        tiny.generate("x", DIGIT, 5, describe=False, validate=lambda _: verdict, retries=retries)
    assert caught.value.result.value == retries
    assert caught.value.result.stats.attempts == len(prompts) == retries + 1


def test_a_full_context_ends_the_retries(tiny):
    def never(value):
        raise ValueError("no " * 1000)

    with pytest.raises(AnswerError, match="no no") as caught:
        tiny.generate("x", DIGIT, describe=False, validate=never, retries=16)
    assert caught.value.result.stats.attempts == 1


def test_a_model_without_a_chat_template_is_told_too(tiny):
    verdicts = [True, False]
    result = tiny.answer(
        Request("x", DIGIT, describe=False, validate=lambda _: verdicts.pop(), raw_prompt=True)
    )
    assert result.stats.attempts == 2
    assert result.stats.prompt_tokens > len("That answer is wrong")


def test_what_is_no_refusal_is_not_retried(tiny):
    with pytest.raises(KeyError):
        tiny.generate("x", DIGIT, validate={}.__getitem__)
    with pytest.raises(LengthError) as caught:
        tiny.generate("x", max_tokens=0, on_length="error", validate=pytest.fail)
    assert caught.value.result.stats.attempts == 1
    stopped = tiny.generate("x", Regex("[ab]{9}"), cancel=Trip(1), validate=pytest.fail)
    assert stopped.finish_reason == "cancelled"


def test_an_async_validator_is_refused(tiny):
    async def check(value):
        return False

    for validate in (check, lambda value: check(value)):
        with pytest.raises(RequestError, match="async"):
            tiny.generate("x", DIGIT, validate=validate)
