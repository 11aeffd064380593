"""Dask's arrays, data frames and series as tables in parts."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from oddsmith.arrays import Indices
from oddsmith.data.parts.cluster import ClusterShelf, Job, current_client
from oddsmith.data.parts.parted import Part, Parted, cut_alike
from oddsmith.data.parts.shelf import Entry, Shelf, Shelving
from oddsmith.errors import InputError


def _partitions(collection: Any) -> list[Any]:
    """An array is left unoptimised, so that what `X` and `y` share is computed once."""
    if isinstance(collection, da.Array):
        return list(collection.to_delayed(optimize_graph=False).ravel())
    return collection.to_delayed()


def _are_partitioned_alike(frame: Any, other: Any) -> bool:
    return hasattr(frame, "divisions") and hasattr(other, "divisions") and frame.npartitions == other.npartitions


def _together(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _known_sizes(collection: Any) -> list[int] | None:
    return list(collection.chunks[0]) if isinstance(collection, da.Array) and collection.shape[0] >= 0 else None


def _whole_rows(collection: Any) -> Any:
    is_split = isinstance(collection, da.Array) and collection.ndim == 2 and collection.numblocks[1] > 1
    return collection.rechunk({1: -1}) if is_split else collection


def _visit[Result](visit: Callable[[int, Part], Result], position: int, *part: Any) -> Result:
    try:
        if any(np.ndim(each) and len(each) != len(part[0]) for each in part[1:]):
            raise InputError(
                f"partition {position} of X has {len(part[0]):,} rows, and that of y or the weights has another "
                "number; take them from one frame, or repartition them alike"
            )
        return visit(position, Part(*part))
    except InputError as error:
        error.part = position
        raise


class DaskTable(Parted):
    """With a client, parts stay on its workers. With none, Dask's threads compute them and they are kept on disk."""

    def __init__(self, X: Any) -> None:
        if not hasattr(X, "_meta") or not 1 <= X.ndim <= 2:
            raise InputError("from Dask, X must be a data frame, a series, or an array of one or two dimensions")
        self._X, self._sizes = _whole_rows(X), _known_sizes(X)
        self._columns = [_partitions(self._X)]
        self.n_columns = X.shape[1] if X.ndim == 2 else 1

    def with_labels(self, y: Any, sample_weight: Any) -> Self:
        other, labels = copy(self), [y, sample_weight]
        if alike := [at for at, each in enumerate(labels) if _are_partitioned_alike(self._X, each)]:
            # As one frame, since Dask would otherwise read each apart, and might merge their partitions differently.
            settings = {"meta": self._X._meta, "enforce_metadata": False, "align_dataframes": False}
            parts = self._X.map_partitions(_together, *(labels[at] for at in alike), **settings).to_delayed()
            other._columns, other._sizes = [[part[0] for part in parts]], None
        aligned = [
            [part[1 + alike.index(at)] for part in parts] if at in alike else other._aligned(labels[at], name)
            for at, name in enumerate(("y", "sample_weight"))
        ]
        other._columns = [other._columns[0], *aligned]
        return other

    def _aligned(self, values: Any, name: str) -> list[Any]:
        count = len(self._columns[0])
        if not dask.is_dask_collection(values):
            pieces = cut_alike(values, self.sizes, name)
            return [values] * count if pieces is None else [dask.delayed(piece, traverse=False) for piece in pieces]
        if _known_sizes(values) is None:
            if len(partitions := _partitions(values)) == count:
                return partitions
            sizes, as_array = dask.compute(*map(dask.delayed(len), partitions)), dask.delayed(np.asarray)
            meta = np.asarray(values._meta)
            pairs = zip(partitions, sizes, strict=True)
            values = da.concatenate(
                [da.from_delayed(as_array(each), (size, *meta.shape[1:]), meta=meta) for each, size in pairs]
            )
        if len(values) != sum(self.sizes()):
            raise InputError(f"{name} has {len(values):,} values, but there are {sum(self.sizes()):,} rows")
        return _partitions(values.rechunk((tuple(self.sizes()), *values.shape[1:])))

    def sizes(self) -> list[int]:
        if self._sizes is None:
            self._sizes = list(dask.compute(*map(dask.delayed(len), self._columns[0])))
        return self._sizes

    def _tasks(self, function: Callable[..., Any]) -> list[Any]:
        task = dask.delayed(function, pure=False)
        return [task(position, *part) for position, part in enumerate(zip(*self._columns, strict=True))]

    def _placing[Result](self, compute: Callable[[], Result]) -> Result:
        try:
            return compute()
        except InputError as error:
            raise error if error.row is None else self.placed(error, error.part, error.row) from None

    def stream[Result](self, visit: Callable[[int, Part], Result]) -> Iterator[Result]:
        return iter(self._placing(lambda: dask.compute(*self._tasks(partial(_visit, visit)))))

    def shelved[Result](self, visit: Callable[[int, Part], tuple[Entry, Result]]) -> tuple[Shelf, list[Result]]:
        if (client := current_client()) is not None:
            shelf = ClusterShelf(client, client.compute(self._tasks(Job(partial(_visit, visit)))))
            return shelf, self._placing(shelf.results)
        shelving = Shelving()
        tasks = self._tasks(lambda position, *part: shelving.keep(position, *_visit(visit, position, *part)))
        self._placing(lambda: dask.compute(*tasks, scheduler="threads"))
        return shelving.finished()

    def joined(self, pieces: Sequence[Any], rows: Sequence[Indices]) -> Any:
        if isinstance(self._X, da.Array):
            return np.concatenate(pieces)
        from dask.dataframe.dispatch import concat

        return concat(list(pieces), ignore_index=True)

    def answers(self, answer: Callable[[Any], Any]) -> Any:
        """Lazy. A mistake in the columns shows at once, since the answer for no rows gives the shape."""
        empty = np.empty((0, *self._X.shape[1:]), self._X.dtype) if isinstance(self._X, da.Array) else self._X._meta
        meta = np.asarray(answer(empty))
        sizes: Sequence[float] = _known_sizes(self._X) or [np.nan for _ in self._columns[0]]
        shared, call = dask.delayed(answer, pure=False), dask.delayed(_answered)
        blocks = [
            da.from_delayed(call(shared, part, position), (size, *meta.shape[1:]), meta=meta)
            for position, (part, size) in enumerate(zip(self._columns[0], sizes, strict=True))
        ]
        return da.concatenate(blocks, allow_unknown_chunksizes=True)


def _answered(answer: Callable[[Any], Any], part: Any, position: int) -> Any:
    try:
        return answer(part)
    except InputError as error:
        error.file = f"partition {position}"
        raise
