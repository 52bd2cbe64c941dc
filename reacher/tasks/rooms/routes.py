"""The true map of a room, as a grid, and routes across it for a round robot."""

from functools import lru_cache
from itertools import product
from math import gcd

import numpy as np

from reacher.tasks.rooms import footprints

CELL = 0.05
MARGIN = 0.06
"""Metres to spare on each side, for a gap to count as a way through."""
ROOMY = 0.3
"""With this much to spare, a careful route gains nothing from more."""
_MOVES = np.array([move for move in product(range(-2, 3), repeat=2) if gcd(*move) == 1])
"""With these 16, a route is at most 2.8% longer than one with any angle."""


@lru_cache(maxsize=2)
def _neighbours(shape: tuple[int, int]) -> np.ndarray:
    """Each cell's, by move. A move off the grid stays on its edge, which is inside the wall."""
    cells = np.indices(shape).reshape(2, -1, 1) + _MOVES.T[:, None]
    return np.ravel_multi_index(tuple(cells), shape, mode="clip").astype(np.int32)


class FloorMap:
    def __init__(self, size: tuple[float, float], prints: np.ndarray, radius: float) -> None:
        x, y = (CELL * np.arange(round(side / CELL) + 1) for side in size)
        clearance = np.minimum.outer(np.minimum(x, size[0] - x), np.minimum(y, size[1] - y))
        for each in prints:
            reach = np.hypot(each[3], each[4]) + each[5] + radius + ROOMY
            i, j = (
                slice(*np.searchsorted(a, [c - reach, c + reach]))
                for a, c in ((x, each[0]), (y, each[1]))
            )
            clearance[i, j] = np.minimum(
                clearance[i, j], footprints.distance(x[i, None], y[j], each)
            )
        self.spare = np.minimum(clearance - radius, ROOMY)
        """The metres between the robot and the nearest thing, were it in each cell."""

    def cell(self, point: np.ndarray) -> tuple[int, int]:
        i, j = np.clip(np.round(point[:2] / CELL), 0, np.array(self.spare.shape) - 1)
        return int(i), int(j)

    def parts(self, margin: float) -> np.ndarray:
        """A number for each cell, shared by those with a way between them. 0: no room there."""
        from scipy.ndimage import label

        return label(self.spare >= margin)[0]

    def shortest(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray | None:
        """The points of the shortest route that touches nothing, if there is one."""
        return self._route(start, goal, np.where(self.spare >= 0, 1, np.inf))

    def careful(self, start: np.ndarray, goal: np.ndarray) -> np.ndarray | None:
        """One that keeps its distance, and that also leads out of a tight spot."""
        tight = 1 - self.spare / ROOMY
        costs = 1 + 3 * tight**2 + 200 * (self.spare < MARGIN)
        return self._route(start, goal, np.where(self.spare > -0.1, costs, np.inf))

    def _route(self, start: np.ndarray, goal: np.ndarray, costs: np.ndarray) -> np.ndarray | None:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        shape, neighbours = self.spare.shape, _neighbours(self.spare.shape)
        weights = costs.take(neighbours) * np.hypot(*_MOVES.T)
        firsts = np.arange(0, neighbours.size + 1, len(_MOVES), dtype=np.int32)
        graph = csr_array((weights.ravel(), neighbours.ravel(), firsts), (costs.size, costs.size))
        first, last = (int(np.ravel_multi_index(self.cell(p), shape)) for p in (start, goal))
        lengths, onward = dijkstra(graph, indices=last, return_predecessors=True)
        if np.isinf(lengths[first]):
            return None
        cells = [first]
        while cells[-1] != last:
            cells.append(onward[cells[-1]])
        between = CELL * np.column_stack(np.unravel_index(cells, shape))[1:-1]
        return np.vstack([start[:2], between, goal[:2]])
