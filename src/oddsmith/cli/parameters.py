"""`fit --set name=value`: any parameter of an estimator, or of its function, optimiser or density."""

import ast
import math
from collections.abc import Callable
from typing import Any

import oddsmith as od
from oddsmith.errors import InputError, listed, nearest
from oddsmith.selection.catalogue import Task

_PARTS = {
    "function": ("Linear", "Polynomial", "Spline", "MLP"),
    "optimizer": ("Newton", "LBFGS", "GradientDescent", "Adam"),
    "density": ("KDE", "Histogram", "Gaussian", "GaussianMixture", "Independent"),
}
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf, "-inf": -math.inf}
_HAVE_OPTIONS = {"positive": "--positive", "base_rate": "--base-rate", "device": "--device"}


def check_for_some_task(choose: Callable[[Task], object], tasks: list[Task]) -> None:
    """Before a file is read, its task may be open. A choice of model that suits none of these is refused at once."""
    problems = []
    for task in tasks:
        try:
            choose(task)
            return
        except InputError as error:
            problems.append(error.args[0])
    first, *others = dict.fromkeys(problems)
    raise InputError(first + "".join(f". If the target is a number: {other}" for other in others))


def set_parameters(estimator: Any, assignments: list[str], option: str = "--set") -> None:
    pairs = []
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not text:
            raise InputError(f"{option} takes name=value, such as C=1, but is {assignment!r}")
        pairs.append((name.replace(".", "__").replace("-", "_"), text))
    # Parts come first, since they bring parameters of their own.
    for name, text in sorted(pairs, key=lambda pair: pair[0] not in _PARTS):
        try:
            name = _full_name(name, list(estimator.get_params()))
            estimator.set_params(**{name: _part(name, text) if name in _PARTS else _value(text)})
        except InputError as error:
            is_blend = type(estimator).__name__ == "AutoClassifier" and name not in _HAVE_OPTIONS
            hint = ". For another model's, choose it as in --model logistic" * is_blend
            raise InputError(f"{option} {error}{hint}") from None


def _full_name(name: str, known: list[str]) -> str:
    if name in _HAVE_OPTIONS:
        raise InputError(f"{name}: use {_HAVE_OPTIONS[name]} instead")
    matches = [each for each in known if each.lower() == name.lower()]
    matches = matches or [each for each in known if each.lower().endswith(f"__{name.lower()}")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{name} could be {' or '.join(each.replace('__', '.') for each in matches)}; say which")
    short = [each for each in dict.fromkeys(each.split("__")[-1] for each in known) if each not in _HAVE_OPTIONS]
    match = nearest(name.split("__")[-1], short)
    hint = f"the nearest is {match!r}" if match else f"it has {', '.join(short)}"
    raise InputError(f"{name.replace('__', '.')}: this model has no such parameter; {hint}")


def _part(name: str, text: str) -> Any:
    if text.lower() == "none":
        return None
    kinds = {kind.lower(): kind for kind in _PARTS[name]}
    key = "".join(filter(str.isalpha, text.lower()))
    if key not in kinds:
        raise InputError(f"{name} takes one of {listed(kinds)}, but is {text!r}")
    return getattr(od, kinds[key])()


def _value(text: str) -> Any:
    """As Python writes it, or else a word, a list with commas, or pairs such as a*b."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        items = [item.strip() for item in text.strip("()[]").split(",")]
    if "*" in text:
        return [tuple(name.strip() for name in item.split("*")) for item in items]
    return [_value(item) for item in items] if len(items) > 1 else text
