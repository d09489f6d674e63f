import gc
import weakref

from edge_decode import Engine
from edge_decode.derived import derived


class Owner: ...


def test_owners_that_take_turns_each_keep_their_result():
    result_of, owners = derived(lambda owner: object()), [Owner(), Owner()]
    first, second, *again = map(result_of, owners * 2)
    assert first is not second
    assert again == [first, second]


def test_nothing_keeps_the_vocabulary_of_a_dropped_engine(tiny_bundle):
    engine = Engine.load(tiny_bundle, device="cpu", threads=1)
    engine.generate("x", max_tokens=2, confidence=True)
    engine.generate("x", {"type": "boolean"}, beams=2)
    vocabulary = weakref.ref(engine.vocabulary)
    del engine
    gc.collect()
    assert vocabulary() is None
