"""The expectation of a user's own loss, and the amount at which it is least."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtr

from oddsmith.arrays import Floats
from oddsmith.errors import InputError

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution

Loss = Callable[[Floats, Floats], Any]

_SHARES = ndtr(np.sinh(np.linspace(-2.5, 2.5, 65)))  # from 7e-10 to as near 1, and closest in the middle
_BETWEEN = np.arange(8) / 8
_ZOOM, _N_ZOOMS, _N_WIDENINGS = np.array([-2, -1, 1, 2]) / 3, 9, 24


class Outcomes:
    """513 values for each row, each with the probability of the outcomes that are nearest to it."""

    ROWS_AT_ONCE = 256

    def __init__(self, values: Floats, chances: Floats, loss: Loss) -> None:
        self._values, self._chances, self._loss = values, chances, loss

    @classmethod
    def of(cls, rows: "Distribution", loss: Loss) -> Self:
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
        costs = self.costs_of(grid)
        amount, least = grid[rows, costs.argmin(axis=1)], costs.min(axis=1)

        def consider(amounts: Floats) -> Any:
            costs = self.costs_of(amounts)
            better = costs.min(axis=1) < least - 1e-14 * np.abs(np.where(np.isfinite(least), least, 0))
            amount[better], least[better] = amounts[rows, costs.argmin(axis=1)][better], costs.min(axis=1)[better]
            return better

        lower = np.where(grid < amount[:, None], grid, grid[:, :1]).max(axis=1)
        upper = np.where(grid > amount[:, None], grid, grid[:, -1:]).min(axis=1)
        outwards = (amount == upper).astype(float) - (amount == lower)
        stride = np.maximum(upper - lower, 1e-9 * np.abs(amount))
        for _ in range(_N_WIDENINGS):
            if outwards.any():
                outwards *= consider((amount + outwards * stride)[:, None])
                stride *= np.where(outwards, 3, 1)
                lower, upper = np.where(outwards, amount - stride, lower), np.where(outwards, amount + stride, upper)
        edge = (amount == grid[:, 0]) | (amount == grid[:, -1])
        below, above = (
            np.where(edge & (lower == amount), stride, amount - lower),
            np.where(edge & (upper == amount), stride, upper - amount),
        )
        reach = np.maximum(below, above)
        for _ in range(_N_ZOOMS):
            consider(amount[:, None] + reach[:, None] * _ZOOM)
            reach /= 3
        # A loss with a kink is least at one of the values.
        nearest = np.abs(self._values - amount[:, None]).argmin(axis=1)
        consider(self._values[rows, nearest, None])
        return np.where(outwards, np.inf, amount)
