"""Labels beside predictions as a picture, and scores as a Markdown table."""

from collections.abc import Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

PANEL_INCHES = 6
LONGEST_DRAWN = 2000


def comparison_picture(
    title: str, panels: Sequence[tuple[str, np.ndarray, str, tuple[float, float]]]
) -> np.ndarray:
    """RGB pixels of the panels (title, values, colour map, limits), two to a row."""
    height, width = panels[0][1].shape[:2]
    rows, skip = -(-len(panels) // 2), -(-max(height, width) // LONGEST_DRAWN)
    inches = PANEL_INCHES * np.clip(height / width, 0.2, 1)
    figure = Figure((2 * PANEL_INCHES + 1.5, rows * (inches + 0.3) + 0.4), 110, layout="compressed")
    figure.suptitle(title, parse_math=False)
    for place, (name, values, colours, (low, high)) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, 2, place, title=name, xticks=[], yticks=[])
        drawn = axes.imshow(values[::skip, ::skip], cmap=colours, vmin=low, vmax=high)
        if values.ndim == 2 and colours != "gray":
            figure.colorbar(drawn, ax=axes)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Aligned for a terminal too: the first column to the left, the others to the right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
