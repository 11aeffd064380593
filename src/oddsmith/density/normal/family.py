"""What `Gaussian` and `GaussianMixture` share: everything but how they are fitted."""

from abc import abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtri

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.gpu_source import source_for
from oddsmith.data.schema import Features
from oddsmith.data.source import Source
from oddsmith.data.target import are_counts, rows_per_weight
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.distinct import drawn_by_weight
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import Gaussians, diagonals
from oddsmith.density.normal.moments import Moments
from oddsmith.density.normal.training import Training
from oddsmith.density.posterior import Rule
from oddsmith.density.smoothing import shapes
from oddsmith.density.smoothing.boxes import box_weights
from oddsmith.density.smoothing.tails import invert
from oddsmith.devices import namespace
from oddsmith.kernels.posterior import LOG_TOTAL
from oddsmith.kernels.threads import serial_blas
from oddsmith.settings import choice

if TYPE_CHECKING:
    from oddsmith.density.parted import PartedRows


class NormalFamily(Density):
    _takes_gaps = True
    _gaussians: Gaussians
    _form: Form
    covariance_type: str

    @abstractmethod
    def _estimate(self, training: Training, form: Form) -> Gaussians: ...

    def _first_moments(self, source: Source, n_columns: int, form: Form) -> Moments | None:
        return None

    def _fit(self, columns: Columns, features: Features, weight: Floats | None) -> tuple[int, int]:
        source = source_for(features, namespace(features.numbers).zeros(features.n_rows, np.uint32), weight)
        return self._fit_source(columns, source, are_counts(weight), rows_per_weight(weight))

    def _fit_parts(self, rows: PartedRows) -> tuple[int, int]:
        return self._fit_source(*rows)

    def _fit_source(self, columns: Columns, source: Source, counted: bool, worth: float) -> tuple[int, int]:
        columns.require_numbers("a Gaussian")
        form = Form(choice("covariance_type", self.covariance_type, map(str, Form)))
        with serial_blas:
            with np.errstate(all="ignore"):  # A number out of range is for `Training` to name.
                moments = self._first_moments(source, columns.size, form)
                training = Training.of(columns.schema, source, counted, worth, self._spare_widths, moments)
            self._gaussians, self._form = self._estimate(training, form), form
        return training.n_used, training.n_missing

    def _fitted_gaussians(self) -> Gaussians:
        self._require_fit()
        return self._gaussians

    def _by_bayes_rule(self, queries: Floats, output: int) -> Floats:
        gaussians = self._gaussians
        log_densities = partial(gaussians.unweighted.of_block, schema=self.schema_, relative=output != LOG_TOTAL)
        rule = Rule(log_densities, gaussians.row_cost, gaussians.log_weights)
        return rule.apply(source_for(Features(len(queries), queries, [])), output)

    def _logpdf(self, queries: Floats) -> Floats:
        if len((gaussians := self._gaussians).means) > 1:
            return self._by_bayes_rule(queries, LOG_TOTAL)[:, 0]

        def fill(block: Block, out: Floats) -> None:
            out[:, 0] = gaussians.of_block(block, self.schema_, relative=False)[0]

        return source_for(Features(len(queries), queries, [])).map(fill, 1, gaussians.row_cost)[:, 0]

    def _probabilities(self, lower: Floats, upper: Floats) -> Floats:
        if lower.shape[1] == 1:
            return self._gaussians.masses(lower[:, 0], upper[:, 0])
        gaussians, shape = self._gaussians, shapes.Gaussian(lower.shape[1])
        shares = np.zeros(len(lower))
        for mean, root, weight in zip(
            gaussians.means, gaussians.for_each(gaussians.roots), np.exp(gaussians.log_weights), strict=True
        ):
            shares += weight * box_weights(
                mean[None], None, shape, root if root.ndim > 1 else np.diag(root), lower, upper
            )
        return np.minimum(shares, 1)

    def _cdf(self, queries: Floats) -> Floats:
        return super()._cdf(queries) if queries.shape[1] > 1 else self._gaussians.masses(None, queries[:, 0])

    def _sf(self, queries: Floats) -> Floats:
        return super()._sf(queries) if queries.shape[1] > 1 else self._gaussians.masses(queries[:, 0], None)

    def _quantile(self, shares: Floats) -> Floats:
        gaussians, values = self._gaussians, ndtri(shares)
        deviations = gaussians.for_each(diagonals(gaussians.roots))
        if len(deviations) == 1:
            return gaussians.means[0] + deviations[0] * values
        if (inner := np.isfinite(values)).any():
            ends = gaussians.means + deviations * (values[inner] + np.array([-0.01, 0.01])[:, None, None])
            bracket = np.nextafter(ends[0].min(axis=0), -np.inf), np.nextafter(ends[1].max(axis=0), np.inf)
            values[inner] = invert(self._probabilities, shares[inner], bracket, deviations.min())
        return values

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        running = np.cumsum(np.exp(self._gaussians.log_weights))
        which = drawn_by_weight(running, count, random) if len(running) > 1 else np.zeros(count, np.int64)
        return self._gaussians.draw(which, random)

    def _become_marginal(self, whole: Self, positions: list[int]) -> None:
        self._gaussians, self._form = whole._gaussians.keep_columns(positions), whole._form

    def _fit_state(self) -> dict[str, Any]:
        return {"gaussians": self._gaussians.to_state(), "form": self._form.value}

    def _restore(self, state: dict[str, Any]) -> None:
        self._gaussians, self._form = Gaussians.from_state(state["gaussians"], self._columns.size), Form(state["form"])
