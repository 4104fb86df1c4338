"""Ellipses, and the fit of Szpak, Chojnacki and van den Hengel (ECCV 2012).

A conic θ = (a, b, c, d, e, f) is Q = ax² + bxy + cy² + dx + ey + f.
"""

import dataclasses

import numpy as np

BARRIER = 1e-3
DISCRIMINANT = np.zeros((6, 6))
"""θᵀ · this · θ is 4ac − b², which is positive for an ellipse."""
DISCRIMINANT[:3, :3] = [[0, 0, 2], [0, -1, 0], [2, 0, 0]]


@dataclasses.dataclass(frozen=True)
class Ellipse:
    """The points `centre + axes @ u` for unit vectors u; the columns of `axes` are orthogonal."""

    centre: np.ndarray
    axes: np.ndarray

    @property
    def major(self) -> float:
        """The full length of the longer axis."""
        return 2 * float(np.hypot(*self.axes).max())

    @property
    def axis_ratio(self) -> float:
        return self.major / (2 * float(np.hypot(*self.axes).min()))

    def outline(self, count: int = 72) -> np.ndarray:
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        return self.centre + np.stack([np.cos(angles), np.sin(angles)], axis=1) @ self.axes.T


def fit_ellipse(points: np.ndarray) -> Ellipse | None:
    """The ellipse with the least Sampson distance to points [N, 2]; None if they lie on a line."""
    centre = points.mean(axis=0)
    if len(points) < 5 or np.linalg.matrix_rank(points - centre, rtol=1e-6) < 2:
        return None
    spread = np.sqrt(((points - centre) ** 2).mean())
    x, y = ((points - centre) / spread).T
    zero, one = np.zeros_like(x), np.ones_like(x)
    terms = np.array(
        [
            [x * x, x * y, y * y, x, y, one],
            [2 * x, y, zero, one, zero, zero],
            [zero, x, 2 * y, zero, one, zero],
        ]
    ).transpose(0, 2, 1)
    a, b, c, d, e, f = _refine(_direct_fit(terms[0]), terms)
    form = np.array([[a, b / 2], [b / 2, c]])
    middle = np.linalg.solve(form, [-d / 2, -e / 2])
    curvatures, directions = np.linalg.eigh(form)
    squares = (middle @ form @ middle - f) / curvatures
    if not (squares > 0).all():
        return None
    return Ellipse(centre + spread * middle, spread * directions * np.sqrt(squares))


def _direct_fit(terms: np.ndarray) -> np.ndarray:
    """Fitzgibbon's least-squares ellipse, in the stable form of Halíř and Flusser."""
    scatter = terms.T @ terms
    linear = -np.linalg.solve(scatter[3:, 3:], scatter[3:, :3])
    reduced = np.linalg.solve(DISCRIMINANT[:3, :3], scatter[:3, :3] + scatter[:3, 3:] @ linear)
    candidates = np.linalg.eig(reduced)[1].real
    quadratic = candidates[:, np.argmax(4 * candidates[0] * candidates[2] - candidates[1] ** 2)]
    return np.append(quadratic, linear @ quadratic)


def _refine(conic: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Levenberg–Marquardt that takes no step out of the ellipses."""
    conic = conic / np.linalg.norm(conic)
    residuals, jacobian = _residuals(conic, terms)
    damping = 1e-2
    for _ in range(200):
        normal = jacobian.T @ jacobian + damping * np.eye(6) + np.outer(conic, conic)
        step = np.linalg.solve(normal, jacobian.T @ residuals)
        if step @ step < 1e-11:
            break
        trial = (conic - step) / np.linalg.norm(conic - step)
        if trial @ DISCRIMINANT @ trial > 0:
            tried = _residuals(trial, terms)
            if tried[0] @ tried[0] < residuals @ residuals:
                conic, (residuals, jacobian), damping = trial, tried, damping / 4
                continue
        damping *= 8
    return conic


def _residuals(conic: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q/‖∇Q‖ at each point and then the barrier, with their derivatives, for a unit conic."""
    value, along_x, along_y = (terms @ conic)[..., None]
    slope = np.maximum(np.hypot(along_x, along_y), 1e-9)
    distances = value / slope
    changes = (terms[0] - distances / slope * (along_x * terms[1] + along_y * terms[2])) / slope
    discriminant = conic @ DISCRIMINANT @ conic
    barrier = BARRIER / discriminant
    barrier_change = 2 * barrier * (conic - DISCRIMINANT @ conic / discriminant)
    return np.append(distances, barrier), np.vstack([changes, barrier_change])
