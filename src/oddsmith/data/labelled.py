"""A table with a target, as every predictor reads it, and classes as a model file holds them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Codes, Floats
from oddsmith.data.column import WHY_LEFT_OUT
from oddsmith.data.gpu_source import source_for
from oddsmith.data.inference import infer_schema
from oddsmith.data.schema import Features, Schema
from oddsmith.data.seen import with_values_seen
from oddsmith.data.source import MemorySource
from oddsmith.data.table import Table, as_table, is_parted, is_scan, without_columns
from oddsmith.data.target import are_counts, name_of, read_classes, read_weights, rows_per_weight
from oddsmith.errors import InputError, LeftOutWarning, counted, listed, warn

if TYPE_CHECKING:
    from oddsmith.data.parts.stored import Stored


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
        return cls(*training_schema(table, weight), classes, target, weight)

    @property
    def counted(self) -> bool:
        return are_counts(self.weight)

    @property
    def worth(self) -> float:
        return rows_per_weight(self.weight)

    def source(self, encode: Callable[[Features], Features] | None = None) -> MemorySource:
        return source_for(self.features if encode is None else encode(self.features), self.target, self.weight)


def labelled(X: Any, y: Any, sample_weight: Any, sparse: bool = False) -> tuple[Labelled | Stored, str | None]:
    """In memory or in parts, with the target's name."""
    if not is_parted(X) and not hasattr(type(X), "source"):
        X, y, sample_weight = named_columns(X, y, sample_weight)
        return Labelled.of(X, y, sample_weight, sparse), name_of(y)
    from oddsmith.data.parts.parted import parted
    from oddsmith.data.parts.stored import Stored

    if y is None and not isinstance(X, Stored):
        raise InputError("fit requires y to be passed, but the target y is None")
    table = X if isinstance(X, Stored) else Stored(parted(X, y, sample_weight))
    assert table.labels is not None
    if table.labels.n_blank:
        warn(f"left out {counted(table.labels.n_blank, 'row')} with no {table.labels.name!r}", LeftOutWarning)
    _warn_of_left_out(table.schema)
    return table, name_of(y) and table.labels.name


def named_columns(X: Any, y: Any, sample_weight: Any, is_number: bool | None = False) -> tuple[Any, Any, Any]:
    """The arguments of a fit. The target and the weights may be given as names of the table's columns."""
    if is_scan(X):
        return X.with_target(y, sample_weight, is_number)
    if not (names := [each for each in (y, sample_weight) if isinstance(each, str)]):
        return X, y, sample_weight
    X, taken = without_columns(X, names)
    return X, *(taken[each] if isinstance(each, str) else each for each in (y, sample_weight))


def weighted_table(X: Any, sample_weight: Any, sparse: bool = False) -> tuple[Table, Floats | None]:
    table = as_table(X, fitting=True, sparse=sparse)
    if table.n_rows == 0:
        raise InputError("there are no rows to fit")
    return table, read_weights(sample_weight, table.n_rows)


def training_schema(table: Table, weight: Floats | None) -> tuple[Schema, Features]:
    schema, features = infer_schema(table)
    _warn_of_left_out(schema)
    return schema if table.encoded else with_values_seen(schema, features, weight), features


def _warn_of_left_out(schema: Schema) -> None:
    if schema.left_out:
        warn(f"left out of the model: {left_out_in_words(schema)}", LeftOutWarning)


def left_out_in_words(schema: Schema) -> str:
    return "; ".join(f"{column.name!r} {WHY_LEFT_OUT[column.kind]}" for column in schema.left_out)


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
