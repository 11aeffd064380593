"""A quick timer, for when there are hundreds of rows."""

import statistics
import time

_SECONDS_A_TURN, _LONG_CALL = 0.04, 0.7


class Timer:
    """Contestants take turns, so that a slow spell of the machine falls on them all."""

    def __init__(self, call):
        self._call, self._times = call, []

    def take_turn(self):
        if self._times and self._times[0] > _LONG_CALL:
            return
        began, worked = time.perf_counter(), time.process_time()
        while time.perf_counter() - began < _SECONDS_A_TURN:
            started = time.perf_counter()
            self.result = self._call()
            self._times.append(time.perf_counter() - started)
        if time.process_time() - worked > 1.3 * (time.perf_counter() - began):
            time.sleep(0.1)  # BLAS's threads spin for a while.

    @property
    def seconds(self):
        """The median of the warm calls, or the time of one long call."""
        return statistics.median(self._times[1:] or self._times)
