"""The matching kernels check array bounds exactly when the tests run with NUMBA_BOUNDSCHECK=1."""

import os
from contextlib import nullcontext

import pytest

from edge_automata import Choice, compile_grammar
from edge_automata.jit.dispatch import call_kernel
from edge_automata.kernels import earley
from edge_automata.kernels.chart import allocate_chart
from edge_automata.kernels.layout import FIRST
from tests.families import family_vocabulary


def test_a_read_past_the_chart_raises_only_when_checks_are_on():
    vocabulary = family_vocabulary("small_bytes")
    tables = compile_grammar(Choice(["a"]), vocabulary).adapt_to(vocabulary).tables
    chart = allocate_chart(1)
    # A view of a larger array, so that an unchecked read past its end is harmless.
    chart = chart._replace(sets=chart.sets[:FIRST])
    is_checked = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
    with pytest.raises(IndexError) if is_checked else nullcontext():
        call_kernel(earley.is_accepting, tables.automaton, chart, FIRST)
