"""Two small SVG charts, as Markdown images. An image cannot see the UI's theme, so each has its own paper."""

import base64
import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from html import escape
from itertools import cycle

from nightrec.flows.report.words import day

WIDTH, MARGIN, HEADING, ROW = 640, 16, 44, 24
PAPER, INK, GRID, MUTED = "#f8fafc", "#1e293b", "#cbd5e1", "#7c8aa0"
COLOURS = ("#1d4ed8", "#b45309", "#047857")
_DASHES = ("none", "6 3", "2 3")


def bars(title: str, values: Mapping[str, float], label: str, stressed: str | None = None) -> str:
    """A bar per value. `label` formats the figure beside it, as in "{:.1f} s"."""
    left = 250
    scale = (WIDTH - left - 70) / (max(values.values()) or 1)
    shapes = []
    for row, (name, value) in enumerate(values.items()):
        top, length = HEADING + row * ROW, max(value * scale, 1)
        colour = COLOURS[0] if stressed in (name, None) else MUTED
        shapes += [
            _text(left - 8, top + 16, name, "end"),
            f'<rect x="{left}" y="{top + 4}" width="{length:.1f}" height="16" rx="2" fill="{colour}"/>',
            _text(left + length + 6, top + 16, label.format(value)),
        ]
    return _image(title, HEADING + len(values) * ROW + MARGIN, shapes)


def lines(title: str, series: Mapping[str, Mapping[datetime, float]], label: str) -> str:
    """A line per series, over time, on a scale that starts at zero. `label` formats the scale."""
    left, right, top, bottom = 64, WIDTH - 2 * MARGIN, HEADING + 32, HEADING + 172
    first, *_, last = sorted(2 * [time for points in series.values() for time in points])
    highest = max(value for points in series.values() for value in points.values()) or 1
    step = 10.0 ** math.floor(math.log10(highest))
    highest = step * math.ceil(highest / step)

    def x(time: datetime) -> float:
        return left + (right - left) * ((time - first) / (last - first) if last > first else 0)

    def y(value: float) -> float:
        return bottom - (bottom - top) * value / highest

    ends = [day(time) + f", {time:%H:%M} UTC" * (day(first) == day(last)) for time in (first, last)]
    shapes = [_text(left, bottom + 20, ends[0]), _text(right, bottom + 20, ends[1], "end")]
    for level in (0, highest / 2, highest):
        shapes += [
            f'<path d="M{left} {y(level):.1f}H{right}" stroke="{GRID}"/>',
            _text(left - 8, y(level) + 4, label.format(level), "end"),
        ]
    styles = cycle(zip(COLOURS, _DASHES, strict=True))
    for place, ((name, points), (colour, dashes)) in enumerate(zip(series.items(), styles, strict=False)):
        corners = [(f"{x(time):.1f}", f"{y(value):.1f}") for time, value in sorted(points.items())]
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        key = left + place * 260
        shapes += [
            f'<polyline points="{" ".join(map(",".join, corners))}" {pen}/>',
            *(f'<circle cx="{cx}" cy="{cy}" r="2.5" fill="{colour}"/>' for cx, cy in corners),
            f'<path d="M{key} {HEADING + 8}h24" {pen}/>',
            _text(key + 30, HEADING + 12, name),
        ]
    return _image(title, bottom + 20 + MARGIN, shapes)


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _image(title: str, height: int, shapes: Iterable[str]) -> str:
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{INK}">'
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="{PAPER}"/>'
        f'<text x="{MARGIN}" y="28" font-size="15" font-weight="bold">{escape(title)}</text>'
        f"{''.join(shapes)}</svg>"
    )
    return f"![{title}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
