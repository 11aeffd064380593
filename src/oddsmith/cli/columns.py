"""Columns that an option names."""

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.data.polars_cells import series_cells
from oddsmith.data.schema import Kind, to_numbers
from oddsmith.errors import no_such_column


def numeric_column(frame: pl.DataFrame, name: str) -> Floats:
    """A column's numbers, with NaN where missing."""
    if name not in frame.columns:
        raise no_such_column(name, frame.columns)
    return np.asarray(to_numbers(series_cells(frame[name], as_labels=False), Kind.NUMBER, name), np.float64)
