"""A KDE's sums on the GPU, which visits every pair of a point and a query."""

from functools import cached_property
from typing import Any

from oddsmith.arrays import Floats, Indices
from oddsmith.devices import is_using_gpu

_FEW_COLUMNS, _MANY_ROWS = 3, 200_000


class AllPairs:
    """The arguments are those of `PairSums`, which is made when first needed and is no part of a pickle."""

    def __init__(self, points: Floats, weight: Floats | None, form: str, units: Floats, power: float = 0.0) -> None:
        self._arguments = points, weight, form, units, power

    def __getstate__(self) -> dict[str, Any]:
        return {"_arguments": self._arguments}

    def takes(self, n_queries: int) -> bool:
        """Not very many of both in a few columns: there lattices and trees, which are linear in rows, beat any GPU."""
        n_points, n_columns = self._arguments[0].shape
        return is_using_gpu() and (n_columns > _FEW_COLUMNS or min(n_points, n_queries) <= _MANY_ROWS)

    @cached_property
    def _sums(self) -> Any:
        from oddsmith.kernels.gpu.pairwise import PairSums

        return PairSums(*self._arguments)

    def log_sums(self, queries: Floats, own: Indices | None, tolerance: float = 0.0) -> Floats:
        return self._sums.log_sums(queries, own, tolerance)
