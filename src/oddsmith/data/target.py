"""Class labels and row weights."""

from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from oddsmith.arrays import Array, Codes, Floats
from oddsmith.data.cells import factorize, is_null, label_of
from oddsmith.data.spelling import level_key, parse_boolean
from oddsmith.devices import beside, is_on_gpu, to_host, where_work_runs
from oddsmith.errors import InputError, listed, warn
from oddsmith.kernels.strips import in_strips

MAX_CLASSES, PLAINLY_CLASSES = 1_000, 20


def read_weights(
    sample_weight: Any, n_rows: int, name: str = "sample_weight", may_be_zero: bool = False
) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, str):
        raise InputError(f"{name} must have a number for each row, but is {sample_weight!r}")
    weight = np.asarray(to_host(sample_weight), np.float64)
    if weight.shape not in ((), (n_rows,)):
        raise InputError(f"{name} has shape {weight.shape}, but there are {n_rows:,} rows")
    weight = np.ascontiguousarray(np.broadcast_to(weight, n_rows))
    if not (weight.min() >= 0 and weight.max() < np.inf):
        row = int(np.argmin((weight >= 0) & (weight < np.inf)))
        found = "missing" if np.isnan(weight[row]) else weight[row]
        raise InputError(f"a weight must be a finite number, 0 or more, but is {found}", column=name, row=row)
    if not may_be_zero and not weight.any():
        raise InputError("every weight is zero", column=name)
    return weight


def are_counts(weight: Floats | None) -> bool:
    return weight is None or np.array_equal(weight, np.rint(weight))


def rows_per_weight(weight: Floats | None) -> float:
    """How many rows' worth of evidence one unit of weight is: one for counts, which are whole numbers.

    For sampling weights it is the effective sample size over their total.
    """
    if weight is None or are_counts(weight):
        return 1.0
    relative = weight / weight.max()
    return float(relative.sum() / np.einsum("i,i", relative, weight))  # A BLAS dot would vary with its threads.


def class_totals(target: Array, weight: Floats | None, n_classes: int = 0) -> Floats:
    return np.bincount(target, weight, n_classes).astype(np.float64)


def read_classes(y: Any, n_rows: int, weight: Floats | None, name: str = "y") -> tuple[Array, Codes]:
    """The sorted classes, and each row's position among them. Rows of zero weight bring no class."""
    name, labels = as_target(y, n_rows, name)
    codes, distinct, present = distinct_labels(labels, weight, name)
    classes = [distinct[code] for code in present]
    if len(classes) == 1:
        raise InputError(f"every row has one class, {classes[0]!r}; a fit needs two or more", column=name)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{len(classes):,} classes is past the limit of {MAX_CLASSES:,}", column=name)
    try:
        order = sorted(present, key=distinct.__getitem__)
    except TypeError:
        raise InputError(f"the labels mix types: {listed(classes)}", column=name) from None
    if order != list(range(len(distinct))):
        ranks = np.zeros(len(distinct), np.uint32)
        ranks[order] = np.arange(len(order))
        codes = beside(ranks, codes)[codes]
    classes = [distinct[code] for code in order]
    dtype = None if labels.dtype == object and not isinstance(classes[0], str) else labels.dtype
    return np.array(classes, dtype), codes.astype(np.uint32, copy=False)


def distinct_labels(labels: Array, weight: Floats | None, name: str) -> tuple[Array, list[Any], list[int]]:
    """Each row's position among the labels; the labels; and the positions of those that have weight."""
    codes, distinct = factorize_labels(labels)
    present = list(range(len(distinct)))
    if weight is not None:
        present = np.flatnonzero(np.bincount(to_host(codes), weight)).tolist()
    for code in present:
        if problem := _problem_with(distinct[code]):
            raise InputError(problem, column=name, row=int(np.argmax(codes == code)))
    return codes, distinct, present


def are_too_many_for_classes(counts: Array) -> bool:
    return len(counts) > MAX_CLASSES or (len(counts) > PLAINLY_CLASSES and counts.min() == 1)


def why_measurements(values: Array) -> str | None:
    """None if these numbers look like classes."""
    values = values[values == values]
    if (values != np.floor(values)).any():
        return "it has decimals"
    counts = np.unique(values, return_counts=True)[1]
    return f"it has {len(counts):,} different values" if are_too_many_for_classes(counts) else None


def name_of(y: Any) -> str | None:
    if isinstance(y, str) or hasattr(y, "chunks"):  # A Dask array's name is its key in a graph.
        return y if isinstance(y, str) else None
    return y.name or None if isinstance(getattr(y, "name", None), str) else None


def as_target(y: Any, n_rows: int, name: str = "y") -> tuple[str, Array]:
    """Its name, and a value for each row."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    name = name_of(y) or name
    labels = where_work_runs(y) if is_on_gpu(y) else np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple) and not all(isinstance(label, str) for label in y):
        labels = np.asarray(y, object)  # NumPy would spell a NaN as text.
    if labels.shape == (n_rows, 1):
        message = "A column-vector y was passed when a 1d array was expected"
        warn(message, DataConversionWarning)
        return name, labels[:, 0]
    if labels.shape != (n_rows,):
        raise InputError(f"y should be a 1d array of {n_rows:,} values, one a row, but its shape is {labels.shape}")
    if labels.dtype.kind == "c":
        raise InputError("Complex data not supported", column="y")
    return name, labels


def factorize_labels(labels: Array) -> tuple[Array, list[Any]]:
    if labels.dtype.kind not in "fiub":
        return factorize(labels)
    low, high = labels.min().item(), labels.max().item()
    if high - low == 1:
        is_high = labels == high
        if labels.dtype.kind != "f" or (is_high | (labels == low)).all():
            return is_high.view(np.uint8), [low, high]
    if labels.dtype.kind == "i" and high - low < MAX_CLASSES:
        codes = np.subtract(labels, low, dtype=np.int64) if low else labels
        if any(
            np.bincount(some, minlength=high - low + 1).all() for some in (codes[:: 1 + len(codes) // 2_000], codes)
        ):
            return codes, list(range(low, high + 1))
    distinct = np.unique(labels)
    return np.searchsorted(distinct, labels), distinct.tolist()


def _problem_with(label: Any) -> str | None:
    if is_null(label):
        return "the label is missing (NaN or None)"
    if isinstance(label, float) and not label.is_integer():
        return f"{label} is not a class. Unknown label type: continuous"
    return None


def are_right(labels: Array, predicted: Array, weight: Floats | None, name: str) -> Array:
    """A label that could be no class of this model's is an error, and not a miss."""
    if len(labels) and not (labels.dtype.kind in "iub" and predicted.dtype.kind in "fiub"):
        _, distinct, present = distinct_labels(labels, weight, name)
        for label in (distinct[code] for code in present):
            if isinstance(label, str) != isinstance(predicted[0], str):
                raise InputError(f"the label {label!r} is of another type than the classes", column=name)
    if weight is not None and not weight.all():  # A row of no weight may have no label.
        labels = np.where(weight > 0, labels, predicted)
    return labels == predicted


def classes_at(classes: Array, positions: Array) -> Array:
    """They lie where the positions do, unless they are text."""
    if is_on_gpu(positions) and classes.dtype.kind in "fiub":
        return beside(classes, positions)[positions.astype(np.int64, copy=False)]
    positions = to_host(positions)
    return in_strips(lambda rows: classes.take(positions[rows], mode="clip"), len(positions))


def find_class(classes: Array, label: Any) -> int:
    """The position of a class, named by its value or as a person would type it."""
    values = classes.tolist()
    if label in values:
        return values.index(label)
    wanted = level_key(label_of(label))
    matches = [position for position, value in enumerate(values) if level_key(label_of(value)) == wanted]
    if len(matches) != 1:
        raise InputError(f"there is no class {label!r}; the classes are {listed(values)}")
    return matches[0]


def reads_as_no_and_yes(classes: Array) -> bool:
    """Two classes of which the second is the event by convention: 0 and 1, -1 and 1, no and yes."""
    first, second = (label_of(label) for label in classes.tolist())
    return (parse_boolean(first) == 0 or first == "-1") and parse_boolean(second) == 1
