"""Parts kept on a Dask cluster. Each is a task's result, so Dask makes it again if its worker is lost."""

import io
import logging
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import partial, reduce
from importlib.util import find_spec
from operator import itemgetter
from typing import Any, Self

from oddsmith.data.parts.shelf import Entry, Shelf, Visit
from oddsmith.devices import is_using_gpu
from oddsmith.errors import InputError

_FAN_IN = 16
# Processes on loopback alone. Even with no dashboard, a scheduler would take Dask's usual port for its status page.
LOCAL = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}

_for_files: ContextVar[Any] = ContextVar("client", default=None)
client_for_files = _for_files.get


def current_client() -> Any:
    """Dask's default client, or None."""
    try:
        return sys.modules["distributed"].default_client()
    except KeyError, ValueError:
        return None


@contextmanager
def cluster(address: str | None, n_workers: int | None) -> Iterator[None]:
    """Files are read by a scheduler's workers, or by so many that are started here."""
    if not find_spec("distributed"):
        raise InputError("a cluster needs Dask; install oddsmith with its dask extra")
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        try:
            local = None if address else stack.enter_context(LocalCluster(n_workers=n_workers, **LOCAL))
            client = stack.enter_context(Client(address or local, timeout=10))
        except (OSError, ValueError) as error:
            raise InputError(f"there is no Dask scheduler at {address} ({error})") from None
        if local is not None:  # Ctrl-C reaches the workers too, and the command stops them in good order.
            client.run(_ignore_interrupts)
        stack.callback(_for_files.reset, _for_files.set(client))
        try:
            yield
        except KeyboardInterrupt:
            logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # It would log each result that Dask abandons.
            raise


def _ignore_interrupts() -> None:
    import polars  # noqa: F401  (it installs a handler of its own, so it must come first)

    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Job:
    """A function, pickled once for all its tasks. Kernels go by name, so that workers load them from their cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        from cloudpickle import Pickler

        class ByName(Pickler):
            def reducer_override(self, value: Any) -> Any:
                is_kernel = type(value).__name__ == "CPUDispatcher" and value.__module__.startswith("oddsmith.")
                return value.__name__ if is_kernel else super().reducer_override(value)

        if is_using_gpu():
            raise InputError("a cluster's workers use their CPUs, so the device cannot be cuda")
        ByName(file := io.BytesIO(), 5).dump(function)
        self._data = file.getvalue()

    def __call__(self, *arguments: Any) -> Any:
        """Bad input comes back as a value, since Dask would log it as a failure on the worker."""
        if failed := [each for each in arguments if isinstance(each, InputError)]:
            return failed[0]
        try:
            return pickle.loads(self._data)(*arguments)
        except InputError as error:
            return error.with_traceback(None)


def _checked(result: Any) -> Any:
    if isinstance(result, InputError):
        raise result
    return result


def in_order(futures: Iterable[Any], client: Any) -> Iterator[Any]:
    """The results of futures that are submitted as they are drawn, a few ahead."""
    waiting, ahead = deque[Any](), 1 + sum(client.nthreads().values())
    for future in futures:
        waiting.append(future)
        if len(waiting) > ahead:
            yield _checked(waiting.popleft().result())
    while waiting:
        yield _checked(waiting.popleft().result())


def _merged[Result](merge: Callable[[Result, Result], Result], *totals: Result) -> Result:
    """On copies, since a merge works in place and Dask may run it again."""
    return reduce(merge, map(deepcopy, totals))


def _changed[Result](
    visit: Visit[tuple[Entry, Result]], position: int, pair: tuple[Entry, Any]
) -> tuple[Entry, Result]:
    changes, result = visit(position, pair[0])
    return {key: value for key, value in {**pair[0], **changes}.items() if value is not None}, result


def _visited[Result](visit: Visit[Result], position: int, pair: tuple[Entry, Any]) -> Result:
    return visit(position, pair[0])


class ClusterShelf(Shelf):
    """Each future holds a part's entry, and the result of the step that made it."""

    def __init__(self, client: Any, futures: Sequence[Any]) -> None:
        self._client, self._futures = client, futures

    def _submitted(self, function: Callable[..., Any]) -> list[Any]:
        return self._client.map(Job(function), range(len(self._futures)), self._futures, pure=False, key="oddsmith")

    def results(self) -> list[Any]:
        return [*map(_checked, self._client.gather(self._client.map(Job(itemgetter(1)), self._futures, pure=False)))]

    def stream[Result](self, visit: Visit[Result]) -> Iterator[Result]:
        job = Job(partial(_visited, visit))
        return in_order(
            (self._client.submit(job, *part, pure=False) for part in enumerate(self._futures)), self._client
        )

    def each[Result](self, visit: Visit[Result]) -> list[Result]:
        return [*map(_checked, self._client.gather(self._submitted(partial(_visited, visit))))]

    def fold[Result](self, visit: Visit[Result], merge: Callable[[Result, Result], Result]) -> Result:
        totals, job = self._submitted(partial(_visited, visit)), Job(partial(_merged, merge))
        while len(totals) > _FAN_IN:
            groups = (totals[at : at + _FAN_IN] for at in range(0, len(totals), _FAN_IN))
            totals = [self._client.submit(job, *group, pure=False) for group in groups]
        return _merged(merge, *map(_checked, self._client.gather(totals)))

    def updated[Result](self, visit: Visit[tuple[Entry, Result]]) -> tuple[Self, list[Result]]:
        shelf = type(self)(self._client, self._submitted(partial(_changed, visit)))
        return shelf, shelf.results()

    def only(self, positions: Sequence[int]) -> Self:
        return type(self)(self._client, [self._futures[at] for at in positions])
