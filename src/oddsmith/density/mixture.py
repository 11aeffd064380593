"""Gaussian mixtures."""

import math
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from oddsmith.arrays import Array, Floats
from oddsmith.data.in_parts import part_by_part
from oddsmith.data.table import as_table
from oddsmith.data.target import read_weights, rows_per_weight
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.family import NormalFamily
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.density.normal.search import Problem
from oddsmith.density.normal.training import Training
from oddsmith.devices import as_answer_to, is_on_gpu, to_host
from oddsmith.errors import InputError, warn
from oddsmith.kernels.posterior import LIKELIEST, PROBABILITIES
from oddsmith.optimize.fixed_point import Limits
from oddsmith.settings import generator_of, is_auto, number_in, whole_number

MOST_COMPONENTS = 1_000


class GaussianMixture(NormalFamily):
    """A mixture of Gaussians, by accelerated EM. A row with some values missing counts for those that it has.

    Parameters
    ----------
    n_components : "auto" or a count
        "auto" chooses by BIC, up to `max_components`.
    covariance_type : "full", "tied", "diag" or "spherical"
    n_init : int
        How many starts to try. The most promising is run to its optimum.
    tol : float
        EM stops when the mean log-likelihood is estimated to be this near the optimum's.
    max_iter : int
        The most passes over the rows in that run.
    random_state : a seed, a NumPy generator or None
        For the starts.
    device : "cpu" or "cuda"
        Where the work runs. An array that is already on the GPU is used there, whichever this is.

    Attributes
    ----------
    n_components_, weights_, means_, covariances_
        In scikit-learn's shapes, the heaviest component first.
    log_likelihood_, history_
        The weighted sum over the training rows: at the end, and after each step.
    converged_, n_iter_
        How the run ended, and its passes over the rows.
    """

    _start: Gaussians | None = None  # A fit to nearly the same rows.
    history_: Floats
    converged_: bool
    n_iter_: int

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        covariance_type: str = "full",
        *,
        n_init: int = 6,
        max_components: int = 20,
        tol: float = 1e-10,
        max_iter: int = 10_000,
        random_state: Any = 0,
        device: str = "cpu",
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.n_init = n_init
        self.max_components = max_components
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.device = device

    def _estimate(self, training: Training, form: Form) -> Gaussians:
        n_rows, random = training.n_rows, generator_of(self.random_state)
        limits = Limits(number_in("tol", self.tol, "[0, inf]"), whole_number("max_iter", self.max_iter))
        problem = Problem(training, form, whole_number("n_init", self.n_init, most=1_000), limits)
        if self._start is not None:
            fit = problem.resume(self._start)
        elif is_auto(self.n_components):
            fit = problem.choose(whole_number("max_components", self.max_components, most=MOST_COMPONENTS), random)
        else:
            count = whole_number("n_components", self.n_components, 1, MOST_COMPONENTS, '"auto"')
            if count > n_rows and self._spare_widths is None:
                raise InputError(f"{count:,} components need as many rows, but n_samples={n_rows:,.0f}")
            fit = problem.fit(int(min(count, n_rows)), random)
        if not fit.converged:
            message = f"EM had not converged after max_iter={self.max_iter:,} passes"
            warn(message, ConvergenceWarning)
        self.history_ = training.total * np.array(fit.history)
        self.n_iter_ = fit.n_visits
        self.converged_ = fit.converged
        return fit.model.heaviest_first()

    @property
    def n_components_(self) -> int:
        return len(self._fitted_gaussians().means)

    @property
    def weights_(self) -> Floats:
        return np.exp(self._fitted_gaussians().log_weights)

    @property
    def means_(self) -> Floats:
        return self._fitted_gaussians().means.copy()

    @property
    def covariances_(self) -> Floats:
        covariances = self._fitted_gaussians().covariances.copy()
        if self._form is Form.TIED:
            return covariances[0]
        return covariances[:, 0] if self._form is Form.SPHERICAL else covariances

    @property
    def log_likelihood_(self) -> float:
        self._require_fit()
        return float(self.history_[-1])

    def _posterior(self, X: Any, output: int) -> Floats:
        with self._running(X):
            queries, shape = self._fitted().queries(X, type(self).__name__)
            if shape == () and self.n_features_in_ > 1 and (isinstance(X, np.ndarray) or is_on_gpu(X)):
                as_table(X)  # As for any classifier, it says how to reshape one row.
            return self._by_bayes_rule(queries, output)

    @part_by_part
    def predict_proba(self, X: Any) -> Floats:
        """Each component's responsibility for each row, from the values that the row has."""
        return as_answer_to(X, self._posterior(X, PROBABILITIES))

    @part_by_part
    def predict(self, X: Any) -> Array:
        """Each row's likeliest component."""
        return as_answer_to(X, self._posterior(X, LIKELIEST)[:, 0].view(np.int64))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """`fit`, and then `predict` on the same rows."""
        return self.fit(X, y, sample_weight).predict(X)

    def _criterion(self, X: Any, sample_weight: Any, is_bayesian: bool) -> float:
        with self._running(X):
            queries = self._fitted().queries(X, type(self).__name__)[0]
            if not (known := ~np.isnan(queries).all(axis=1)).any():
                raise InputError("there are no rows to score")
            logs, known = to_host(self._logpdf(queries[known])), to_host(known)
        weight = read_weights(1.0 if sample_weight is None else sample_weight, len(queries))
        assert weight is not None
        weight = weight[known] * rows_per_weight(weight[known])
        likelihood = np.einsum("i,i", logs, weight)
        price = math.log(weight.sum()) if is_bayesian else 2.0
        return float(price * self._form.n_parameters(self.n_components_, self.n_features_in_) - 2 * likelihood)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criterion(X, sample_weight, is_bayesian=True)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criterion(X, sample_weight, is_bayesian=False)

    def _settled(self) -> Self:
        settled = clone(self).set_params(n_components=self.n_components_)
        settled._start = self._gaussians
        return settled

    def _become_marginal(self, whole: Self, positions: list[int]) -> None:
        super()._become_marginal(whole, positions)
        self.history_, self.n_iter_, self.converged_ = whole.history_, whole.n_iter_, whole.converged_

    def _fit_state(self) -> dict[str, Any]:
        return super()._fit_state() | {"history": self.history_, "n_iter": self.n_iter_, "converged": self.converged_}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if state["history"].ndim != 1 or not state["history"].size:
            raise ValueError("the history is not a list of likelihoods")
        self.history_, self.n_iter_, self.converged_ = state["history"], int(state["n_iter"]), bool(state["converged"])
