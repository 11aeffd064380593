"""A table with a target, as every predictor reads it, and classes as a model file holds them."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Codes, Floats
from oddsmith.data.inference import infer_schema
from oddsmith.data.schema import Features, Kind, Schema
from oddsmith.data.table import Table, as_table
from oddsmith.data.target import read_classes, read_weights
from oddsmith.errors import InputError, LeftOutWarning, listed


class Labelled(NamedTuple):
    schema: Schema
    features: Features
    classes: Array
    target: Codes
    weight: Floats | None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, sparse: bool = False) -> Self:
        table, weight = weighted_table(X, sample_weight, sparse)
        classes, target = read_classes(y, table.n_rows, weight)
        schema, features = infer_schema(table)
        warn_of_left_out(schema, stacklevel=4)
        return cls(schema, features, classes, target, weight)


def weighted_table(X: Any, sample_weight: Any, sparse: bool = False) -> tuple[Table, Floats | None]:
    table = as_table(X, fitting=True, sparse=sparse)
    if table.n_rows == 0:
        raise InputError("there are no rows to fit")
    return table, read_weights(sample_weight, table.n_rows)


def left_out_in_words(schema: Schema) -> str:
    reasons = {Kind.ID: "looks like an ID", Kind.EMPTY: "has no values"}
    return "; ".join(f"{column.name!r} {reasons[column.kind]}" for column in schema.left_out)


def warn_of_left_out(schema: Schema, stacklevel: int) -> None:
    if schema.left_out:
        warnings.warn(f"left out of the model: {left_out_in_words(schema)}", LeftOutWarning, stacklevel=stacklevel)


def state_of_classes(classes: Array) -> dict[str, Any]:
    if not all(isinstance(label, str | int | float) for label in classes.tolist()):
        raise InputError(f"only text, numbers and booleans can be saved as classes, not {listed(classes)}")
    kind = {"U": "str", "T": "object"}.get(classes.dtype.kind, classes.dtype.name)
    return {"classes": classes.tolist(), "class_type": kind}


def classes_from_state(state: dict[str, Any]) -> Array:
    classes = np.array(state["classes"], state["class_type"])
    if classes.ndim != 1 or state["event"] not in (None, *range(len(classes))):
        raise ValueError("the event is not one of the classes")
    return classes
