"""A stand-in for CuPy that computes with NumPy. Like CuPy, it refuses to mix its arrays with the host's."""

import math
import sys
from contextlib import contextmanager
from functools import partial
from types import ModuleType, SimpleNamespace

import numba
import numpy as np
import pytest
from numpy.lib.mixins import NDArrayOperatorsMixin

from oddsmith import devices

_MATHS = ("exp", "exp2", "log2", "log1p")
_PASSED_ON = ("shape", "dtype", "ndim", "size", "strides", "flags", "nbytes", "item", "tolist")
_NOT_IN_CUPY = {"vecdot", "initial", "where", "order", "mode"}  # functions, and keywords of ufuncs and methods


class ndarray(NDArrayOperatorsMixin):
    device = SimpleNamespace(id=0)

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, *arguments, **options):
        raise TypeError("an array on the GPU was used as one on the host")

    def __dlpack_device__(self):
        return 2, 0

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        assert not _NOT_IN_CUPY & {ufunc.__name__, *options}
        return _call(getattr(ufunc, method), *arguments, **options)

    def __array_function__(self, function, types, arguments, options):
        return _call(function, *arguments, **options)

    def __getattr__(self, name):
        if name.startswith("_") or name == "values":
            raise AttributeError(name)
        found = getattr(self.values, name)
        if name in _PASSED_ON or not callable(found):
            return found if name in _PASSED_ON else _wrapped(found)

        def method(*arguments, **options):
            assert not _NOT_IN_CUPY & {*options}
            return _call(found, *arguments, **options)

        return method

    def __getitem__(self, key):
        return ndarray(self.values[_bare(key, strict=False)])

    def __setitem__(self, key, values):
        self.values[_bare(key, strict=False)] = _bare(values)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def __float__(self):
        return float(self.values)

    def __int__(self):
        return int(self.values)

    def get(self, out=None):
        return self.values.copy() if out is None else np.copyto(out, self.values)


def _bare(given, strict=True):
    if isinstance(given, list | tuple):
        return type(given)(_bare(each, strict) for each in given)
    if strict and isinstance(given, np.ndarray) and given.ndim:
        raise TypeError("an array on the host was used as one on the GPU")
    return given.values if isinstance(given, ndarray) else given


def _wrapped(found):
    if isinstance(found, list | tuple):
        return tuple(map(_wrapped, found))
    return ndarray(found) if isinstance(found, np.ndarray | np.generic) else found


def _call(function, *arguments, **options):
    with np.errstate(all="ignore"):
        return _wrapped(function(*_bare(arguments), **{name: _bare(each) for name, each in options.items()}))


class Pool:
    limit = 0

    def set_limit(self, size):
        self.limit = size

    def get_limit(self):
        return self.limit

    def free_bytes(self):
        return 0

    def used_bytes(self):
        return self.limit  # So a limited pool has room to keep nothing.

    def free_all_blocks(self):
        pass


class _CuPy(ModuleType):
    ndarray, pool = ndarray, Pool()
    add = SimpleNamespace(at=partial(_call, np.add.at))
    cuda = SimpleNamespace(
        runtime=SimpleNamespace(memGetInfo=lambda: (1 << 31, 1 << 31)),
        get_current_stream=lambda: SimpleNamespace(ptr=0, synchronize=lambda: None),
    )

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(np, name)
        return found if isinstance(found, type) else partial(_call, found)

    def asarray(self, data, dtype=None):
        return ndarray(np.asarray(data.values, dtype) if isinstance(data, ndarray) else np.array(data, dtype))

    def asnumpy(self, array):
        return np.array(_bare(array, strict=False))

    def fuse(self):
        return lambda function: function

    def get_default_memory_pool(self):
        return self.pool


cupy = _CuPy("cupy")


def _column_sums(numbers, weight, shift):
    values, w = numbers.values - np.nan_to_num(shift), weight.values[:, None] if weight.size else 1.0
    with np.errstate(all="ignore"):
        deviations = np.where(np.isnan(values), 0, values)
        sums = [(w * terms).sum(axis=0) for terms in (np.isnan(values), deviations, deviations**2)]
    return np.array([*sums, np.abs(deviations).max(axis=0)])


def _pair_sums(self, queries, own, precision):
    """Every pair in double precision, a few queries at a time."""
    from oddsmith.kernels.gpu import fused, pairwise

    table, units = np.concatenate([part.values for _, part in self._tables(precision)]), self._scales[:-1]
    asked, logs = np.pad(queries.values, ((0, 0), (0, len(units) - queries.shape[1]))), np.empty(len(queries))
    for rows in np.array_split(np.arange(len(asked)), 1 + table.size * len(asked) // 300_000):
        if precision is not pairwise._EXACT:
            heights = asked[rows] @ table[:, :-1].T
        elif self._form == fused.BOX:
            heights = np.log2(1.0 * (np.abs(asked[rows, None] - table[:, :-1]) <= units).all(axis=2))
        else:
            squares = (((asked[rows, None] - table[:, :-1]) * units) ** 2).sum(axis=2)
            heights = -squares if self._form == fused.GAUSSIAN else self._scales[-1] * np.log2(np.fmax(1 - squares, 0))
        heights += table[:, -1]
        if own.size:
            heights[np.arange(len(rows)), own.values[rows]] = -np.inf
        top = np.maximum(heights.max(axis=1), fused.NO_LEVEL)
        logs[rows] = top + np.log2(np.exp2(heights - top[:, None]).sum(axis=1))
    return ndarray(logs), ndarray(np.zeros(len(logs)))


@contextmanager
def installed(simulated):
    """The fused kernels run in Numba's simulator if `simulated`, which is slow; if not, NumPy takes their place."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy)
        patch.setattr(numba.config, "ENABLE_CUDASIM", 1)
        devices.cupy.cache_clear()
        from oddsmith.kernels.gpu import fused, gaussians, linear, moments, pairwise

        if simulated:
            # CUDA gives an infinity where Python raises an error.
            patch.setattr(fused, "math", SimpleNamespace(inf=math.inf, **{name: getattr(np, name) for name in _MATHS}))
            patch.setattr(fused, "launch", partial(_call, fused.launch))
        else:
            patch.setattr(linear, "FUSED_COLUMNS", ())
            patch.setattr(gaussians, "FUSED_COLUMNS", ())
            patch.setattr(moments, "_sums_about", _column_sums)
            patch.setattr(pairwise.PairSums, "_sum", np.errstate(all="ignore")(_pair_sums))
        yield cupy
    devices.cupy.cache_clear()
