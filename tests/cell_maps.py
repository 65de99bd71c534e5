"""Maps from reference cells to source space, with known laws."""

import numpy as np


class Gaps:
    """Spreads each cell of a one-dimensional reference evenly between two edges."""

    def __init__(self, edges):
        self.edges = np.asarray(edges, dtype=float)
        self.widths = np.diff(self.edges)
        self.knots = np.linspace(-1, 1, len(self.edges))
        self.slopes = self.widths / np.diff(self.knots)

    def forward(self, points, labels):
        return (
            self.edges[labels, None]
            + (points - self.knots[labels, None]) * self.slopes[labels, None]
        )

    def inverse(self, points, labels):
        return (
            self.knots[labels, None]
            + (points - self.edges[labels, None]) / self.slopes[labels, None]
        )

    def inverse_logabsdet(self, points, labels):
        return -np.log(self.slopes[labels])


class Stretch:
    """The same bent map on every cell: sinh of each coordinate, then a matrix."""

    def __init__(self, matrix):
        self.matrix = np.asarray(matrix, dtype=float)

    def forward(self, points, labels):
        return np.sinh(2 * points) @ self.matrix

    def inverse(self, points, labels):
        return np.arcsinh(points @ np.linalg.inv(self.matrix)) / 2

    def inverse_logabsdet(self, points, labels):
        return -self.logabsdet(self.inverse(points, labels))

    def logabsdet(self, points):
        return np.log(2 * np.cosh(2 * points)).sum(axis=1) + np.linalg.slogdet(self.matrix)[1]


def inverses(cell_map):
    return {"inverse": cell_map.inverse, "inverse_logabsdet": cell_map.inverse_logabsdet}
