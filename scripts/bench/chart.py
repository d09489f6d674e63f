"""Draws the median times to answer as an SVG, with a panel of bars for each workload and mode."""

from collections.abc import Iterator
from html import escape

from edge_decode.tools.bench.harness import TimingSummary

_WORKLOADS = {"tools": "Tool call", "intents": "Voice intent", "extraction": "Extraction"}
_MODES = {"new": "new system prompt", "fixed": "fixed system prompt"}

_MARGIN, _HEADER = 20, 66
_PANEL_WIDTH, _PANEL_PADDING = 410, 40
_LABEL_WIDTH, _BAR_WIDTH, _BAR_HEIGHT, _ROW_HEIGHT = 130, 190, 16, 22

# The chart has its own background, so it is legible when the page's theme is not the system's.
_STYLE = """
text { font-family: Helvetica, Arial, sans-serif; font-size: 13px; fill: #1f2328 }
.title { font-size: 16px } .title, .heading { font-weight: bold }
.card { fill: #ffffff } .ours { fill: #1a73d9 } .peer { fill: #9aa4af }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .card { fill: #0d1117 } .ours { fill: #4c9bf5 } .peer { fill: #636e7b }
}
"""


def compute_speedup(summaries: list[TimingSummary]) -> float:
    """Returns the fastest peer's median time over that of the first engine."""
    own, *peers = (summary.median_seconds for summary in summaries)
    return min(peers) / own


def draw_chart(panels: list[list[TimingSummary]], subtitle: str) -> str:
    """Returns the SVG. Each panel has the summaries of one workload and mode, edge-decode first."""
    width = _MARGIN + len(_MODES) * _PANEL_WIDTH
    panel_height = _PANEL_PADDING + len(panels[0]) * _ROW_HEIGHT
    height = _HEADER + len(panels) // len(_MODES) * panel_height
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}">',
        f"<style>{_STYLE}</style>",
        f'<rect class="card" width="{width}" height="{height}" rx="8"/>',
        _draw_text(_MARGIN, 28, "Median time from request to answer (shorter is better)", "title"),
        _draw_text(_MARGIN, 48, subtitle),
    ]
    for place, summaries in enumerate(panels):
        row, column = divmod(place, len(_MODES))
        left, top = _MARGIN + column * _PANEL_WIDTH, _HEADER + row * panel_height
        parts += _draw_panel(left, top, summaries)
    return "\n".join([*parts, "</svg>\n"])


def _draw_panel(left: int, top: int, summaries: list[TimingSummary]) -> Iterator[str]:
    """Yields the SVG elements of one panel, which has its own scale from zero."""
    own, speedup = summaries[0], compute_speedup(summaries)
    heading = f"{_WORKLOADS[own.workload]}, {_MODES[own.mode]}: {speedup:.1f}× as fast"
    yield _draw_text(left, top + 14, heading, "heading")
    longest = max(summary.median_seconds for summary in summaries)
    for row, summary in enumerate(summaries, start=1):
        x, y = left + _LABEL_WIDTH, top + 2 + row * _ROW_HEIGHT
        length = round(_BAR_WIDTH * summary.median_seconds / longest)
        kind = "ours" if summary is own else "peer"
        yield _draw_text(left, y + 13, summary.engine)
        yield f'<rect class="{kind}" x="{x}" y="{y}" width="{length}" height="{_BAR_HEIGHT}"/>'
        yield _draw_text(x + length + 6, y + 13, f"{1000 * summary.median_seconds:,.0f} ms")


def _draw_text(x: int, y: int, text: str, kind: str = "label") -> str:
    return f'<text class="{kind}" x="{x}" y="{y}">{escape(text)}</text>'
