"""The models that `compare --model` names."""

import inspect
from functools import cache
from typing import Any

from oddsmith.cli.parameters import set_parameters
from oddsmith.errors import InputError, nearest
from oddsmith.selection.catalogue import MAKERS, Model, Task, make_estimator


def named_models(options: list[str], task: Task) -> dict[str, Any]:
    return {text: _model(text, task) for text in _split(options)}


def _split(options: list[str]) -> list[str]:
    """A setting may hold commas of its own."""
    names = (name for option in options for name in ([option] if "=" in option else option.split(",")))
    return [" ".join(name.split()) for name in names if name.strip()]


def _model(text: str, task: Task) -> Any:
    name, *assignments = text.split()
    key, ours = name.lower().replace("_", "-"), [str(model) for model in MAKERS[task]]
    if key in ours:
        model = make_estimator(task, Model(key))
    elif task is Task.REGRESSION:
        raise InputError(f"for a number, --model takes {' or '.join(ours)}, and not {name!r}; see --task")
    elif (kind := _classifiers().get(key) or _classifiers().get(f"{key}classifier")) is not None:
        model = kind()
    else:
        match = nearest(key, [*ours, *_classifiers()])
        hint = f"; the nearest is {getattr(_classifiers().get(match), '__name__', match)}" if match else ""
        raise InputError(f"--model takes {', '.join(ours)} or a scikit-learn classifier, and not {name!r}{hint}")
    set_parameters(model, assignments, f"--model {name}")
    return model


@cache
def _classifiers() -> dict[str, Any]:
    """scikit-learn's, of those that need no other estimator to be given."""
    from sklearn.utils import all_estimators

    def stands_alone(kind: Any) -> bool:
        return all(each.default is not each.empty for each in inspect.signature(kind).parameters.values())

    return {name.lower(): kind for name, kind in all_estimators("classifier") if stands_alone(kind)}
