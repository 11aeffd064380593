"""One thread for BLAS while oddsmith works, so that it neither fights the pool nor changes a result."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

Limits = list[tuple[Any, int]]  # Libraries, each with the threads that it had.


def _has_a_limit_for_each_thread(library: Any) -> bool:
    kind = library.internal_api
    return kind == "mkl" or (kind == "openblas" and library.threading_layer == "openmp")


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Those that threadpoolctl limits for the whole process, and those that it limits for the calling thread."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    own = [library for library in found if _has_a_limit_for_each_thread(library)]
    return [library for library in found if library not in own], own


def _limits_of(libraries: list[Any]) -> Limits:
    return [(library, library.get_num_threads()) for library in libraries]


def _set(limits: Limits, to_one: bool) -> None:
    for library, limit in limits:
        if limit > 1:  # OpenBLAS's public setter obeys only the first thread that ever calls it.
            getattr(library, "_real_set_num_threads", library.set_num_threads)(1 if to_one else limit)


def release_if_held(lock: threading.RLock) -> None:
    """On Python 3.14, Ctrl-C can come between `with` taking a lock and promising to release it."""
    with suppress(RuntimeError):
        lock.release()


class _ThisThread(threading.local):
    depth = 0
    limits: Limits


class _SerialBlas:
    """A context that any threads may be in. The first to enter sets the process's limit, and the last restores it.

    The limit found on entry is how threadpoolctl and joblib tell us how many threads are `allowed`.
    """

    def __init__(self) -> None:
        self._lock, self._thread = threading.RLock(), _ThisThread()
        self._limits: Limits = []
        self.users: set[int] = set()
        self.allowed = 1

    def __enter__(self) -> None:
        if not self._thread.depth:
            self._in_turn(self._arrive)
        self._thread.depth += 1

    def __exit__(self, *exception: object) -> None:
        self._thread.depth -= 1
        if not self._thread.depth:
            self._in_turn(self._leave)

    def _in_turn(self, change: Callable[[], None]) -> None:
        try:
            with self._lock:
                change()
        except BaseException:
            release_if_held(self._lock)
            raise

    def _arrive(self) -> None:
        shared, own = _libraries()
        self._thread.limits = own and _limits_of(own)
        if not self.users:
            self._limits = self._limits or _limits_of(shared)  # Ctrl-C may have left the last ones unrestored.
            self.allowed = min([limit for _, limit in self._limits + self._thread.limits] or [sys.maxsize])
            _set(self._limits, to_one=True)
        self.users.add(threading.get_ident())
        _set(self._thread.limits, to_one=True)

    def _leave(self) -> None:
        self.users.discard(threading.get_ident())
        _set(self._thread.limits, to_one=False)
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
        for library in _libraries()[1]:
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
