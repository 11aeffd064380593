"""The dense parts of one to three columns, binned, with bounds on their Gaussian sum at any query."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr

from oddsmith.arrays import NOTHING, Array, Floats, Indices
from oddsmith.density.smoothing.taps import LOG_NEGLECTED, LOG_SCALE, taps_for
from oddsmith.kernels.lanes import aligned_zeros
from oddsmith.kernels.splines import ORDER, SCRATCH_FLOATS, SHARES, gather, spread
from oddsmith.kernels.threads import fold_in_order, map_in_order, map_slices, serial_blas

MARGINS = (40.0, 9.0, 4.0)  # How many bandwidths beyond its cells a lattice answers for, by dimension.
_ROWS_A_BAND = 256
_QUERIES_A_TASK = 1 << 14
_ROWS_A_TASK = 1 << 15


class Window(NamedTuple):
    """Cells of `cell_steps` steps from `origin` on. `taken` marks those to bin, and has a border that is not."""

    origin: Floats
    taken: Array
    cell_steps: int

    @property
    def n_cells(self) -> Indices:
        return np.array(self.taken.shape) - 2

    @property
    def shape(self) -> Indices:
        return self.n_cells * self.cell_steps + ORDER


class Lattice:
    """`step` is in bandwidths. `left` lists the points that are not in the window's cells."""

    def __init__(self, points: Floats, weight: Floats | None, width: Floats, step: float, window: Window) -> None:
        self._origin, self._step, self._inverse_step = window.origin, step, 1 / (width * step)
        self._extent = window.n_cells * window.cell_steps
        self._margin = math.ceil(MARGINS[len(width) - 1] / step)
        n_nodes, taken = int(window.shape.prod()) * (ORDER if len(width) == 1 else 1), window.taken.ravel()
        # Each task fills a lattice of its own, so there are few tasks if it is large.
        n_tasks = min(-(-len(points) // _ROWS_A_TASK), max(2, min(len(points) // (16 * n_nodes) * 2, 32)))

        def fill(task: int) -> tuple[Floats, list[Indices]]:
            rows = slice(len(points) * task // n_tasks, len(points) * (task + 1) // n_tasks)
            nodes, left = aligned_zeros(n_nodes), np.empty(rows.stop - rows.start, np.int64)
            part = points[rows], NOTHING if weight is None else weight[rows]
            count = spread(
                *part,
                self._origin,
                self._inverse_step,
                window.n_cells,
                window.cell_steps,
                taken,
                nodes,
                left,
                aligned_zeros(SCRATCH_FLOATS),
            )
            return nodes, [left[:count] + rows.start]

        nodes, left = fold_in_order(fill, n_tasks, lambda a, b: (np.add(a[0], b[0], out=a[0]), a[1] + b[1]), True)
        if len(width) == 1:
            nodes = sum(np.roll(shares, ahead) for ahead, shares in enumerate(nodes.reshape(-1, ORDER).T))
        self._nodes, self.left = nodes.reshape(window.shape), np.concatenate(left)
        self._total = float(nodes.sum())

    def _positions(self, values: Floats, column: int | slice) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((values - self._origin[column]) * self._inverse_step[column], -1e15, 1e15)

    def _logs(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Bounds as logs, given sums by the filters. What the filters leave out joins the upper one."""
        scale = LOG_SCALE * self._nodes.ndim
        upper += max(self._total, 1.0) * math.exp(LOG_NEGLECTED + scale)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(lower, 0)) - scale, np.log(upper) - scale

    @cached_property
    def _smoothed(self) -> list[Floats]:
        """The B-spline weights of both bounds, out to the margin."""
        outputs = [np.arange(-self._margin, size + self._margin) for size in self._nodes.shape]
        return self._filtered([(nodes, None) for nodes in outputs])

    def _filtered(self, outputs: Sequence[tuple[Indices, Floats | None]]) -> list[Floats]:
        def filter_with(bound: int) -> Floats:
            values = self._nodes
            for nodes, shares in outputs:
                values = _filter_first_axis(values, taps_for(self._step)[bound], nodes, shares)
            return values

        with serial_blas:
            return map_in_order(filter_with, 2, parallel=self._nodes.size > 20_000)

    def log_bounds(self, queries: Floats) -> tuple[Floats, Floats]:
        smoothed, bounds = self._smoothed, np.empty((2, len(queries)))

        def read(part: slice) -> None:
            positions = self._positions(queries[part], slice(None))
            within = np.clip(positions, -self._margin, self._extent + self._margin)
            beyond, sums = np.flatnonzero((within != positions).any(axis=1)), np.empty((2, len(positions)))
            within += self._margin
            for values, out in zip(smoothed, sums, strict=True):
                gather(within, values.ravel(), np.array(values.shape), out)
            lower, upper = self._logs(*sums)
            gaps = np.maximum(np.maximum(-positions[beyond], positions[beyond] - self._extent), 0) * self._step
            lower[beyond], upper[beyond] = -np.inf, math.log(max(self._total, 1.0)) - (gaps**2).sum(axis=1) / 2
            bounds[0, part], bounds[1, part] = lower, upper

        map_slices(read, len(queries), _QUERIES_A_TASK)
        return bounds[0], bounds[1]

    def log_bounds_on(self, axes: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The bounds at every point of a grid, in row-major order. Each axis rises."""
        if len(axes) == 1:
            return self.log_bounds(axes[0][:, None])
        outputs = []
        for column, axis in enumerate(axes):
            whole, rest = np.divmod(self._positions(axis, column), 1)
            outputs.append((whole.astype(np.int64), np.vander(rest, ORDER, increasing=True) @ SHARES))
        return self._logs(*(values.ravel() for values in self._filtered(outputs)))

    @cached_property
    def _integrals(self) -> list[tuple[Any, Any]]:
        """For both bounds in one column, the weight below a position, and the weight above its negative."""
        from scipy.interpolate import PPoly

        scale = self._step * math.exp(-LOG_SCALE) / math.sqrt(2 * math.pi)

        def integral(weights: Floats, start: int) -> Any:
            with serial_blas:
                pieces = SHARES[::-1] @ sliding_window_view(np.pad(weights * scale, ORDER), ORDER).T
            return PPoly(pieces, np.arange(pieces.shape[1] + 1.0) + start).antiderivative()

        start = -self._margin - ORDER
        return [
            (integral(nodes, start), integral(nodes[::-1], start - self._extent[0] - 1)) for nodes in self._smoothed
        ]

    def weight_bounds(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Bounds on the smoothed weight in each interval of one column."""
        furthest = self._margin + ORDER
        start, stop = (
            np.clip(self._positions(ends, 0), -furthest, self._extent[0] + furthest) for ends in (lower, upper)
        )
        bounds = []
        for sign, (below, above) in zip((-1, 1), self._integrals, strict=True):
            to_stop, from_start = below(stop), above(-start)
            between = np.where(to_stop < from_start, to_stop - below(start), from_start - above(-stop))
            bounds.append(between + sign * 1e-13 * np.minimum(to_stop, from_start))  # The difference's rounding.
        return np.maximum(bounds[0], 0), bounds[1] + self._total * ndtr(-37.0)


def _filter_first_axis(values: Floats, taps: Floats, nodes: Indices, shares: Floats | None) -> Floats:
    """Filter along the first axis, which becomes the last.

    The outputs are at `nodes`, which rise, or with `shares` are blends of each node and the seven after it.
    """
    size, reach = len(values), len(taps) // 2
    if values.ndim == 1:
        return np.pad(np.convolve(values, taps), max(-nodes[0] - reach, 0))[max(nodes[0] + reach, 0) :][: len(nodes)]
    flat, nodes = values.reshape(size, -1), np.clip(nodes, -reach - ORDER, size + reach)
    padded, out = np.pad(taps, size + ORDER), np.empty((flat.shape[1], len(nodes)))
    for first in range(0, len(nodes), _ROWS_A_BAND):
        band = slice(first, first + _ROWS_A_BAND)
        start = min(max(nodes[band][0] - reach, 0), size - 1)
        stop = max(min(nodes[band][-1] + reach + ORDER, size), start + 1)
        rows, offsets = sliding_window_view(padded, stop - start), size + ORDER + reach + start - nodes[band]
        if shares is None:
            matrix = rows[offsets]
        else:
            matrix = np.matmul(shares[band, None], rows[np.maximum(offsets[:, None] - np.arange(ORDER), 0)])[:, 0]
        if len(nodes) <= _ROWS_A_BAND:
            np.dot(flat[start:stop].T, matrix.T, out)
        else:
            out[:, band] = np.dot(flat[start:stop].T, matrix.T)
    return out.reshape(*values.shape[1:], len(nodes))
