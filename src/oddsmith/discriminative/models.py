"""A fitted score function, of either kind, as the estimator uses it."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.fitting import LinearFitting
from oddsmith.discriminative.functions.linear import Expansion
from oddsmith.discriminative.functions.network import Network, NetworkLoss
from oddsmith.discriminative.inference.examination import Examination, usual_values
from oddsmith.discriminative.inference.findings import Findings
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.scoring import score_block
from oddsmith.discriminative.task import Fit, Task
from oddsmith.errors import InputError, warn
from oddsmith.kernels.linear import SCORES, from_scores
from oddsmith.kernels.threads import serial_blas

Scorer = Callable[[int, Source], Floats]  # From a kind of output and rows, to a column for each class or score.


class Scoring(Protocol):
    """Any fitted function of the columns that `inputs` describes."""

    inputs: Design
    repeated_values: Mapping[int, Floats]  # By a numeric column's position, if its score holds only at those.

    @property
    def findings(self) -> Findings | None: ...

    def scorer(self, shifts: Floats) -> Scorer: ...


def _width(design: Design, output: int) -> int:
    return design.n_scores if output == SCORES else design.n_classes


class LinearModel:
    """Coefficients on features. `design` is of the features, and `inputs` of the table's own columns."""

    def __init__(self, expansion: Expansion, design: Design, fit: Fit, findings: Findings | Examination | None) -> None:
        self.expansion, self.inputs, self.design, self.fit = expansion, expansion.inputs, design, fit
        self._findings = findings
        self.repeated_values: Mapping[int, Floats] = {}
        self.is_firth = self.has_zeros = False

    @classmethod
    def fitted(cls, task: Task, expansion: Expansion) -> LinearModel:
        fitting = LinearFitting(task, expansion)
        fit, loss = fitting.run(), fitting.loss
        point, l1 = fit.theta.ravel(), fitting.l1
        value = (
            loss.evaluate(point)[0] if task.firth else fit.objective - (0.0 if l1 is None else l1.dot(np.abs(point)))
        )
        rows = task.source.detached()
        kept = (
            expansion.expanded(rows)
            if task.optimizer is None or task.optimizer.patience is None
            else loss.source.detached()
        )
        examination = Examination(
            rows,
            task.design,
            Loss(kept, loss.design, loss.penalty),
            fit.theta,
            value,
            task.worth,
            l1 is not None,
            expansion.groups is None,
            fitting.separation,
        )
        model = cls(expansion, loss.design, fit, examination)
        model.is_firth, model.has_zeros = task.firth, l1 is not None
        return model

    @property
    def findings(self) -> Findings | None:
        if isinstance(examination := self._findings, Examination):
            try:
                with serial_blas:
                    self._findings = examination.findings()
            except InputError:  # A cell has become unusable since.
                self._findings = None
            if self._findings is None:
                message = (
                    "the training table was changed after the fit, so this model has no standard errors; "
                    "call summary() before changing the table"
                )
                warn(message, UserWarning)
        assert not isinstance(self._findings, Examination)
        return self._findings

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no training rows."""
        return vars(self) | {"_findings": self.findings}

    def shifted(self, shifts: Floats) -> Floats:
        """The coefficients that score."""
        theta = self.design.with_neutral_codes(self.fit.theta)
        theta[:, 0] += shifts
        return theta

    def scorer(self, shifts: Floats) -> Scorer:
        return partial(self._score, self.shifted(shifts))

    def _score(self, theta: Floats, output: int, source: Source) -> Floats:
        fill = partial(score_block, self.design, theta, output)
        return self.expansion.expanded(source).map(fill, _width(self.design, output), self.design.row_cost)

    def in_data_units(self, theta: Floats) -> tuple[Floats, Floats]:
        """The intercepts, and the coefficients in the order of `design.terms`. It is linear in each row of `theta`."""
        intercepts, coefficients = self.design.in_data_units(theta)
        numbers = self.design.terms[0] < self.design.numbers.stop
        intercepts, coefficients[:, numbers] = self.expansion.in_data_units(intercepts, coefficients[:, numbers])
        return intercepts, coefficients

    def to_state(self) -> dict[str, Any]:
        return self.expansion.to_state(self.design) | {"firth": self.is_firth, "zeros": self.has_zeros}

    @classmethod
    def from_state(cls, expansion: Expansion, state: dict[str, Any], fit: Fit, findings: Any) -> LinearModel:
        design = expansion.restored_design(state)
        # Kernels trust these shapes.
        if fit.theta.shape != (design.n_scores, design.n_features):
            raise ValueError("the coefficients do not match the columns")
        model = cls(expansion, design, fit, findings)
        model.is_firth, model.has_zeros = bool(state.get("firth")), bool(state.get("zeros"))
        return model


class NetworkModel:
    def __init__(self, network: Network, fit: Fit, findings: Findings | None) -> None:
        if fit.theta.shape != network.start.shape:
            raise ValueError("the parameters do not match the layers")
        self.network, self.inputs, self.fit, self.findings = network, network.inputs, fit, findings
        self.repeated_values: Mapping[int, Floats] = {}

    @classmethod
    def fitted(cls, task: Task, loss: NetworkLoss, fit: Fit) -> NetworkModel:
        log_likelihood = -task.worth * loss.log_loss(fit.theta)
        if not math.isfinite(log_likelihood):
            raise InputError("the function's scores are not finite for some rows at the parameters that were fitted")
        return cls(
            loss.network,
            fit,
            Findings(log_likelihood, task.n_rows, *usual_values(task.source, task.design, task.n_rows)),
        )

    def scorer(self, shifts: Floats) -> Scorer:
        return partial(self._score, shifts)

    def _score(self, shifts: Floats, output: int, source: Source) -> Floats:
        scores_of = self.network.scoring(self.fit.theta)

        def fill(block: Block, out: Floats) -> None:
            if (row := from_scores(scores_of(block).T, shifts, output, out)) >= 0:
                raise InputError("the function's score is not finite", row=block.first_row + row)

        return self.network.prepared(source).map(fill, _width(self.inputs, output), self.network.row_cost / 3)

    def to_state(self) -> dict[str, Any]:
        return self.network.to_state()


Model = LinearModel | NetworkModel
