"""A time after which long work gives up. The work checks it between steps, in whichever thread it runs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic


class OutOfTime(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self._at = monotonic() + seconds

    def expire(self) -> None:
        self._at = -math.inf

    def check(self) -> None:
        if monotonic() > self._at:
            raise OutOfTime

    @contextmanager
    def in_force(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            self.check()
            yield
        finally:
            _current.reset(token)


_NEVER = Deadline()
_current: ContextVar[Deadline] = ContextVar("deadline")


def current_deadline() -> Deadline:
    return _current.get(_NEVER)
