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
        self.at = monotonic() + seconds

    def expire(self) -> None:
        self.at = -math.inf

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Beside any that already are."""
        token = _current.set(deadlines := Deadlines((*current_deadline(), self)))
        try:
            deadlines.check()
            yield
        finally:
            _current.reset(token)


class Deadlines(tuple[Deadline, ...]):
    def check(self) -> None:
        for deadline in self:
            if monotonic() > deadline.at:
                raise OutOfTime


_NONE = Deadlines()
_current: ContextVar[Deadlines] = ContextVar("deadlines")


def current_deadline() -> Deadlines:
    return _current.get(_NONE)
