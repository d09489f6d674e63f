from threading import Event

import pytest

from edge_decode import RequestError


@pytest.mark.parametrize(
    ("keyword", "remedy"),
    [("temperature", r"sampling=Sampling\(temperature="), ("schema", "any of: prompt, grammar")],
)
@pytest.mark.parametrize(
    ("method", "prompt"), [("generate", "x"), ("stream", "x"), ("batch", ["x"])]
)
def test_an_unknown_keyword_gets_a_remedy_and_is_a_type_error(
    tiny, method, prompt, keyword, remedy
):
    with pytest.raises(RequestError, match=remedy) as caught:
        getattr(tiny, method)(prompt, **{keyword: 1})
    assert isinstance(caught.value, TypeError)


def test_the_class_of_an_event_is_no_event(tiny):
    with pytest.raises(RequestError, match="cancel is <class"):
        tiny.generate("x", cancel=Event)
