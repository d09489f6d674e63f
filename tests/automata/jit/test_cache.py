import gc
import os
import subprocess
import sys
import types
import warnings
from collections import namedtuple

import numba
import pytest

from edge_automata.jit import cache, dispatch
from edge_automata.jit.dispatch import kernel

CALLEE = """
from edge_automata.jit.dispatch import inner
STEP, UNUSED = 1, 1
@inner
def add(x):
    return x + STEP
def unused():
    return 1
"""
CALLER = """
import callee
from edge_automata.jit.dispatch import kernel
@kernel
def twice(x):
    return 2 * callee.add(x)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))  # Numba reads it again as it compiles
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "edge-decode"


@pytest.fixture
def start(folder, monkeypatch):
    """Imports both modules afresh. Returns `twice(10)`, and whether it had to be compiled."""

    def run(callee=CALLEE, caller=CALLER, place="here"):
        for name, source in (("callee", callee), ("caller", caller)):
            monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
            exec(compile(source, f"{place}/{name}.py", "exec"), vars(module))
        return module.twice(10), bool(module.twice.stats.cache_misses)

    return run


def test_only_what_a_kernel_can_reach_is_in_its_key(start):
    assert start() == (22, True)
    assert start("# a comment\n" + CALLEE, place="elsewhere") == (22, False)
    assert start(CALLEE.replace("1, 1", "1, 2").replace("return 1", "return 2")) == (22, False)
    assert start(CALLEE.replace("1, 1", "2, 1")) == (24, True)
    assert start(CALLEE.replace("x + STEP", "x - STEP")) == (18, True)


def test_a_cached_kernel_is_linked_into_a_new_caller(start):
    callee = CALLEE.replace("inner", "kernel")
    start(callee)
    assert start(callee, caller=CALLER.replace("2 *", "3 *")) == (33, True)
    assert sys.modules["callee"].add.stats.cache_hits


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_kernel_is_compiled_again_when_its_named_tuple_moves(folder, monkeypatch, is_nested):
    """An entry pickles the argument's class, so loading it would import the old module."""

    def run(module_name):
        module = types.ModuleType(module_name)
        module.Pair = namedtuple("Pair", "first second", module=module_name)
        pair = module.Pair(1, 2)
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, module_name, module)
            count = kernel(lambda values: len(values))
            return count((pair, 3) if is_nested else pair), bool(count.stats.cache_misses)

    assert run("old_place") == (2, True)
    assert run("new_place") == (2, True)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:99] + b[:-99]])
def test_a_damaged_entry_is_compiled_again(start, folder, damage):
    start()
    (entry,) = folder.glob("twice-*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [start(), start()] == [(22, True), (22, False)]


def test_the_entries_read_longest_ago_make_room(start, folder):
    folder.mkdir()
    for age, name in enumerate(["recent.kernel", "stale.kernel"]):
        with (folder / name).open("wb") as file:
            file.truncate(cache.MAX_FOLDER_BYTES // 2)
        os.utime(folder / name, (1000 - age, 1000))
    start()
    assert sorted(path.name[:3] for path in folder.iterdir()) == ["add", "rec", "twi"]


def test_with_nowhere_to_write_it_warns_once_and_compiles(start, folder, monkeypatch):
    folder.write_text("a file in the way")
    monkeypatch.setattr(cache, "unsaved", set())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [start(), start()] == [(22, True), (22, True)]
    assert ["cache-kernels" in str(warning.message) for warning in caught] == [True]


def test_an_entry_needs_no_entry_of_its_callees(folder, tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE)
    program = CALLER + "print(twice(10), len(twice.stats.cache_hits))"
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=tmp_path).split() == [b"22", b"0"]
    (callee,) = folder.glob("add-*")
    callee.unlink()
    assert subprocess.check_output(command, cwd=tmp_path).split() == [b"22", b"1"]


def test_compiling_is_logged_with_its_progress_and_loading_is_not(start, monkeypatch, caplog):
    monkeypatch.setattr(dispatch._Dispatcher, "compiled_count", 0)
    monkeypatch.setattr(dispatch, "_FUNCTIONS_PER_REPORT", 1)
    caplog.set_level("INFO", "edge_automata")
    assert [start(), start()] == [(22, True), (22, False)]
    first, progress = caplog.messages
    assert first.startswith("Compiling kernels")
    assert progress.startswith("Compiled 1 of at most")
    assert gc.isenabled()


def test_a_cached_kernel_keeps_the_constants_that_box_its_result(folder):
    """Numba finds the dtype of a returned record among the function's constants."""
    program = """
import numpy as np
from edge_automata.jit.dispatch import kernel
first = kernel(lambda records: records[0])
print(first(np.array([(7,)], [("value", "<i4")]))["value"], len(first.stats.cache_hits))
"""
    runs = [subprocess.check_output([sys.executable, "-c", program]).split() for _ in range(2)]
    assert runs == [[b"7", b"0"], [b"7", b"1"]]


THROUGH_INLINED = """
import sys
from edge_automata.jit.dispatch import inlined, inner, kernel

@inner
def double(x):
    return 2 * x

@inlined
def double_plus_one(x):
    return double(x) + 1

@kernel
def first(x):
    return double_plus_one(x)

@kernel
def second(x):
    return double_plus_one(x) + double(x)

print(globals()[sys.argv[1]](3))
"""


def test_a_function_first_called_by_an_inlined_one_serves_a_later_process(tmp_path):
    (tmp_path / "program.py").write_text(THROUGH_INLINED)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for name, expected in (("first", b"7"), ("second", b"13")):
        command = [sys.executable, tmp_path / "program.py", name]
        assert subprocess.check_output(command, env=environment).strip() == expected
