import gc
import signal
import subprocess
import sys
import threading
import time
import weakref

import pytest

from edge_decode.model.backends.dedicated_thread import DedicatedThread

PREAMBLE = """
import os, threading
from edge_decode.model.backends.dedicated_thread import DedicatedThread
own = DedicatedThread("own")
"""


def printed(program):
    command = [sys.executable, "-c", PREAMBLE + program]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


def test_it_serves_other_threads_after_the_main_one_has_ended():
    program = """
def later():
    threading.main_thread().join()
    own.run(lambda: print("served"))
threading.Thread(target=later).start()
"""
    assert printed(program) == "served\n"


def test_a_forked_child_is_refused_and_does_not_wait():
    program = """
if os.fork():
    os.wait()
else:
    try:
        own.run(print)
    except RuntimeError as error:
        print(error)
"""
    assert "a forked process" in printed(program)


@pytest.fixture
def ctrl_c():
    """A shell's background job starts with the signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_arrives_once_the_call_has_ended(ctrl_c):
    ended = []

    def call():
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.1)
        ended.append(True)

    with pytest.raises(KeyboardInterrupt):
        DedicatedThread("own").run(call)
    assert ended


def test_an_owner_whose_call_failed_is_freed_without_the_collector_and_ends_the_thread():
    threads = []

    class Owner:
        def fail(self):
            threads.append(threading.current_thread())
            raise LookupError

    owner = Owner()
    owner.thread, alive = DedicatedThread("own"), weakref.ref(owner)
    gc.disable()
    try:
        with pytest.raises(LookupError):
            owner.thread.run(owner.fail)
        del owner
        threads[0].join(10)
        assert (alive(), threads[0].is_alive()) == (None, False)
    finally:
        gc.enable()
