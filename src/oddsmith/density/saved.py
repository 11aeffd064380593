"""Densities and parameters as a model file holds them, alone or inside another model."""

import math
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from oddsmith.data.cells import label_of
from oddsmith.errors import InputError

# The only densities that a file can name.
MODULES = {
    "Empirical": "oddsmith.density.empirical",
    "Gaussian": "oddsmith.density.gaussian",
    "GaussianMixture": "oddsmith.density.mixture",
    "Histogram": "oddsmith.density.histogram",
    "Independent": "oddsmith.density.independent",
    "KDE": "oddsmith.density.kde",
}


def is_ours(density: Any) -> bool:
    return MODULES.get(type(density).__name__) == type(density).__module__


def _name_of(density: Any) -> str:
    if not is_ours(density):
        raise InputError(
            "a model file holds no code, so a model with a density that is not oddsmith's own cannot be saved"
        )
    return type(density).__name__


def _kind(name: str) -> Any:
    return getattr(import_module(MODULES[name]), name)


def state_of_density(density: Any) -> dict[str, Any]:
    return {"model": _name_of(density), "state": density._to_state()}


def density_from_state(state: dict[str, Any], n_columns: int) -> Any:
    density = _kind(state["model"])._from_state(state["state"])
    if density.n_features_in_ != n_columns:  # Kernels trust this.
        raise ValueError("a density does not match the columns")
    return density


def saved_parameters(model: BaseEstimator) -> dict[str, Any]:
    """The device is the machine's business, so a file holds none."""
    return {name: value for name, value in model.get_params(deep=False).items() if name != "device"}


def plain_parameters(model: BaseEstimator) -> dict[str, Any]:
    return {name: plain_value(value) for name, value in saved_parameters(model).items()}


def parameters_from(state: dict[str, Any]) -> dict[str, Any]:
    return {name: _revived(value) for name, value in state.items()}


def plain_value(value: Any) -> Any:
    """A parameter as JSON holds it. An infinite limit is the same as None."""
    if hasattr(value, "fit"):
        return {"model": _name_of(value), "parameters": plain_parameters(value)}
    if callable(value):
        raise InputError("a model file holds no code, so a model with a kernel of your own cannot be saved")
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, Mapping):
        return {"pairs": [[plain_value(key), plain_value(item)] for key, item in value.items()]}
    if isinstance(value, np.datetime64) or hasattr(value, "isoformat"):
        return label_of(value)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return plain_value((array.astype("datetime64[us]") if array.dtype.kind == "M" else array).tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else [plain_value(item) for item in value]


def _revived(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return {key: _revived(item) for key, item in value["pairs"]}
    return _kind(value["model"])(**parameters_from(value["parameters"]))
