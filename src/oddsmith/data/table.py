"""One view of arrays and data frames: named columns of cells."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, is_sparse
from oddsmith.data.cells import Cells, from_array
from oddsmith.data.column import Kind
from oddsmith.data.pandas_cells import pandas_cells
from oddsmith.devices import is_on_gpu, to_host, where_work_runs
from oddsmith.errors import InputError, no_such_column
from oddsmith.kernels.threads import map_in_order

_FEW_ROWS = 16  # Up to here, converting a whole frame beats taking its columns one by one.
_SHORT_ROWS = 8_000  # The same, for a frame of numbers.
_ROWS_FOR_THREADS = 20_000


class Table(NamedTuple):
    """`cells(position, as_labels)` reads a column. `as_labels` keeps text such as "007" from being parsed."""

    names: tuple[str, ...] | None
    n_rows: int
    n_columns: int
    cells: Callable[[int, bool], Cells]
    matrix: Array | None = None  # The whole table, when it is already one matrix of numbers, dense or sparse.
    encoded: Any = None  # An `Encoded`, if that is what the table is. It then has no cells.
    kinds: Mapping[str, Kind] = {}  # what the user said that columns are
    missing: tuple[str, ...] = ()  # The user's own markers, which the cells have already lost.
    is_text: bool = False  # Whether Polars holds text that needs parsing.

    def each[Result](self, read: Callable[[int], Result], count: int) -> list[Result]:
        """Work for each of so many columns. Polars parses a column on one thread, and without the GIL."""
        if self.is_text and self.n_rows >= _ROWS_FOR_THREADS:
            return map_in_order(read, count, parallel=True)
        return list(map(read, range(count)))

    def with_columns(self, positions: list[int]) -> Table:
        names = None if self.names is None else tuple(self.names[at] for at in positions)

        def cells(at: int, as_labels: bool) -> Cells:
            return self.cells(positions[at], as_labels)

        return self._replace(names=names, n_columns=len(positions), cells=cells, matrix=None, encoded=None)


def position_name(position: int) -> str:
    return f"x{position}"


def as_table(data: Any, fitting: bool = False, sparse: bool = False) -> Table:
    """A view of `data`. Only when `fitting` does it matter which types a frame declares."""
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if is_on_gpu(data):
        return _from_array(where_work_runs(data))
    if isinstance(data, Table):
        _refuse_sparse(not sparse and data.encoded is not None and is_sparse(data.encoded.features.numbers))
        return data
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        return _from_pandas(data, fitting)
    if _is_arrow(data):
        return _from_arrow(data)
    if is_scan(data):
        return data.table()
    if is_parted(data):
        return as_table(_in_memory(data), fitting)
    if hasattr(data, "tocsr"):
        _refuse_sparse(not sparse)
        return _from_sparse(data)
    if isinstance(data, Mapping):
        return _from_columns(data)
    return _from_array(as_array(data))


def without_columns(data: Any, names: list[str]) -> tuple[Any, dict[str, Any]]:
    """A frame or a dict less those columns; and the columns."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif not hasattr(data, "iloc") and _is_arrow(data):
        from oddsmith.data.polars_cells import as_frame

        data = as_frame(data)
    if not isinstance(data, Mapping) and not hasattr(data, "columns"):
        raise InputError(f"{names[0]!r} can name a column only of a frame, a dict or a file; give its values")
    present = list(data if isinstance(data, Mapping) else data.columns)
    for name in (name for name in names if name not in present):
        raise no_such_column(name, list(map(str, present)))
    taken, others = {name: data[name] for name in names}, [at for at, name in enumerate(present) if name not in names]
    if isinstance(data, Mapping):
        return {present[at]: data[present[at]] for at in others}, taken
    return data.drop(columns=names) if hasattr(data, "iloc") else data[:, others], taken


def _is_arrow(data: Any) -> bool:
    return hasattr(type(data), "__arrow_c_stream__") and (hasattr(type(data), "columns") or hasattr(data, "schema"))


def is_scan(data: Any) -> bool:
    """Whether it is a file from `scan`. Asking this way leaves Polars unimported."""
    return hasattr(type(data), "with_target")


def is_parted(data: Any) -> bool:
    """Whether it is a large file from `scan`, or one of Dask's collections."""
    kind = type(data)
    return kind is not np.ndarray and (hasattr(kind, "shelved") or hasattr(kind, "__dask_graph__"))


def _in_memory(data: Any) -> Any:
    from oddsmith.data.parts.parted import parted
    from oddsmith.data.parts.sample import sample_of, sample_rate

    if sample_rate(sum((table := parted(data)).sizes()), table.n_columns) < 1:
        raise InputError("this needs its rows in memory, and the table is too large; give it some of them")
    return sample_of(table, by_class=False).X


def _refuse_sparse(is_unwanted: bool) -> None:
    if is_unwanted:
        raise TypeError("only LogisticRegression takes a sparse matrix; pass X.toarray()")


def as_array(data: Any) -> Array:
    array = np.asarray(to_host(data))
    # NumPy would turn numbers that stand beside text into text.
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def distinct_names(labels: Iterable[Any]) -> tuple[str, ...]:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise InputError("two columns have this name", column=Counter(names).most_common(1)[0][0])
    return names


def unused_name(name: str, taken: Collection[str]) -> str:
    """`name`, or if that is taken `name_2`, and so on."""
    return next(free for copy in count(1) if (free := name if copy == 1 else f"{name}_{copy}") not in taken)


def _from_array(array: Array, names: tuple[str, ...] | None = None) -> Table:
    if array.dtype.names:
        return _from_columns({name: array[name] for name in array.dtype.names})
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float if array.dtype.kind in "fiub" else object), np.nan)
    matrix = array if is_on_gpu(array) else np.asarray(array)
    if matrix.ndim < 2 and matrix.dtype == object and matrix.size and not np.isscalar(first := matrix.flat[0]):
        raise InputError(f"X must be a frame, a dict of columns or an array; it is or holds a {type(first).__name__}")
    if matrix.ndim != 2:
        raise InputError(
            f"X must be a data frame or a 2-D array, but its shape is {matrix.shape}. Reshape your data "
            "with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row"
        )

    def cells(position: int, as_labels: bool) -> Cells:
        return from_array(
            to_host(matrix[:, position]), names[position] if names else position_name(position), as_labels
        )

    return Table(names, len(matrix), matrix.shape[1], cells, matrix if matrix.dtype.kind in "fiub" else None)


def _from_sparse(data: Any) -> Table:
    from oddsmith.kernels.sparse import SparseRows  # Few programs need these kernels, so few compile them.

    if data.ndim != 2 or data.dtype.kind not in "fiub":
        raise InputError(f"a sparse X must be 2-D and hold real numbers, but is {data.ndim}-D and holds {data.dtype}")
    rows: Any = SparseRows.of(data)
    return Table(None, len(rows), rows.shape[1], lambda at, as_labels: rows.matrix[:, [at]].toarray()[:, 0], rows)


def _from_columns(data: Mapping[Any, Any]) -> Table:
    names = distinct_names(data)
    columns = [np.atleast_1d(as_array(column)) for column in data.values()]
    for name, column in zip(names, columns, strict=True):
        if column.shape != columns[0].shape[:1]:
            raise InputError(f"its shape is {column.shape}, not {columns[0].shape[:1]}", column=name)
    n_rows = len(columns[0]) if columns else 0
    return Table(names, n_rows, len(names), lambda at, as_labels: from_array(columns[at], names[at], as_labels))


def _from_arrow(data: Any) -> Table:
    from oddsmith.data.polars_cells import as_frame, holds_only_floats, holds_text, series_cells

    frame = as_frame(data)
    names, n_rows = tuple(frame.columns), frame.height
    if n_rows <= _SHORT_ROWS and holds_only_floats(frame):
        return _from_array(frame.to_numpy(), names)
    table = Table(names, n_rows, len(names), lambda at, as_labels: series_cells(frame.to_series(at), as_labels))
    return table._replace(is_text=True) if n_rows >= _ROWS_FOR_THREADS and holds_text(frame) else table


def _from_pandas(frame: Any, fitting: bool) -> Table:
    names = distinct_names(frame.columns.tolist())
    head = frame if len(frame) <= _FEW_ROWS else frame.iloc[:2]
    first = head.to_numpy()
    if not fitting and len(frame) <= (_SHORT_ROWS if first.dtype.kind in "fi" else _FEW_ROWS):
        whole = _from_array(first if head is frame else frame.to_numpy(), names)

        def cells(position: int, as_labels: bool) -> Cells:
            if as_labels:  # Converting the whole frame may have changed a code's type.
                return pandas_cells(frame.iloc[:, position], names[position])
            return whole.cells(position, as_labels)

        return Table(names, whole.n_rows, whole.n_columns, cells, whole.matrix)
    # Two conversions share memory only if the frame is a view of one array.
    if first.dtype.kind == "f" and np.may_share_memory(first, head.to_numpy()):
        return _from_array(frame.to_numpy(), names)
    columns = [column for _, column in frame.items()]
    return Table(names, len(frame), len(names), lambda at, as_labels: pandas_cells(columns[at], names[at]))
