import io
import sys

import pytest

from edge_decode import RequestError
from edge_decode.cli.stdio import has_colour, read_prompt, write_line


@pytest.mark.parametrize(
    ("stream", "use"),
    [("stdin", read_prompt), ("stdout", has_colour), ("stdout", lambda: write_line("x"))],
)
def test_a_closed_stream_is_named(monkeypatch, stream, use):
    monkeypatch.setattr(sys, stream, None)
    with pytest.raises(RequestError, match=f"{stream} is closed"):
        use()


def test_a_write_that_is_cut_short_is_finished(monkeypatch):
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:2])

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Trickle()))
    write_line("café!")
    assert sys.stdout.buffer.getvalue() == "café!\n".encode()
