"""One thread for BLAS while oddsmith works, so that it neither fights the pool nor changes a result."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

Limits = list[tuple[Any, int]]  # Libraries that had more than one thread, and how many.


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _having_a_limit(for_each_thread: bool) -> list[Any]:
    """threadpoolctl limits MKL, and OpenBLAS on OpenMP, for the calling thread. Other limits are the process's."""

    def is_for_each_thread(library: Any) -> bool:
        kind = library.internal_api
        return kind == "mkl" or (kind == "openblas" and library.threading_layer == "openmp")

    return [library for library in _libraries() if is_for_each_thread(library) == for_each_thread]


def _found(for_each_thread: bool) -> Limits:
    return [(library, library.get_num_threads()) for library in _having_a_limit(for_each_thread)]


def _set(limits: Limits, to_one: bool) -> None:
    if changed := [(library, limit) for library, limit in limits if limit > 1]:
        # threadpoolctl obeys only the first thread that sets OpenBLAS's limit, until it is told to forget that one.
        OpenBLASController.clear_controlling_thread(force=True)
        for library, limit in changed:
            library.set_num_threads(1 if to_one else limit)
        if not to_one:
            OpenBLASController.clear_controlling_thread()


class _ThisThread(threading.local):
    depth = 0
    limits: Limits


class _SerialBlas:
    """A context that any threads may be in. The first to enter sets the process's limit, and the last restores it.

    The limit found on entry is how threadpoolctl and joblib tell us how many threads are `allowed`.
    """

    def __init__(self) -> None:
        self._lock, self._thread = threading.Lock(), _ThisThread()
        self._limits: Limits = []
        self.users: set[int] = set()
        self.allowed = 1

    def __enter__(self) -> None:
        thread = self._thread
        if not thread.depth:
            thread.limits = _found(for_each_thread=True)
            with self._lock:
                if not self.users:
                    self._limits = self._limits or _found(
                        for_each_thread=False
                    )  # Ctrl-C may have left some unrestored.
                    self.allowed = min([sys.maxsize, *(limit for _, limit in self._limits + thread.limits)])
                    _set(self._limits, to_one=True)
                self.users.add(threading.get_ident())
                _set(thread.limits, to_one=True)
        thread.depth += 1

    def __exit__(self, *exception: object) -> None:
        self._thread.depth -= 1
        if not self._thread.depth:
            with self._lock:
                _set(self._thread.limits, to_one=False)
                self.users.discard(threading.get_ident())
                self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        if not self.users:
            _set(self._limits, to_one=False)
            self._limits = []

    def outside[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """From inside, call a function of the user's, which may have a use for BLAS's threads."""
        self.__exit__()
        try:
            return function(*arguments)
        finally:
            self.__enter__()

    def enter_for_good(self) -> None:
        """For a thread of the pool, which works only while a user is inside."""
        self._thread.depth = 1
        for library in _having_a_limit(for_each_thread=True):
            library.set_num_threads(1)

    def _after_fork(self) -> None:
        self.users &= {threading.get_ident()}
        self._restore_if_unused()
        self._lock.release()


serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):  # With the lock held, no other thread is halfway through a change.
    os.register_at_fork(
        before=serial_blas._lock.acquire,
        after_in_parent=serial_blas._lock.release,
        after_in_child=serial_blas._after_fork,
    )
