"""Fit a mixture to a source, with a given number of components or with the number that BIC prefers."""

import math
from typing import NamedTuple

import numpy as np

from oddsmith.density.normal.em import Form, at_least, fit_from
from oddsmith.density.normal.gaussians import Gaussians, check_size
from oddsmith.density.normal.starts import Sample
from oddsmith.density.normal.training import Training
from oddsmith.optimize.fixed_point import Ascent, Limits

_SAMPLE_ROWS, _ROWS_A_MEAN, _SAMPLE_SHARE, _MOST_SAMPLE_CELLS = 2_000, 20, 0.02, 2_000_000
_SAMPLE_LIMITS = Limits(1e-5, 200)
_CLOSE_ENOUGH = 0.05  # in log-likelihood, to compare two numbers of components
_RESUMED_TOLERANCE = 1e-6
_PATIENCE = 3
REMEDY = 'use covariance_type="diag", or fewer columns'


class Problem(NamedTuple):
    training: Training
    form: Form
    n_starts: int
    limits: Limits

    def _sample(self, n_components: int) -> Sample:
        n_columns = len(self.training.mean)
        wanted = max(_ROWS_A_MEAN * n_components * n_columns, _SAMPLE_SHARE * self.training.n_rows)
        most = max(_SAMPLE_ROWS, n_components, int(min(wanted, _MOST_SAMPLE_CELLS / n_columns)))
        return Sample.of(self.training, most, self.form)

    def _fit(self, sample: Sample, n_components: int, random: np.random.Generator, limits: Limits) -> Ascent:
        if self.form.is_full:
            n_starts = 1 if n_components == 1 else self.n_starts
            check_size(n_starts * self.form.n_covariances(n_components), len(self.training.mean), REMEDY)
        start = sample.best_start(n_components, self.n_starts, random)
        if 4 * sample.source.n_rows < self.training.n_rows:
            start = fit_from(sample.source, start, self.form, sample.floor, _SAMPLE_LIMITS).model
        if sample.source.n_rows < self.training.n_rows:
            start = sample.widened(start)
        return fit_from(self.training.source, start, self.form, sample.floor, limits)

    def fit(self, n_components: int, random: np.random.Generator) -> Ascent:
        return self._fit(self._sample(n_components), n_components, random, self.limits)

    def resume(self, start: Gaussians) -> Ascent:
        """From a fit to nearly the same rows, and only as closely as held-out predictions need."""
        floor = self._sample(len(start.means)).floor
        start = Gaussians(start.log_weights, start.means, at_least(start.covariances, floor))
        return fit_from(
            self.training.source, start, self.form, floor, self.limits._replace(tolerance=_RESUMED_TOLERANCE)
        )

    def choose(self, most: int, random: np.random.Generator) -> Ascent:
        """Add components until several in a row have not improved BIC."""
        sample, n_columns, size = self._sample(min(most, 8)), len(self.training.mean), self.training.size
        if self.form.is_full and size <= n_columns:  # Too few rows for even one covariance.
            most = 1
        fits, scores = list[Ascent](), [-math.inf]
        rough = self.limits._replace(tolerance=max(self.limits.tolerance, _CLOSE_ENOUGH / size))
        for count in range(1, min(most, math.ceil(size)) + 1):
            price = self.form.n_parameters(count, n_columns) * math.log(size) / (2 * size)
            fits.append(fit := self._fit(sample, count, random, rough._replace(to_beat=max(scores) + price)))
            scores.append(fit.history[-1] - sample.undeserved(fit.model, 1, size)[0] - price)
            if count - np.argmax(scores) == _PATIENCE:
                break
        return fit_from(self.training.source, fits[np.argmax(scores) - 1].model, self.form, sample.floor, self.limits)
