"""The median times as an SVG: a panel of bars for each workload and mode."""

from collections.abc import Iterator
from html import escape

from edge_decode.bench.summary import Summary, summarize
from timing.results import Results, lead

_WORKLOADS = {"tools": "Tool call", "intents": "Voice intent", "extraction": "Extraction"}
_MODES = {"new": "new system prompt", "fixed": "fixed system prompt"}

_MARGIN, _HEADER = 20, 66
_PANEL_WIDTH, _PANEL_HEIGHT = 410, 106
_LABEL_WIDTH, _BAR_WIDTH, _BAR_HEIGHT, _ROW_HEIGHT = 130, 190, 16, 22

# It brings its own background, so it is legible where the page's theme is not the system's.
_STYLE = """
text { font-family: Helvetica, Arial, sans-serif; font-size: 13px; fill: #1f2328 }
.title { font-size: 16px } .title, .heading { font-weight: bold }
.card { fill: #ffffff } .ours { fill: #1a73d9 } .peer { fill: #9aa4af }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .card { fill: #0d1117 } .ours { fill: #4c9bf5 } .peer { fill: #636e7b }
}
"""


def draw(results: Results) -> str:
    heats = results.heats()
    width = _MARGIN + len(_MODES) * _PANEL_WIDTH
    height = _HEADER + len(heats) // len(_MODES) * _PANEL_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}">',
        f"<style>{_STYLE}</style>",
        f'<rect class="card" width="{width}" height="{height}" rx="8"/>',
        _text(_MARGIN, 28, "Median time from request to answer (shorter is better)", "title"),
        _text(_MARGIN, 48, f"{results.model.rpartition('/')[2]}, {results.machine}"),
    ]
    for place, groups in enumerate(heats.values()):
        row, column = divmod(place, len(_MODES))
        left, top = _MARGIN + column * _PANEL_WIDTH, _HEADER + row * _PANEL_HEIGHT
        parts += _panel(left, top, [summarize(group) for group in groups])
    return "\n".join([*parts, "</svg>\n"])


def _panel(left: int, top: int, summaries: list[Summary]) -> Iterator[str]:
    """Ours comes first. Each panel has its own scale, from zero."""
    ours = summaries[0]
    heading = f"{_WORKLOADS[ours.workload]}, {_MODES[ours.mode]}: {lead(summaries):.1f}× as fast"
    yield _text(left, top + 14, heading, "heading")
    longest = max(summary.median_seconds for summary in summaries)
    for row, summary in enumerate(summaries, start=1):
        x, y = left + _LABEL_WIDTH, top + 2 + row * _ROW_HEIGHT
        length = round(_BAR_WIDTH * summary.median_seconds / longest)
        kind = "ours" if summary is ours else "peer"
        yield _text(left, y + 13, summary.engine)
        yield f'<rect class="{kind}" x="{x}" y="{y}" width="{length}" height="{_BAR_HEIGHT}"/>'
        yield _text(x + length + 6, y + 13, f"{1000 * summary.median_seconds:,.0f} ms")


def _text(x: int, y: int, text: str, kind: str = "label") -> str:
    return f'<text class="{kind}" x="{x}" y="{y}">{escape(text)}</text>'
