"""Fit a mixture to a source, with a given number of components or with the number that BIC prefers."""

import math
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.source import Source
from oddsmith.density.normal.em import Form, fit_from
from oddsmith.density.normal.gaussians import check_size
from oddsmith.density.normal.starts import Sample
from oddsmith.optimize.fixed_point import Ascent, Limits

_SAMPLE_ROWS, _ROWS_A_MEAN, _SAMPLE_SHARE, _MOST_SAMPLE_CELLS = 2_000, 10, 0.02, 2_000_000
_SAMPLE_LIMITS = Limits(1e-5, 200)
_CLOSE_ENOUGH = 0.05  # in log-likelihood, to compare two numbers of components
_PATIENCE = 3
REMEDY = 'use covariance_type="diag", or fewer columns'


class Problem(NamedTuple):
    source: Source
    total: float  # the count of the rows if they are `counted`, and otherwise their number
    counted: bool
    size: float  # how many rows' worth they are
    fallback: Floats  # a standard deviation for each column, for want of a better
    form: Form
    n_starts: int
    limits: Limits
    least: Floats  # standard deviations, below which no floor goes

    def _sample(self, n_components: int) -> Sample:
        n_columns = len(self.fallback)
        wanted = max(_ROWS_A_MEAN * n_components * n_columns, _SAMPLE_SHARE * self.total)
        most = max(_SAMPLE_ROWS, n_components, int(min(wanted, _MOST_SAMPLE_CELLS / n_columns)))
        sample = Sample.of(self.source, self.total, most, self.counted, self.fallback, self.form)
        sample.floor = np.maximum(sample.floor, self.least**2)
        return sample

    def _fit(self, sample: Sample, n_components: int, random: np.random.Generator, limits: Limits) -> Ascent:
        if self.form.is_full:
            check_size(self.n_starts * self.form.n_covariances(n_components), len(self.fallback), REMEDY)
        start = sample.best_start(n_components, self.n_starts, random)
        if 4 * sample.source.n_rows < self.total:
            start = fit_from(sample.source, start, self.form, sample.floor, _SAMPLE_LIMITS).model
        return fit_from(self.source, start, self.form, sample.floor, limits)

    def fit(self, n_components: int, random: np.random.Generator) -> Ascent:
        return self._fit(self._sample(n_components), n_components, random, self.limits)

    def choose(self, most: int, random: np.random.Generator) -> Ascent:
        """Add components until several in a row have not improved BIC."""
        sample, n_columns = self._sample(min(most, 8)), len(self.fallback)
        fits, scores = list[Ascent](), [-math.inf]
        rough = self.limits._replace(tolerance=max(self.limits.tolerance, _CLOSE_ENOUGH / self.size))
        for count in range(1, min(most, math.ceil(self.size)) + 1):
            price = self.form.n_parameters(count, n_columns) * math.log(self.size) / (2 * self.size)
            fits.append(fit := self._fit(sample, count, random, rough._replace(to_beat=max(scores) + price)))
            scores.append(fit.history[-1] - sample.undeserved(fit.model, 1, self.size)[0] - price)
            if count - np.argmax(scores) == _PATIENCE:
                break
        return fit_from(self.source, fits[np.argmax(scores) - 1].model, self.form, sample.floor, self.limits)
