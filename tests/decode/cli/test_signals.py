"""A signal that comes during an import ends the command without a traceback."""

import signal

import pytest

from tests.decode.processes import run

# The import does with the exception what a native extension's may do.
PROGRAM = """
import signal, sys, traceback
signal.signal(signal.SIGINT, signal.default_int_handler)
module, number = sys.argv.pop(1), int(sys.argv.pop(1))

class Finder:
    def find_spec(self, name, *_):
        if name == module == "click":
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
from edge_decode.cli.commands.verify import command
signal.signal(signal.SIGINT, signal.default_int_handler)

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

command.callback = lambda **_: print(bool(Finalized()))
main(["verify", "tests/fixtures/bundle-v1"])
"""

BUNDLE = "tests/fixtures/bundle-v1"


@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("edge_decode.cli.commands.run", "--help"),
        ("numpy", f"verify {BUNDLE}"),
        ("numba", f"inspect {BUNDLE}"),
        ("onnxruntime", f"run {BUNDLE} Hi"),
        ("edge_export", "export model -o bundle"),
    ],
)
def test_ctrl_c(module, command):
    done = run(PROGRAM, module, str(int(signal.SIGINT)), *command.split())
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "\nAborted!\n")


def test_ctrl_c_before_the_command_is_known():
    done = run(PROGRAM, "click", str(int(signal.SIGINT)), "--help")
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGINT, "", "")


def test_ctrl_c_in_a_finalizer():
    done = run(IN_A_FINALIZER)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "\nAborted!\n")


def test_sigterm_for_a_filter():
    done = run(PROGRAM, "onnxruntime", str(int(signal.SIGTERM)), "run", BUNDLE, "--jsonl")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_bug_still_has_its_traceback():
    done = run("import edge_decode.cli; 1 / 0")
    assert "ZeroDivisionError" in done.stderr
