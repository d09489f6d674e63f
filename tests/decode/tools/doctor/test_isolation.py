import os
import signal
import sys
import time
from functools import partial

import pytest

from edge_decode.tools.doctor.isolation import IsolatedCallError, run_isolated


def test_what_a_library_prints_stays_out_of_the_result():
    assert run_isolated(partial(os.write, 1, b"noise"), 60) == 5


@pytest.mark.parametrize(
    ("call", "seconds", "words"),
    [
        (partial(signal.raise_signal, signal.SIGKILL), 60, "was killed by SIGKILL"),
        (partial(int, "x"), 60, r"failed \(ValueError: invalid literal"),
        (partial(os._exit, 0), 60, r"failed \(exit status 0\)"),
        (partial(time.sleep, 60), 0.1, "did not finish in 0.1 s"),
    ],
)
def test_every_end_but_a_result_is_a_crash(call, seconds, words):
    with pytest.raises(IsolatedCallError, match=words):
        run_isolated(call, seconds)


def test_the_working_folder_is_not_searched_for_modules(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [path for path in sys.path if path])
    assert run_isolated(partial(abs, -1), 60) == 1
