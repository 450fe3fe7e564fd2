"""Small charts as inline SVG. Their colours and type come from the page's style sheet."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup, escape

WIDTH = 340
COLOURS = 8
_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 200, 50, 12, 10, 38
_LABEL_LETTERS = 46

Numbers = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Line:
    name: str
    x: Numbers
    y: Numbers
    mark: tuple[float, float] | None = None  # a point to stress, such as where F is best


def legend(names: Sequence[str]) -> Markup:
    items = (f'<span><i class="c{n % COLOURS}"></i>{escape(name)}</span>' for n, name in enumerate(names))
    return Markup(f'<div class="legend">{"".join(items)}</div>')


def bars(title: str, labels: Sequence[str], series: Mapping[str, Numbers], top: float | None = None) -> Markup:
    """Horizontal bars under their labels, one for each series. A bar of the value `top` has the full width."""
    top = top or max((max(values, default=0) for values in series.values()), default=0) or 1
    pitch = 20 + 8 * len(series)
    shapes = []
    for row, label in enumerate(labels):
        y = row * pitch + 12
        values = [values[row] for values in series.values()]
        figures = " · ".join(f"{value:,.0f}" for value in values)
        room = _LABEL_LETTERS + 4 - len(figures)
        shown = label if len(label) <= room else label[: room - 1] + "…"
        shapes.append(f'<text y="{y}" class="label">{escape(shown)}<title>{escape(label)}</title></text>')
        shapes.append(f'<text x="{WIDTH}" y="{y}" text-anchor="end">{figures}</text>')
        for n, value in enumerate(values):
            box = f'y="{y + 5 + 8 * n}" height="6" rx="3"'
            shapes.append(f'<rect {box} width="{WIDTH}" class="track"/>')
            shapes.append(f'<rect {box} width="{WIDTH * value / top:.1f}" class="c{n % COLOURS}"/>')
    return _figure(title, len(labels) * pitch, shapes, list(series))


def histogram(series: Mapping[str, Numbers], step: float, x_label: str, y_label: str, start: float = 0) -> Markup:
    """Counts in equally many bins of width `step`. Several series stand side by side."""
    bins = max(map(len, series.values()))
    highest = max(max(counts, default=0) for counts in series.values())
    plot = _Plot(start, start + bins * step, _ticks(0, max(highest, 4)), _HEIGHT)
    width = (plot.x(start + step) - plot.x(start)) * 0.86 / len(series)
    shapes = plot.axes(x_label, y_label)
    for n, counts in enumerate(series.values()):
        for position in np.flatnonzero(counts).tolist():
            low, count = start + position * step, counts[position]
            place = f'x="{plot.x(low + 0.07 * step) + n * width:.1f}" y="{plot.y(count):.1f}"'
            size = f'width="{width:.1f}" height="{plot.y(0) - plot.y(count):.1f}"'
            tip = f"<title>from {low:g}: {count:,.0f}</title>"
            shapes.append(f'<rect {place} {size} rx="1" class="c{n % COLOURS}">{tip}</rect>')
    return _figure(f"{y_label} by {x_label}", _HEIGHT, shapes, list(series))


def lines(curves: Sequence[Line], x_label: str, y_label: str, limit: float | None = None) -> Markup:
    """Curves from the origin up to `limit` on both axes, or as far as they reach. Points with a NaN are skipped."""
    points = [np.column_stack([curve.x, curve.y]) for curve in curves]
    points = [xy[np.isfinite(xy).all(axis=1)] for xy in points]
    x_top, y_top = (limit or max((xy[:, axis].max(initial=0) for xy in points), default=0) or 1 for axis in (0, 1))
    plot = _Plot(0, _ticks(0, x_top)[-1], _ticks(0, y_top), WIDTH - 30)
    shapes = plot.axes(x_label, y_label)
    for n, (curve, xy) in enumerate(zip(curves, points, strict=True)):
        path = " ".join(f"{plot.x(x):.1f},{plot.y(y):.1f}" for x, y in xy)
        tip = f"<title>{escape(curve.name)}</title>"
        shapes.append(f'<polyline points="{path}" class="c{n % COLOURS}">{tip}</polyline>')
        if curve.mark:
            centre = f'cx="{plot.x(curve.mark[0]):.1f}" cy="{plot.y(curve.mark[1]):.1f}"'
            shapes.append(f'<circle {centre} r="4" class="c{n % COLOURS}">{tip}</circle>')
    return _figure(f"{y_label} by {x_label}", plot.height, shapes, [curve.name for curve in curves])


@dataclass(frozen=True)
class _Plot:
    x_low: float
    x_high: float
    y_ticks: list[float]
    height: int

    def x(self, value: float) -> float:
        return _LEFT + (WIDTH - _LEFT - _RIGHT) * (value - self.x_low) / (self.x_high - self.x_low)

    def y(self, value: float) -> float:
        return _TOP + (self.height - _TOP - _BOTTOM) * (1 - value / self.y_ticks[-1])

    def axes(self, x_label: str, y_label: str) -> list[str]:
        shapes = []
        for tick in self.y_ticks:
            y = self.y(tick)
            shapes.append(f'<line x1="{_LEFT}" x2="{WIDTH - _RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>')
            shapes.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{_short(tick)}</text>')
        centred = 'text-anchor="middle"'
        for tick in _ticks(self.x_low, self.x_high):
            if self.x_low - 1e-9 <= tick <= self.x_high + 1e-9:
                shapes.append(f'<text x="{self.x(tick):.1f}" y="{self.y(0) + 15:.1f}" {centred}>{_short(tick)}</text>')
        middle = self.y(self.y_ticks[-1] / 2)
        shapes.append(f'<text x="{(_LEFT + WIDTH) / 2}" y="{self.height - 5}" {centred}>{escape(x_label)}</text>')
        shapes.append(f'<text transform="translate(11 {middle:.1f}) rotate(-90)" {centred}>{escape(y_label)}</text>')
        return shapes


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers that span the range."""
    rough = (high - low) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def _short(number: float) -> str:
    return f"{number / 1000:g}k" if number >= 1000 else f"{number:g}"


def _figure(title: str, height: int, shapes: list[str], names: list[str]) -> Markup:
    box = f'viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{escape(title)}"'
    return Markup(f'<svg class="chart" {box}>{"".join(shapes)}</svg>') + (legend(names) if len(names) > 1 else "")
