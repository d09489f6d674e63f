"""Each short form of `lowering` and `compiler` against the same function run by Python."""

from itertools import product
from math import isnan, nan
from typing import NamedTuple

import numpy as np
import pytest

from edge_automata.jit.arrays import record
from edge_automata.jit.dispatch import call_kernel, inlined, inner, kernel
from edge_automata.jit.structs import struct

FIRST = -1


@kernel
def read_and_write(cube, i, j, k):
    cube[i, j, k] += 100
    cube[i][j][k] *= 2
    cube[0, 0, -1] = cube[i, j][k] + len(cube[i]) + cube[i].size
    return cube[i][j, k]


def test_elements_and_rows_are_those_of_numpy():
    for index in product(range(-2, 2), range(-3, 3), range(-4, 4)):
        ours, theirs = np.arange(24).reshape(2, 3, 4), np.arange(24).reshape(2, 3, 4)
        assert read_and_write(ours, *index) == read_and_write.py_func(theirs, *index)
        assert (ours == theirs).all()


@kernel
def describe_slices(array, start, stop):
    view, digest = array[start:stop], 0
    for value in view.flat:
        digest = 3 * digest % 1_000_003 + value
    return digest, len(view), view.size, len(array[start:]), len(array[:stop])


@pytest.mark.parametrize("array", [np.arange(5), np.arange(15).reshape(5, 3), np.arange(10)[::2]])
def test_slices_are_those_of_numpy(array):
    for bounds in product([-(2**62), *range(-7, 8), 2**62], repeat=2):
        assert describe_slices(array, *bounds) == describe_slices.py_func(array, *bounds)


@kernel
def walk_range(start, stop, step):
    digest, last = 0, FIRST
    for number in range(start, stop, step):
        digest, last = 3 * digest + number, number
    return digest, last


@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_ranges_are_those_of_python(kind):
    for bounds in product(range(-4, 5), range(-4, 5), (-3, -1, 1, 2)):
        assert walk_range(*map(kind, bounds)) == walk_range.py_func(*bounds)


@kernel
def apply_builtins(first, second, number):
    return min(first, second), max(first, second), min(number, 2), int(number), int(number > 0)


def test_builtins_are_those_of_python():
    for arguments in product([-1.5, 0.0, 2.5, nan], [-1.5, 3.0, nan], [-2.7, 0.0, 9.9]):
        pairs = zip(apply_builtins(*arguments), apply_builtins.py_func(*arguments), strict=True)
        assert all(ours == theirs or (isnan(ours) and isnan(theirs)) for ours, theirs in pairs)


@struct
class Table(NamedTuple):
    rows: np.ndarray
    limit: int


@struct
class Tables(NamedTuple):
    scale: float
    table: Table


@inner
def check_row(table, index):
    if table.rows[index].value > table.limit:
        raise OverflowError("past the limit")
    return table.rows[index].value


@inlined
def scale_row(tables, index):
    return tables.scale * check_row(tables.table, index)


@kernel
def read_row(tables, index):
    return scale_row(tables, index)


def test_structs_and_exceptions_pass_through_calls():
    tables = Tables(0.5, Table(np.array([(3,), (8,)], record("value")), 5))
    assert read_row(tables, 0) == call_kernel(read_row, tables, 0) == 1.5
    with pytest.raises(OverflowError, match="past the limit"):
        read_row(tables, 1)
    with pytest.raises(TypeError, match="fields of a Tables"):
        call_kernel(read_row, Tables(0.5, Table([3, 8], 5)), 0)
