"""Where points crowd enough for a lattice to beat a tree, judged from a sample. It affects speed alone."""

import math
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.density.smoothing.lattice import MARGINS, Window
from oddsmith.density.smoothing.taps import STEPS, widest_step

_SAMPLE = 1 << 15
_CROWDED = 3  # sampled points in a cell
_MOST_WINDOWS = 12
_FURTHEST_CELL = 1 << 19
# By dimension: a cell's side in bandwidths, the most nodes, and how many rungs finer than needed the step is.
# Finer steps keep the bounds tight further from the points.
_CELL_SIDES, _MOST_NODES, _FINER = (2.0, 3.0, 4.0), (400_000, 3_000_000, 8_000_000), (12, 2, 0)
# Rough times in nanoseconds.
PAIR, _TREE_POINT, _TREE_QUERY, _WINDOW = 0.15, 40.0, 150.0, 500_000.0
_SPLINE, _NODE = (1.0, 4.0, 50.0), (150.0, 25.0, 15.0)


class Plan(NamedTuple):
    step: float
    windows: list[Window]
    fixed_cost: float
    neighbours: float  # how many points the tree would visit for a query among them

    def pays(self, n_points: int, n_queries: int) -> bool:
        if not self.windows:
            return False
        by_tree = n_points * _TREE_POINT + n_queries * (self.neighbours * PAIR + _TREE_QUERY)
        by_lattice = self.fixed_cost + 2 * n_queries * _SPLINE[self.windows[0].taken.ndim - 1]
        return by_lattice < min(by_tree, n_points * n_queries * PAIR)


def plan_lattices(points: Floats, width: Floats, tolerance: float, pair_cost: float) -> Plan:
    n_points, n_columns = points.shape
    if n_columns > len(_CELL_SIDES) or (step := widest_step(tolerance / n_columns)) is None:
        return Plan(0.0, [], 0.0, 0.0)
    dimension = n_columns - 1
    step = STEPS[min(STEPS.index(step) + _FINER[dimension], len(STEPS) - 1)]
    cell_steps = round(_CELL_SIDES[dimension] / step)
    side = width * (step * cell_steps)
    sample = points[:: 1 + n_points // _SAMPLE | 1]
    centre = np.median(sample[:: 1 + len(sample) // 256], axis=0)
    cells, counts = _crowded_cells(sample, centre, side)
    in_reach = (13 / (step * cell_steps)) ** n_columns  # cells within six bandwidths or so
    shares = counts / len(sample)
    visits = np.minimum(shares * in_reach, 1) * n_points
    savings = shares * n_points * (visits * pair_cost + _TREE_POINT)
    windows: list[Window] = []
    cost, neighbours = 0.0, float(shares.dot(visits))
    while len(cells) and len(windows) < _MOST_WINDOWS:
        # Grow a box from the fullest cell, as far as that pays best.
        order = np.argsort(np.abs(cells - cells[savings.argmax()]).max(axis=1), kind="stable")
        cells, savings = cells[order], savings[order]
        spans = np.maximum.accumulate(cells) - np.minimum.accumulate(cells) + 1.0
        nodes = (spans * cell_steps + 2 * MARGINS[dimension] / step).prod(axis=1)
        costs = nodes * _NODE[dimension] + n_points * _SPLINE[0] + _WINDOW
        gains = np.where(nodes <= 2 * _MOST_NODES[dimension], np.cumsum(savings) - costs, -math.inf)
        last = int(gains.argmax())
        if gains[last] <= 0:
            break
        first_cell = cells[: last + 1].min(axis=0)
        taken = np.zeros(spans[last].astype(np.int64) + 2, np.uint8)
        taken[tuple((cells[: last + 1] - first_cell + 1).T)] = 1
        windows.append(Window(centre + first_cell * side, taken, cell_steps))
        cells, savings, cost = cells[last + 1 :], savings[last + 1 :], cost + costs[last]
    return Plan(step, windows, cost + n_points * _SPLINE[dimension], neighbours)


def _crowded_cells(sample: Floats, centre: Floats, side: Floats) -> tuple[Indices, Indices]:
    keys, near = np.zeros(len(sample), np.int64), np.ones(len(sample), bool)
    for column, middle, length in zip(sample.T, centre, side, strict=True):
        with np.errstate(over="ignore"):
            cells = np.clip((column - middle) / length + _FURTHEST_CELL, 0, 2 * _FURTHEST_CELL - 1).astype(np.int64)
        keys, near = keys * (2 * _FURTHEST_CELL) + cells, near & (cells > 0) & (cells < 2 * _FURTHEST_CELL - 1)
    keys, counts = np.unique(keys[near], return_counts=True)
    # A lone cell that is barely crowded is a chance of the sample, and has too few points around it for tight bounds.
    keys, counts = keys[counts >= _CROWDED], counts[counts >= _CROWDED]
    strides = (2 * _FURTHEST_CELL) ** np.arange(len(side))
    beside = keys[:, None] + np.concatenate([strides, -strides])
    crowded = (counts >= 3 * _CROWDED) | (np.append(keys, -1)[np.searchsorted(keys, beside)] == beside).any(axis=1)
    cells = np.stack(np.unravel_index(keys[crowded], [2 * _FURTHEST_CELL] * len(side)), axis=1)
    return cells - _FURTHEST_CELL, counts[crowded]
