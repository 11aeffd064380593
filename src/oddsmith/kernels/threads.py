"""One thread pool for all kernels. Numba's own would abort under concurrent calls or after a fork."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from oddsmith.deadline import current_deadline


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _cores() -> int:
    """The cores that the process may use, by its affinity, its container and its environment."""
    limits = [os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")]
    return min([cpu_count(), *(int(limit) for limit in limits if limit.isdigit() and int(limit) > 0)])


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), thread_name_prefix="oddsmith")


class _SerialBlas:
    """A context in which BLAS has one thread, so that it neither fights the pool nor changes a result.

    The limit is process-wide, hence the count. The limit found on entry is how threadpoolctl and joblib
    tell us how many threads to use.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limits: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limits = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._restore()

    def _restore(self) -> None:
        for library, limit in zip(_blas_libraries(), self._limits, strict=True):
            library.set_num_threads(limit)

    def thread_count(self) -> int:
        return min([_cores(), *self._limits])

    def forget_other_threads(self) -> None:
        self._lock = threading.Lock()
        if self._users:
            self._users = 0
            self._restore()


serial_blas = _SerialBlas()


def _after_fork() -> None:
    _pool.cache_clear()
    _cores.cache_clear()
    serial_blas.forget_other_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class _OrderedFold[Result]:
    """Threads take tasks from a shared count, and whoever finishes the next in order merges it."""

    total: Result

    def __init__(self, task: Callable[[int], Result], count: int, merge: Callable[[Result, Result], Result]) -> None:
        self.task, self._count, self._merge = task, count, merge
        self._lock, self._deadline = threading.Lock(), current_deadline()
        self._taken = self._merged = 0
        self._waiting: dict[int, Result] = {}
        self.errors: dict[int, BaseException] = {}

    def work(self) -> None:
        index = -1
        try:
            while not self.errors:
                with self._lock:
                    index, self._taken = self._taken, self._taken + 1
                if index >= self._count:
                    return
                self._deadline.check()
                self._deliver(index, self.task(index))
        except BaseException as error:
            self.errors[index] = error

    def _deliver(self, index: int, result: Result) -> None:
        with self._lock:
            self._waiting[index] = result
            while self._merged in self._waiting:
                ready = self._waiting.pop(self._merged)
                self.total = self._merge(self.total, ready) if self._merged else ready
                self._merged += 1


def fold_in_order[Result](
    task: Callable[[int], Result], count: int, merge: Callable[[Result, Result], Result], parallel: bool
) -> Result:
    """Merge `task(0)` to `task(count - 1)` from left to right, so that threads never change the result."""
    fold = _OrderedFold(task, count, merge)
    with serial_blas:
        n_threads = min(count, serial_blas.thread_count()) if parallel else 1
        others = [_pool().submit(copy_context().run, fold.work) for _ in range(n_threads - 1)]
        fold.work()
        for other in others:
            if not other.cancel():
                other.result()
    del fold.task  # A cancelled job stays in the pool's queue for a while, and must not hold the caller's rows.
    if fold.errors:
        raise fold.errors[min(fold.errors)]
    return fold.total


def map_in_order[Result](task: Callable[[int], Result], count: int, parallel: bool) -> list[Result]:
    if count <= 1:
        return [task(index) for index in range(count)]
    return fold_in_order(lambda index: [task(index)], count, list.__iadd__, parallel)


def map_slices[Result](task: Callable[[slice], Result], total: int, share: int, parallel: bool = True) -> list[Result]:
    """Run `task` on each run of `share` items out of `total`."""
    return map_in_order(lambda at: task(slice(at * share, min((at + 1) * share, total))), -(-total // share), parallel)
