"""Two small SVG charts, as Markdown images. Their colours read on both the light and the dark theme."""

import base64
from collections.abc import Iterable, Mapping
from html import escape
from itertools import cycle

WIDTH = 580
ROW = 24
INK = "#747b89"
COLOURS = ("#3b82f6", "#f59e0b", "#10b981", "#ef4444", "#a855f7")


def bars(title: str, values: Mapping[str, float], label: str) -> str:
    """A bar per value. `label` formats the figure beside it, as in "{:.1f} s"."""
    left, longest = 190, WIDTH - 190 - 70
    scale = longest / (max(values.values()) or 1)
    shapes = []
    for row, (name, value) in enumerate(values.items()):
        top, length = row * ROW, max(value * scale, 1)
        shapes += [
            _text(left - 8, top + 16, name, "end"),
            f'<rect x="{left}" y="{top + 4}" width="{length:.1f}" height="16" rx="2" fill="{COLOURS[0]}"/>',
            _text(left + length + 6, top + 16, label.format(value)),
        ]
    return _image(title, len(values) * ROW, shapes)


def lines(title: str, series: Mapping[str, Mapping[int, float]]) -> str:
    """A line per series, over run numbers, on a scale that starts at zero."""
    left, right, top, bottom = 50, WIDTH - 150, 10, 190
    runs = sorted({run for points in series.values() for run in points})
    highest = max(value for points in series.values() for value in points.values()) or 1
    x = {run: left + (right - left) * place / max(len(runs) - 1, 1) for place, run in enumerate(runs)}

    def y(value: float) -> float:
        return bottom - (bottom - top) * value / highest

    shapes = [
        _text(left, bottom + 20, f"run {runs[0]}"),
        _text(right, bottom + 20, f"run {runs[-1]}", "end"),
    ]
    for level in (0, highest / 2, highest):
        shapes += [
            f'<path d="M{left} {y(level):.1f}H{right}" stroke="{INK}" opacity="0.3"/>',
            _text(left - 6, y(level) + 4, f"{level:.3f}", "end"),
        ]
    for row, ((name, points), colour) in enumerate(zip(series.items(), cycle(COLOURS))):
        corners = [(f"{x[run]:.1f}", f"{y(value):.1f}") for run, value in sorted(points.items())]
        path = " ".join(map(",".join, corners))
        shapes += [
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>',
            *(f'<circle cx="{cx}" cy="{cy}" r="2.5" fill="{colour}"/>' for cx, cy in corners),
            _text(right + 16, top + 4 + row * 20, name, colour=colour),
        ]
    return _image(title, bottom + 28, shapes)


def _text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def _image(title: str, height: int, shapes: Iterable[str]) -> str:
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">{"".join(shapes)}</svg>'
    )
    return f"![{title}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
