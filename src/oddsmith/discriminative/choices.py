"""The functions and optimisers that a logistic model may be given: how each is fitted, named, saved and restored."""

import math
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from oddsmith.arrays import Floats
from oddsmith.density.saved import plain_value, saved_parameters
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.fitting import loss_of
from oddsmith.discriminative.functions.linear import Linear
from oddsmith.discriminative.functions.network import NetworkLoss
from oddsmith.discriminative.functions.own import METHODS, OwnFunction
from oddsmith.discriminative.inference.findings import Findings
from oddsmith.discriminative.models import LinearModel, Model, NetworkModel
from oddsmith.discriminative.row_loss import RowLoss
from oddsmith.discriminative.task import Fit, Task
from oddsmith.discriminative.training import fit_network, fit_own, network_loss
from oddsmith.errors import InputError

# All that a file can name. Their kernels are compiled only if they are used.
_MODULES = {
    name: f"oddsmith.discriminative.functions.{name.lower()}" for name in ("Linear", "Polynomial", "Spline", "MLP")
}
_MODULES |= dict.fromkeys(("Newton", "LBFGS", "GradientDescent", "Adam"), "oddsmith.optimize.optimizers")


def checked_function(function: Any) -> Any:
    if function is None:
        return Linear()
    is_ours = isinstance(function, Linear) or hasattr(function, "_network")
    if isinstance(function, type) or not (is_ours or all(hasattr(function, method) for method in METHODS)):
        raise InputError(
            "function must be Linear(), Polynomial(), Spline(), MLP(), or an object with init, forward and backward, "
            f"but is {function!r}"
        )
    return function


def fit_model(function: Any, task: Task) -> Model:
    if isinstance(function, Linear):
        return LinearModel.fitted(task, function._expansion(task))
    loss = _network_loss(function, task)
    fit = fit_network(task, loss, function.patience) if hasattr(function, "_network") else fit_own(task, loss)
    return NetworkModel.fitted(task, loss, fit)


def _network_loss(function: Any, task: Task) -> NetworkLoss:
    return network_loss(task, function._network(task) if hasattr(function, "_network") else OwnFunction(function, task))


def loss_and_start(function: Any, task: Task) -> tuple[RowLoss, Floats]:
    if isinstance(function, Linear):
        loss = loss_of(task, function._expansion(task))
        return loss, loss.design.class_shares_only().ravel()
    whole = _network_loss(function, task)
    return whole, whole.network.start


def restored_model(inputs: Design, state: dict[str, Any]) -> Model:
    """A file without `function` holds a linear model."""
    saved, fit, found = state.get("function", {"kind": "Linear"}), Fit.from_state(state["fit"]), state.get("findings")
    findings = None if found is None else Findings.from_state(found, len(inputs.schema.numeric), fit.theta.shape)
    function = _kind(saved["kind"])()
    if isinstance(function, Linear):
        return LinearModel.from_state(function._restored(inputs, saved), saved, fit, findings)
    return NetworkModel(function._restored(inputs, saved), fit, findings)


def state_of_parameters(model: BaseEstimator) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if not isinstance(value, BaseEstimator):
            return "inf" if isinstance(value, float | np.floating) and value == math.inf else plain_value(value)
        name = type(value).__name__
        if _MODULES.get(name) != type(value).__module__:
            raise InputError(f"a model file holds no code, so a model with a {name} of your own cannot be saved")
        # A schedule of the user's own is code, and scoring needs none.
        settings = {key: item for key, item in value.get_params().items() if not callable(item)}
        return {"kind": name, "parameters": {key: plain_value(item) for key, item in settings.items()}}

    return {name: plain(value) for name, value in saved_parameters(model).items()}


def parameters_from_state(state: dict[str, Any]) -> dict[str, Any]:
    def revived(value: Any) -> Any:
        return _kind(value["kind"])(**value["parameters"]) if isinstance(value, dict) else value

    return {name: revived(value) for name, value in state.items()} | ({"C": math.inf} if state["C"] == "inf" else {})


def _kind(name: str) -> Any:
    return getattr(import_module(_MODULES[name]), name)
