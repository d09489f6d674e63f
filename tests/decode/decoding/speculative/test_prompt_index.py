import pytest

from edge_decode.decoding.speculative.prompt_index import PromptIndex


@pytest.mark.parametrize(
    ("question", "place", "lead"),
    [
        (b"go to Porto", 6, b"to "),
        (b"id=7", 3, b"id="),
        (b"a b c", -1, b""),
        ("中".encode() * 99, 270, "中".encode() * 8),
    ],
)
def test_what_an_engine_keeps_of_a_question_is_short(question, place, lead):
    assert PromptIndex(question, question).get_previous_word(place) == lead
