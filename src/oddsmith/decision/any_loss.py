"""The expectation of a user's own loss, and the amount at which it is least."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtr

from oddsmith.arrays import Array, Floats
from oddsmith.errors import InputError

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution

Loss = Callable[[Floats, Floats], Any]

_SHARES = ndtr(np.sinh(np.linspace(-2.26, 2.26, 65)))  # from 1e-6 to as near 1, and closest in the middle
_BETWEEN = np.arange(8) / 8
_ZOOM, _FINE, _N_WIDENINGS = np.array([-2, -1, 1, 2]) / 3, 1e-4, 24


class Outcomes:
    """513 values for each row, each with the probability of the outcomes that are nearest to it."""

    ROWS_AT_ONCE = 256

    def __init__(self, values: Floats, chances: Floats, loss: Loss) -> None:
        self._values, self._chances, self._loss = values, chances, loss

    @classmethod
    def of(cls, rows: Distribution, loss: Loss) -> Self:
        marks, step = rows.quantile(_SHARES), rows.support.step
        values = (marks[:, :-1, None] + np.diff(marks)[..., None] * _BETWEEN).reshape(len(marks), -1)
        values = np.hstack([values, marks[:, -1:]])
        values = np.rint(values / step) * step if step else values
        passed = np.maximum.accumulate(rows.cdf(values[:, :-1] / 2 + values[:, 1:] / 2), axis=1)
        return cls(values, np.diff(passed, prepend=0, append=1), loss)

    def costs_of(self, amounts: Floats) -> Floats:
        return np.column_stack([self._cost_of(column[:, None]) for column in amounts.T])

    def _cost_of(self, amounts: Floats) -> Floats:
        losses = np.asarray(self._loss(np.broadcast_to(amounts, self._values.shape), self._values), np.float64)
        if losses.shape != self._values.shape:
            raise InputError("a loss must take arrays of actions and of outcomes, and give a cost for each pair")
        costs = np.einsum("ij,ij->i", losses, self._chances)
        if not np.isfinite(costs).all():
            for at in np.argwhere(~(losses > -np.inf) & (self._chances > 0))[:1]:
                pair = f"the action {amounts[at[0], 0]:g} and the outcome {self._values[*at]:g}"
                raise InputError(
                    f"the loss of {pair} is {losses[*at]}; if such values cannot occur, give the model bounds"
                )
            costs = np.einsum("ij,ij->i", np.where(self._chances > 0, losses, 0), self._chances)
        return costs

    def best(self) -> Floats:
        """Search a grid of quantiles, go on outwards if its end is best, and then close in. Infinite if none is."""
        grid, rows = self._values[:, :: len(_BETWEEN)], np.arange(len(self._values))
        amount, least = grid[:, grid.shape[1] // 2].copy(), np.full(len(grid), np.inf)

        def consider(amounts: Floats) -> Array:
            """Returns the rows that moved. Rounding alone moves none, so a whole number stays whole."""
            costs = self.costs_of(amounts)
            lowest = costs.min(axis=1)
            better = lowest * (1 + 1e-14 * np.sign(lowest)) < least
            amount[better], least[better] = amounts[rows, costs.argmin(axis=1)][better], lowest[better]
            return better

        consider(grid)
        lower = np.where(grid < amount[:, None], grid, grid[:, :1]).max(axis=1)
        upper = np.where(grid > amount[:, None], grid, grid[:, -1:]).min(axis=1)
        reach = np.maximum(upper - amount, amount - lower) + (lower == upper) * (1 + np.abs(amount))
        fine, outwards = _FINE * reach, (amount == upper) | (amount == lower)
        for _ in range(_N_WIDENINGS):
            if outwards.any():
                outwards &= consider(amount[:, None] + (outwards * reach)[:, None] * [-1, 1])
                reach *= np.where(outwards, 3, 1)
        while (coarse := (reach > fine) & ~outwards).any():
            consider(amount[:, None] + (coarse * reach)[:, None] * _ZOOM)
            reach /= 3
        # A loss with a kink is least at one of the values.
        consider(self._values[rows, np.abs(self._values - amount[:, None]).argmin(axis=1), None])
        return np.where(outwards, np.inf, amount)
