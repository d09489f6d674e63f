import subprocess
import sys
import threading

import pytest

from edge_decode.bundle.background import run_in_background

LATE_LOAD = """
import sys, threading
from edge_automata import Choice
from edge_decode import Engine

def later():
    threading.main_thread().join()
    engine = Engine.load(sys.argv[1], threads=1)
    print(engine.generate("Go", grammar=Choice(["on"])).text)
    print(*(result.text for result in engine.batch(["Go"], grammar=Choice(["off"]))))

threading.Thread(target=later).start()
"""


def test_the_call_runs_during_the_block_and_ends_with_it():
    meeting = threading.Barrier(2, timeout=60)
    with run_in_background(lambda: (meeting.wait(), threading.current_thread())) as call:
        meeting.wait()
    assert call.done()
    assert not call.result()[1].is_alive()


def test_the_result_raises_what_the_call_did():
    with run_in_background(lambda: int("one")) as call, pytest.raises(ValueError, match="one"):
        call.result()


@pytest.mark.skipif(
    (3, 12) <= sys.version_info < (3, 12, 3), reason="this Python starts no thread that late"
)
def test_an_engine_loads_and_answers_after_the_main_thread_has_ended(tiny_bundle):
    command = [sys.executable, "-c", LATE_LOAD, tiny_bundle]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True)
    assert done.stdout == "on\noff\n", done.stderr
