"""One thread pool for all kernels. Numba's own would abort under concurrent calls or after a fork."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache

from joblib import cpu_count

from oddsmith.deadline import Deadline, current_deadline
from oddsmith.kernels.blas import release_if_held
from oddsmith.kernels.blas import serial_blas as serial_blas

_helping: set[threading.RLock] = set()  # A ticket for each helper that has been called, which it holds while it works.
_resting: set[int] = set()  # The threads that are waiting for their helpers.


@cache
def _cores() -> int:
    """The cores that the process may use, by its affinity, its container and its environment."""
    limits = [os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")]
    return min([cpu_count(), *(int(limit) for limit in limits if limit.isdigit() and int(limit) > 0)])


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), "oddsmith", serial_blas.enter_for_good)


def _after_fork() -> None:
    _pool.cache_clear()
    _cores.cache_clear()
    _helping.clear()
    _resting.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _idle_cores() -> int:
    """Those that no thread is using for oddsmith, whether it is the pool's, the user's or joblib's."""
    return min(_cores(), serial_blas.allowed) - len(serial_blas.users) - len(_helping) + len(_resting)


class _OrderedFold[Result]:
    """Threads take tasks from a shared count, and whoever finishes the next in order merges it.

    The caller takes them too, and before each one calls helpers to any idle cores. A helper leaves if cores run short.
    """

    total: Result

    def __init__(self, task: Callable[[int], Result], count: int, merge: Callable[[Result, Result], Result]) -> None:
        self.task, self._count, self._merge = task, count, merge
        self._lock, self._interruption = threading.RLock(), Deadline()
        self._taken = self._merged = 0
        self._waiting: dict[int, Result] = {}
        self._tickets: list[threading.RLock] = []
        self.errors: dict[int, BaseException] = {}

    def lead(self, parallel: bool) -> None:
        try:
            while (index := self._take()) < self._count:
                if parallel:
                    self._call_helpers()
                self._do(index, Exception)
            self._wait()
        except BaseException:  # Ctrl-C reaches only the main thread.
            self._interruption.expire()
            release_if_held(self._lock)
            self._wait()
            raise

    def _call_helpers(self) -> None:
        for _ in range(min(_idle_cores(), self._count - self._taken)):
            self._tickets.append(ticket := threading.RLock())
            _helping.add(ticket)
            with suppress(RuntimeError):  # Once the main thread has ended, a pool takes no jobs.
                _pool().submit(copy_context().run, self._help, ticket)

    def _help(self, ticket: threading.RLock) -> None:
        if not ticket.acquire(blocking=False):  # The caller has taken it back.
            return
        try:
            with self._interruption.in_force():
                while _idle_cores() >= 0 and (index := self._take()) < self._count:
                    self._do(index, BaseException)
        finally:
            _helping.discard(ticket)
            ticket.release()

    def _wait(self) -> None:
        """Take back every ticket. If Ctrl-C interrupts this, it can be done again."""
        try:
            _resting.add(threading.get_ident())
            for ticket in self._tickets:
                ticket.acquire()
                _helping.discard(ticket)
        finally:
            _helping.difference_update(self._tickets)
            _resting.discard(threading.get_ident())

    def _take(self) -> int:
        """After an error, nothing."""
        with self._lock:
            self._taken = self._count + 1 if self.errors else self._taken + 1
            return self._taken - 1

    def _do(self, index: int, kept: type[BaseException]) -> None:
        try:
            current_deadline().check()
            self._deliver(index, self.task(index))
        except kept as error:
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
        fold.lead(parallel)
    del fold.task  # A helper's job may stay in the pool's queue for a while, and must not hold the caller's rows.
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
