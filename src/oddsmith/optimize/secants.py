"""Limited-memory BFGS: what recent steps have shown of the Hessian."""

from collections import deque

from scipy.linalg.blas import daxpy, ddot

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
        rest, shares, size = -gradient, [], gradient.size  # Calls without keywords take half the time.
        for move, change, product in reversed(self._pairs):
            shares.append(share := ddot(move, rest) / product)
            rest = daxpy(change, rest, size, -share)
        direction = solve(rest)
        if rescale and self._pairs:
            _, change, product = self._pairs[-1]
            direction *= product / (float(change.dot(solve(change))) or product)  # A tiny change's square underflows.
        for (move, change, product), share in zip(self._pairs, reversed(shares), strict=True):
            direction = daxpy(move, direction, size, share - ddot(change, direction) / product)
        return direction
