"""A distribution for each of many rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Indices, Interval
from oddsmith.conditional.batch import Batch
from oddsmith.conditional.forecaster import Forecaster
from oddsmith.conditional.support import Support
from oddsmith.decision.amounts import read_numbers
from oddsmith.density.base import check_shares, sample_size
from oddsmith.devices import as_answer_to, running_on
from oddsmith.errors import InputError
from oddsmith.kernels.threads import map_in_order
from oddsmith.settings import generator_of, number_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEPT_NUMBERS = 1 << 23
_WORTH_THREADS = 50_000  # curves


class Placing(NamedTuple):
    """Where a distribution's sums run, and an empty array like the user's if answers belong on the GPU."""

    device: str = "cpu"
    like: Any = None


class Distribution:
    """What `ConditionalDensity.predict_distribution` gives. Each answer has a row for each of its rows.

    A `y` is one number for all rows, a vector with one for each, or a matrix with a row for each or one row for all.
    If there is one distribution, a vector may have any length. A missing `y` gives NaN.

    It holds the rows' cells. Their distributions are kept only if they are few, so memory stays bounded.
    """

    def __init__(self, forecaster: Forecaster, queries: Floats, name: str, placing: Placing) -> None:
        self._forecaster, self._queries, self.name, self._placing = forecaster, queries, name, placing
        self._batches: list[tuple[Indices, Batch]] | None = None

    def __len__(self) -> int:
        return self._queries.shape[1]

    def __getitem__(self, rows: Any) -> Distribution:
        """Of some rows, by position, slice or mask."""
        chosen = self._queries[:, rows]
        if chosen.ndim > 2:
            raise IndexError("a distribution has one axis, its rows")
        return Distribution(self._forecaster, chosen if chosen.ndim == 2 else chosen[:, None], self.name, self._placing)

    def __repr__(self) -> str:
        return f"Distribution({self.name!r}, rows={len(self)})"

    @property
    def support(self) -> Support:
        """`low`, `high`, and the `step` between a whole-number target's values, or 0."""
        return self._forecaster.outcome.support

    @property
    def point_masses(self) -> Floats:
        """The values that were too common in training for a curve."""
        return self._forecaster.outcome.masses.copy()

    @property
    def rows_at_once(self) -> int:
        """For up to this many rows, several questions cost little more than one."""
        return max(_KEPT_NUMBERS // (3 * self._forecaster.model.row_size), 1)

    def _ask(self, question: Callable[..., Floats], *values: Floats) -> Floats:
        width = values[0].shape[1] if values else 1
        out, kept = np.empty((len(self), width)), []

        def use(rows: Indices, batch: Batch) -> None:
            out[rows] = question(batch, *(np.broadcast_to(each, out.shape)[rows] for each in values))
            if len(self) <= self.rows_at_once:
                kept.append((rows, batch))

        if (batches := self._batches) is None or width > 16:
            with running_on(self._placing.device):
                self._forecaster.visit(self._queries, use, width)
            self._batches = kept or None
        else:
            work = out.size * self._forecaster.model.row_size
            map_in_order(lambda at: use(*batches[at]), len(batches), work > _WORTH_THREADS)
        return np.add(out, 0.0, out=out)  # No answer is -0.

    def _at(self, question: Callable[..., Floats], y: Any) -> Floats:
        values = read_numbers(y, "y")
        if values.ndim == 0 or values.shape == (len(self),) or values.shape == (1,):
            return self._ask(question, values.reshape(-1, 1))[:, 0]
        if values.ndim == 1 and len(self) == 1:
            return self._ask(question, values[None])[0]
        if values.ndim != 2 or len(values) not in (1, len(self)):
            raise InputError(
                f"y has shape {values.shape}, but there are {len(self):,} rows. Give one value for each row, "
                "or ask every row about the same values with [values]"
            )
        return self._ask(question, values)

    def _given(self, answer: Floats) -> Floats:
        return as_answer_to(self._placing.like, answer)

    def _on_host(self) -> Distribution:
        """The same, with NumPy's arrays for answers."""
        if self._placing.like is None:
            return self
        return Distribution(self._forecaster, self._queries, self.name, Placing(self._placing.device))

    def logpdf(self, y: Any) -> Floats:
        """The log of `pdf`, with its digits where that underflows."""
        return self._given(self._logpdf(y))

    def _logpdf(self, y: Any) -> Floats:
        values, ratio = read_numbers(y, "y"), self._forecaster.ratio
        if ratio is None or values.shape not in ((), (len(self),)):
            return self._at(Batch.log_density, values)
        values = np.broadcast_to(values, len(self))
        with running_on(self._placing.device):
            logs = ratio.log_densities(self._queries, values)
        if (left := np.isnan(logs)).any():
            logs[left] = (self if left.all() else self[left])._at(Batch.log_density, values[left])
        return logs

    def pdf(self, y: Any) -> Floats:
        """The density. At a point mass it is the probability, and so it is at the nearest value of a whole target."""
        return self._given(np.exp(self._logpdf(y)))

    def pmf(self, y: Any) -> Floats:
        """The probability of exactly `y`."""
        return self._given(self._at(Batch.chance_of, y))

    def cdf(self, y: Any) -> Floats:
        """The probability of at most `y`."""
        return self._given(self._at(Batch.at_most, y))

    def below(self, y: Any) -> Floats:
        """The probability of less than `y`."""
        return self._given(self._at(Batch.below, y))

    def sf(self, y: Any) -> Floats:
        """The probability of more than `y`. It keeps its digits where 1 - cdf cannot."""
        return self._given(self._at(Batch.above, y))

    def excess(self, y: Any) -> Floats:
        """The mean of `y` less the outcome, where an outcome above `y` counts as nothing."""
        return self._given(self._at(Batch.excess, y))

    def quantile(self, p: Any) -> Floats:
        """The least value at which the cdf reaches `p`.

        A vector `p` is asked of every row, and gives a column for each entry. A matrix has a row for each row.
        """
        shares = read_numbers(p, "p")
        check_shares(shares)
        if shares.ndim > 2 or (shares.ndim == 2 and len(shares) not in (1, len(self))):
            raise InputError(f"p has shape {shares.shape}, but there are {len(self):,} rows")
        found = self._ask(_ordered_quantiles, np.atleast_2d(shares))
        return self._given(found if shares.ndim else found[:, 0])

    def interval(self, level: float = 0.9) -> Interval:
        """The quantiles that leave equal chances out on both sides."""
        outside = round((1 - number_in("level", level, "(0, 1)")) / 2, 16)
        return Interval(*self.quantile([outside, 1 - outside]).T)

    def median(self) -> Floats:
        return self.quantile(0.5)

    def mean(self) -> Floats:
        return self._given(self._ask(Batch.mean)[:, 0])

    def var(self) -> Floats:
        return self._given(self._ask(Batch.variance)[:, 0])

    def std(self) -> Floats:
        return self._given(np.sqrt(self._on_host().var()))

    def mode(self) -> Floats:
        return self._given(self._ask(Batch.mode)[:, 0])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Random values, as (rows, n_samples)."""
        size = len(self), sample_size(n_samples, max(len(self), 1))
        return self._given(self._ask(Batch.quantile, np.maximum(generator_of(random_state).random(size), 2.0**-54)))

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw a few rows' densities, or many rows' medians and intervals. `style` goes to Matplotlib."""
        from oddsmith.conditional.plots import plot_distribution

        return plot_distribution(self._on_host(), ax, style)


def _ordered_quantiles(batch: Batch, shares: Floats) -> Floats:
    """Rounding must not let two that are very close cross."""
    found = batch.quantile(shares)
    if shares.shape[1] > 1:
        order = np.argsort(shares, axis=1)
        np.put_along_axis(found, order, np.maximum.accumulate(np.take_along_axis(found, order, 1), axis=1), 1)
    return found
