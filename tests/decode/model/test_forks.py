"""A forked child answers as its parent does, and exits, whatever the parent's threads were at."""

from tests.decode.processes import succeeds

PRELUDE = """
import gc, os, random, shutil, signal, sys, threading
from pathlib import Path
import pytest
from edge_automata import Regex
from edge_decode import BundleError, DeviceError, Engine

def answer(length=6, **options):
    return engine.generate("Hi", Regex("[a-z]{%d}" % length), 40, **options).text

def in_child(work):
    '''It leaves as a program does, which frees the engine.'''
    if not (child := os.fork()):
        signal.alarm(120)
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

def answers_alike():
    assert answer() == expected

def drop():
    del globals()["engine"]
    gc.collect()

random.seed(0)
bundle = "tests/fixtures/bundle-shortlist"
"""

IDLE = """
for threads in (1, 3):
    engine = Engine.load(bundle, "cpu", threads)
    in_child(lambda: None)
    expected = answer()
    for work in (drop, answers_alike, lambda: (answers_alike(), in_child(answers_alike))):
        in_child(work)
    answers_alike()
"""

BUSY = """
class Stuck:
    '''Holds its request between two passes, in its turn at the model.'''
    def is_set(self):
        if stream:
            holds.set()
            released.wait()
        return False

def keep_busy():
    while not released.is_set():
        answer(random.randrange(1, 39))

for threads in (1, 3):
    engine = Engine.load(bundle, "cpu", threads)
    expected, stream = answer(), None
    holds, released = threading.Event(), threading.Event()
    busy = [threading.Thread(target=keep_busy, daemon=True) for _ in range(2)]
    for thread in busy:
        thread.start()
    for _ in range(3):
        in_child(answers_alike)
    stream = engine.stream("Hi", max_tokens=4, cancel=Stuck())
    busy.append(threading.Thread(target=list, args=[stream], daemon=True))
    busy[-1].start()
    holds.wait()
    in_child(answers_alike)
    released.set()
    for thread in busy:
        thread.join()
"""

REPLACED = """
folder = shutil.copytree(bundle, Path(sys.argv[1], "bundle"))
engine = Engine.load(folder, "cpu", 2)
expected = answer()
moved = folder.rename(folder.with_name("old"))
shutil.copytree("tests/fixtures/bundle-v1", folder)
in_child(answers_alike)
(moved / "graphs/decoder-cpu.data").write_bytes(b"")
in_child(lambda: pytest.raises(BundleError, answer))
"""

ON_A_GPU = """
import edge_devices
open_graph, Target = edge_devices.open_graph, edge_devices.Target
edge_devices.open_graph = lambda path, _, **how: open_graph(path, Target("cpu", 2), **how)
Target.memory = "cpu"
engine = Engine.load("tests/fixtures/bundle-jetson", "cuda")
expected = answer()
in_child(lambda: None)
in_child(lambda: pytest.raises(DeviceError, answer).match("after the fork"))
answers_alike()
"""


def test_the_child_of_an_idle_parent():
    succeeds(PRELUDE + IDLE)


def test_the_child_of_a_parent_whose_threads_are_answering():
    succeeds(PRELUDE + BUSY)


def test_a_child_runs_its_parent_s_weights_or_none(tmp_path):
    succeeds(PRELUDE + REPLACED, tmp_path)


def test_a_child_cannot_use_the_gpu():
    succeeds(PRELUDE + ON_A_GPU)
