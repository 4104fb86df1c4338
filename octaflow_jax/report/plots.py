"""The report's two plots, as SVG."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from octaflow_jax.report.canvas import hues

SIDE = 400
CURVE, FIT, RULE = "#1f62c9", "#d9352b", "#d5d9df"


class Polar(NamedTuple):
    """A closed curve [N, 2] of (x, y) that covers 180° of direction `turns` times, and its fit."""

    title: str
    curve: np.ndarray
    turns: int
    ellipse: np.ndarray | None


def box_count(sizes_um: np.ndarray, counts: np.ndarray) -> str:
    """Counts against box size, both on log scales, with the fitted line."""
    x, y = np.log10(sizes_um), np.log10(counts)
    slope, intercept = np.polyfit(x, y, 1)
    low, high = int(y.min()), int(y.max()) + 1

    def place(
        x: np.ndarray, y: np.ndarray, span: tuple[float, float] = (x.min(), x.max())
    ) -> np.ndarray:
        return np.stack([np.interp(x, span, (90, 370)), 340 - 310 * (y - low) / (high - low)], 1)

    parts = []
    for decade, (_, level) in enumerate(
        place(np.zeros(high - low + 1), np.arange(low, high + 1)), low
    ):
        parts.append(_line(np.array([(75, level), (385, level)]), RULE, 1))
        parts.append(_text(70, level, f"{10**decade:,}", "end"))
    parts.append(_line(place(x, slope * x + intercept), FIT))
    for size, (across, level) in zip(sizes_um, place(x, y), strict=True):
        parts.append(f'<circle cx="{across:.1f}" cy="{level:.1f}" r="5" fill="{CURVE}"/>')
        parts.append(_text(across, 358, f"{size:.0f}"))
    parts += [_text(230, 384, "Box side (µm)"), _text(10, 12, "Boxes with skeleton", "start")]
    return _svg([*parts, _text(380, 48, f"Dimension {-slope:.3f}", "end")])


def polar(panels: Sequence[Polar]) -> str:
    """Two polar plots on a diagonal, each in a rim that has the colours of its directions."""
    parts = []
    radius = 92
    for number, panel in enumerate(panels):
        centre = np.full(2, (124, 276)[number])
        lines = [panel.curve] if panel.ellipse is None else [panel.curve, panel.ellipse]
        zoom = np.array([1, -1]) * 0.9 * radius / np.hypot(*panel.curve.T).max()
        turn = np.linspace(0, 1, 37)
        rim = centre + radius * np.stack([np.cos(2 * np.pi * turn), -np.sin(2 * np.pi * turn)], 1)
        for step, colour in enumerate(hues((turn[:-1] + turn[1] / 2) * panel.turns)):
            parts.append(_line(rim[step : step + 2], f"#{colour.tobytes().hex()}", 5))
        parts += [_line(rim[[0, 18]], RULE, 1), _line(rim[[9, 27]], RULE, 1)]
        for line, colour in zip(lines, (CURVE, FIT), strict=False):
            parts.append(_line(centre + np.vstack([line, line[:1]]) * zoom, colour))
        parts.append(_text(centre[0] + radius + 6, centre[1], "0°", "start"))
        parts.append(_text(centre[0], centre[1] - radius - 12, f"{45 * panel.turns}°"))
        parts.append(
            _text(*((230, 50, panel.title, "start"), (170, 350, panel.title, "end"))[number])
        )
    return _svg(parts)


def _line(points: np.ndarray, colour: str, width: float = 2) -> str:
    pairs = " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
    return f'<polyline points="{pairs}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y + 5:.0f}" text-anchor="{anchor}">{text}</text>'


def _svg(parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {SIDE} {SIDE}" width="{SIDE}" '
        f'height="{SIDE}" font-family="sans-serif" font-size="15">'
        f'<rect width="{SIDE}" height="{SIDE}" fill="white"/>{"".join(parts)}</svg>'
    )
