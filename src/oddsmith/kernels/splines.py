"""Move values between points and a lattice of one to three dimensions, by B-splines of eight nodes.

A point at `i + t`, in steps of the lattice, has a share in the nodes `i` to `i + 7` along each axis.
"""

import math

import numpy as np
from numba import types

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.kernels.columns import TILE, tile_of
from oddsmith.kernels.jit import WEIGHT, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import WIDTH, Lanes, floor, greater, lesser, load, peek, splat, store, sum_of
from oddsmith.kernels.memory import prefetch, vector_in
from oddsmith.kernels.tree import POINTS, VECTOR, weight_at

ORDER = WIDTH
SCRATCH_FLOATS = 6 * TILE  # zeros
_BYTES_AHEAD = 1 << 13


def _coefficient(power: int, node: int) -> float:
    whole = ORDER - 1 - node
    terms = ((-1) ** k * math.comb(ORDER, k) * (whole - k) ** (ORDER - 1 - power) for k in range(whole + 1))
    return math.comb(ORDER - 1, power) * sum(terms) / math.factorial(ORDER - 1)


# Each node's share as a polynomial in t: a row a power, from the constant up.
SHARES = np.array([[_coefficient(power, node) for node in range(ORDER)] for power in range(ORDER)])


@scalar
def _polynomials(table: Floats) -> tuple[Lanes, ...]:
    low = load(table, 0), load(table, 8), load(table, 16), load(table, 24)
    return (*low, load(table, 32), load(table, 40), load(table, 48), load(table, 56))


@scalar
def _shares(by_power: tuple[Lanes, ...], t: float) -> Lanes:
    """Estrin's scheme, whose multiplications wait on each other less than Horner's."""
    square = t * t
    lower = (by_power[3] * t + by_power[2]) * square + (by_power[1] * t + by_power[0])
    upper = (by_power[7] * t + by_power[6]) * square + (by_power[5] * t + by_power[4])
    return upper * (square * square) + lower


@scalar
def _add_plane(lattice: Floats, offset: int, stride: int, across: Floats, along: Lanes) -> None:
    for k in range(ORDER):
        store(lattice, offset + k * stride, load(lattice, offset + k * stride) + along * peek(across, k))


@scalar
def _plane_sum(lattice: Floats, offset: int, stride: int, across: Floats) -> Lanes:
    total = splat(0.0)
    for k in range(ORDER):
        total += load(lattice, offset + k * stride) * peek(across, k)
    return total


_SHAPE = reads(types.int64)
_FLOATS = writes(types.float64)


@kernel((POINTS, WEIGHT, VECTOR, VECTOR, _SHAPE, types.intp, reads(types.uint8), _FLOATS, writes(types.int64), _FLOATS))
def spread(
    points: Floats,
    weight: Floats,
    origin: Floats,
    inverse_step: Floats,
    n_cells: Indices,
    cell_steps: int,
    taken: Array,
    lattice: Floats,
    left: Indices,
    scratch: Floats,
) -> int:
    """Share out the weight of the points in the `taken` cells. The others are listed in `left`, and counted.

    Cells are cubes of `cell_steps` steps from `origin` on, and `taken` has a border of cells that are not.
    The lattice has `n_cells * cell_steps + ORDER` nodes along each axis. In one dimension each step keeps its own
    eight shares, since a write that half overlaps the last one stalls.
    """
    n_points, n_columns = points.shape
    by_power, n_left, places = _polynomials(SHARES), 0, np.empty(2 * TILE, np.int32)
    cells, nodes, across = (
        vector_in(scratch, TILE, TILE),
        vector_in(scratch, 2 * TILE, TILE),
        vector_in(scratch, 0, TILE),
    )
    rests = vector_in(scratch, 3 * TILE, 3 * TILE)
    row_stride = n_cells[-1] * cell_steps + ORDER
    plane_stride = row_stride * (n_cells[1] * cell_steps + ORDER) if n_columns == 3 else 0
    for start in range(0, n_points, TILE):
        count = min(TILE, n_points - start)
        for j in range(n_columns):
            values, low, scale = tile_of(points, j, start, scratch), origin[j], inverse_step[j]
            size, per_cell = float(n_cells[j] * cell_steps), 1.0 / cell_steps
            more_cells, more_nodes = (n_cells[j] + 2.0, size + ORDER) if j else (0.0, 0.0)
            for i in range(0, TILE, WIDTH):
                position = (load(values, i) - low) * scale
                whole = floor(greater(lesser(position, size), -1.0))
                cell = load(cells, i) * more_cells + floor(whole * per_cell + (1.0 + per_cell / 2))
                node = load(nodes, i) * more_nodes + whole
                store(rests, j * TILE + i, position - whole)
                store(cells, i, cell)
                store(nodes, i, node)
                store(places, i, cell)
                store(places, TILE + i, node)
        for i in range(count):
            prefetch(points, 8 * (start + i) * n_columns + _BYTES_AHEAD, 1)
            if not peek(taken, peek(places, i)):
                left[np.uint64(n_left)], n_left = start + i, n_left + 1
                continue
            offset = peek(places, TILE + i)
            along = _shares(by_power, peek(rests, (n_columns - 1) * TILE + i)) * weight_at(weight, start + i)
            if n_columns == 1:
                store(lattice, ORDER * offset, load(lattice, ORDER * offset) + along)
                continue
            store(across, 0, _shares(by_power, peek(rests, (n_columns - 2) * TILE + i)))
            if n_columns == 2:
                _add_plane(lattice, offset, row_stride, across, along)
                continue
            store(across, ORDER, _shares(by_power, peek(rests, i)))
            for k in range(ORDER):
                _add_plane(lattice, offset + k * plane_stride, row_stride, across, along * peek(across, ORDER + k))
    return n_left


@kernel((POINTS, VECTOR, _SHAPE, _FLOATS))
def gather(positions: Floats, lattice: Floats, shape: Indices, out: Floats) -> None:
    """The spline's value at positions that are given in steps, and have all their nodes in the lattice."""
    n_columns, row_stride = positions.shape[1], shape[-1]
    by_power, across = _polynomials(SHARES), np.empty(3 * ORDER)
    for i in range(positions.shape[0]):
        offset = 0
        for j in range(n_columns):
            whole = int(positions[i, j])
            offset = offset * shape[j] + whole
            store(across, (n_columns - 1 - j) * ORDER, _shares(by_power, positions[i, j] - whole))
        if n_columns == 1:
            total = load(lattice, offset)
        else:
            total = splat(0.0)
            for k in range(ORDER if n_columns == 3 else 1):
                plane = _plane_sum(lattice, offset + k * row_stride * shape[1], row_stride, across[ORDER:])
                total += plane * (peek(across, 2 * ORDER + k) if n_columns == 3 else 1.0)
        out[i] = sum_of(total * load(across, 0))
