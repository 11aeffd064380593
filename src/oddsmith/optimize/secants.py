"""Limited-memory BFGS: what recent steps have shown of the Hessian."""

from collections import deque

from scipy.linalg.blas import daxpy

from oddsmith.arrays import Floats
from oddsmith.optimize.objective import MEMORY, Solve

_MEMORY_BYTES = 1 << 25


class Secants:
    """Recent moves, with the changes of gradient that they caused."""

    def __init__(self, size: int, memory: int = MEMORY) -> None:
        length = min(memory, max(5, _MEMORY_BYTES // (16 * size)))
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=length)

    def add(self, move: Floats, change: Floats) -> None:
        if (product := float(move.dot(change))) > 0:
            self._pairs.append((move, change, product))

    def clear(self) -> None:
        self._pairs.clear()

    def descend(self, gradient: Floats, solve: Solve, rescale: bool) -> Floats:
        rest, shares = -gradient, []
        for move, change, product in reversed(self._pairs):
            shares.append(move.dot(rest) / product)
            rest = daxpy(change, rest, a=-shares[-1])
        direction = solve(rest)
        if rescale and self._pairs:
            _, change, product = self._pairs[-1]
            direction *= product / (float(change.dot(solve(change))) or product)  # A tiny change's square underflows.
        for (move, change, product), share in zip(self._pairs, reversed(shares), strict=True):
            direction = daxpy(move, direction, a=share - change.dot(direction) / product)
        return direction
