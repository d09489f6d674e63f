"""Ctrl-C and SIGTERM end a command without a traceback, even during an import."""

import signal
from threading import Thread

import pytest

from edge_decode.signals import watch_sigterm
from tests.decode.processes import run

# Raises a signal during one import. For a slow import, it then mangles the exception, as a native
# extension may.
PROGRAM = """
import signal, sys, traceback
signal.signal(signal.SIGINT, signal.default_int_handler)
module, number = sys.argv.pop(1), int(sys.argv.pop(1))

class Finder:
    def find_spec(self, name, *_):
        if name == module and sys.argv[1] == "--help":
            signal.raise_signal(number)
        elif name == module:
            try:
                signal.raise_signal(number)
            except BaseException:
                traceback.print_exc()
                raise ImportError("initialization failed") from None

sys.meta_path.insert(0, Finder())
from edge_decode.cli import main
main()
"""

IN_A_FINALIZER = """
import signal
from edge_decode.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

main.commands["verify"].callback = lambda **_: print(bool(Finalized()))
main(["verify", "tests/fixtures/bundle-v1"])
"""

BUNDLE = "tests/fixtures/bundle-v1"


@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("numpy", f"verify {BUNDLE}"),
        ("numba", f"inspect {BUNDLE}"),
        ("onnxruntime", f"run {BUNDLE} Hi"),
        ("edge_export", "export model -o bundle"),
    ],
)
def test_ctrl_c(module, command):
    done = run(PROGRAM, module, str(int(signal.SIGINT)), *command.split())
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "\nAborted!\n")


@pytest.mark.parametrize("module", ["click", "edge_decode.cli.commands.run"])
def test_ctrl_c_before_the_command_is_known(module):
    done = run(PROGRAM, module, str(int(signal.SIGINT)), "--help")
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGINT, "", "")


def test_ctrl_c_in_a_finalizer():
    done = run(IN_A_FINALIZER)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "\nAborted!\n")


def test_sigterm_during_the_imports_of_jsonl():
    done = run(PROGRAM, "onnxruntime", str(int(signal.SIGTERM)), "run", BUNDLE, "--jsonl")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_bug_still_has_its_traceback():
    done = run("import edge_decode.cli; 1 / 0")
    assert "ZeroDivisionError" in done.stderr


def test_another_thread_sees_sigterm_before_any_handler_has_run():
    with watch_sigterm() as sigterm:
        signal.signal(signal.SIGTERM, lambda *_: None)
        assert not sigterm.is_set()
        signal.raise_signal(signal.SIGTERM)
        seen = []
        thread = Thread(target=lambda: seen.append(sigterm.is_set()))
        thread.start()
        thread.join()
    assert seen == [True]
