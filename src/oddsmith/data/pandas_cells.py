"""Cells of pandas columns, read without importing pandas."""

import sys
from typing import Any

import numpy as np

from oddsmith.data.cells import Cells, Text, from_array, not_scalars


def pandas_cells(series: Any, name: str) -> Cells:
    dtype = series.dtype
    if dtype.name == "category":
        return Text.of_values(series.array.codes, list(dtype.categories.to_numpy()), declared=True)
    if dtype.name.startswith("period"):
        return series.dt.to_timestamp().to_numpy()
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(series.to_numpy(), name)
    if dtype.kind == "M":
        return sys.modules["pandas"].to_datetime(series, utc=True).dt.tz_localize(None).astype("M8[us]").to_numpy()
    if dtype.kind == "m":
        return series.astype("m8[us]").to_numpy()
    if dtype.kind in "fiu":
        return series.to_numpy(np.float64, na_value=np.nan) if series.hasnans else series.to_numpy()
    try:
        codes, distinct = series.factorize()
    except TypeError, NotImplementedError:
        raise not_scalars(name) from None
    return Text.of_values(codes, distinct.tolist())
