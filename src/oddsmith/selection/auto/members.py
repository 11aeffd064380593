"""The fitted models inside a blend, which all score the same encoded rows."""

from typing import TYPE_CHECKING, Any

import numpy as np

import oddsmith as od
from oddsmith.arrays import Floats
from oddsmith.data.encoded import Encoded
from oddsmith.data.gpu_source import source_for
from oddsmith.discriminative.choices import restored_model
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.models import Model
from oddsmith.kernels.linear import LOG_PROBABILITIES

if TYPE_CHECKING:
    from oddsmith.generative.base import GenerativeClassifier

_GENERATIVE = ("BayesClassifier", "LDA", "QDA")  # By name, so that a blend loads only the kernels of those that it has.


class ScoreMember:
    def __init__(self, function: str, model: Model) -> None:
        self._function, self.model = function, model
        self._scorer = model.scorer(np.zeros(model.inputs.n_scores))

    def log_probabilities(self, rows: Encoded) -> Floats:
        return self._scorer(LOG_PROBABILITIES, source_for(rows.features))

    def to_state(self) -> dict[str, Any]:
        return {"function": self.model.to_state() | {"kind": self._function}, "fit": self.model.fit.to_state()}


class GenerativeMember:
    def __init__(self, model: GenerativeClassifier) -> None:
        self.model = model

    def log_probabilities(self, rows: Encoded) -> Floats:
        return self.model.predict_log_proba(rows.table)

    def to_state(self) -> dict[str, Any]:
        state = self.model._to_state()
        del state["schema"]  # The blend has it.
        return {"model": type(self.model).__name__, "state": state}


Member = ScoreMember | GenerativeMember


def member_from_state(inputs: Design, state: dict[str, Any]) -> Member:
    if "function" in state:
        return ScoreMember(state["function"]["kind"], restored_model(inputs, state))
    if state["model"] not in _GENERATIVE:
        raise ValueError("a member is of no known kind")
    model = getattr(od, state["model"])._from_state(state["state"] | {"schema": inputs.schema.to_state()})
    if len(model.classes_) != inputs.n_classes:
        raise ValueError("a member does not match the classes")
    return GenerativeMember(model)
