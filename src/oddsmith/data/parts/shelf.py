"""Where a table's parts are kept between passes."""

import mmap
import pickle
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from typing import Any, NamedTuple, Self

from oddsmith.deadline import current_deadline

Entry = Mapping[Any, Any]  # What is kept of one part. A value of None in a change removes its key.
type Visit[Result] = Callable[[int, Entry], Result]  # It is given the part's position on the shelf.

_ALIGNMENT = 64


class Shelf(ABC):
    @abstractmethod
    def stream[Result](self, visit: Visit[Result]) -> Iterator[Result]:
        """Each part's result, in order, with only a few in memory at a time."""

    @abstractmethod
    def updated[Result](self, visit: Visit[tuple[Entry, Result]]) -> tuple[Self, list[Result]]:
        """Another shelf, with each part's changes made; and each part's result."""

    @abstractmethod
    def only(self, positions: Sequence[int]) -> Self: ...

    def each[Result](self, visit: Visit[Result]) -> list[Result]:
        """For small results."""
        return list(self.stream(visit))

    def fold[Result](self, visit: Visit[Result], merge: Callable[[Result, Result], Result]) -> Result:
        return reduce(merge, self.stream(visit))


class _Record(NamedTuple):
    """A run of the file. Each value is a pickle and then the arrays in it, as spans from the run's start."""

    start: int
    size: int
    spans: dict[Any, list[tuple[int, int]] | None]


class _Spool:
    """A file in the temporary folder. It has no name, so nothing is left behind, however the process ends."""

    def __init__(self) -> None:
        self._file, self._end, self._lock = tempfile.TemporaryFile(), 0, threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)

    def put(self, entry: Entry) -> _Record:
        with self._lock:
            start, size, spans = self._end, 0, dict.fromkeys(entry)
            try:
                for key, value in entry.items():
                    arrays: list[pickle.PickleBuffer] = []
                    data = pickle.dumps(value, 5, buffer_callback=arrays.append)
                    for piece in [] if value is None else [memoryview(data), *(each.raw() for each in arrays)]:
                        spans[key] = [*(spans[key] or []), (size, size + len(piece))]
                        size += self._write(start + size, piece, _ALIGNMENT)
                self._end += size + self._write(start + size, b"\0", 1) - 1
                self._end += -self._end % mmap.ALLOCATIONGRANULARITY
                self._file.flush()
            except OSError as error:
                problem = f"{error.strerror}, while keeping the table's blocks; set TMPDIR to a folder with room"
                raise OSError(error.errno, problem, tempfile.gettempdir()) from None
            return _Record(start, size, spans)

    def _write(self, place: int, data: memoryview | bytes, alignment: int) -> int:
        self._file.seek(place)
        return -(-self._file.write(data) // alignment) * alignment

    def mapped(self, record: _Record) -> memoryview:
        return memoryview(mmap.mmap(self._file.fileno(), record.size, access=mmap.ACCESS_READ, offset=record.start))


class _Mapped(Mapping[Any, Any]):
    """Arrays are read where they lie in the file, and leave memory with the last reference to them."""

    def __init__(self, spool: _Spool, records: Sequence[_Record]) -> None:
        self._spool, self._views = spool, dict[int, memoryview]()
        latest = {key: record for record in records for key in record.spans}
        self._homes = {key: record for key, record in latest.items() if record.spans[key]}

    def __getitem__(self, key: Any) -> Any:
        record = self._homes[key]
        if record.start not in self._views:
            self._views[record.start] = self._spool.mapped(record)
        data, *arrays = (self._views[record.start][start:stop] for start, stop in record.spans[key] or ())
        return pickle.loads(data, buffers=arrays)

    def __contains__(self, key: Any) -> bool:
        return key in self._homes

    def __iter__(self) -> Iterator[Any]:
        return iter(self._homes)

    def __len__(self) -> int:
        return len(self._homes)


class DiskShelf(Shelf):
    """One part is in memory at a time, and threads share its blocks."""

    def __init__(self, spool: _Spool, parts: Sequence[Sequence[_Record]]) -> None:
        self._spool, self._parts = spool, parts

    def stream[Result](self, visit: Visit[Result]) -> Iterator[Result]:
        for position, records in enumerate(self._parts):
            current_deadline().check()
            yield visit(position, _Mapped(self._spool, records))

    def updated[Result](self, visit: Visit[tuple[Entry, Result]]) -> tuple[Self, list[Result]]:
        parts, results = [], []
        for records, (changes, result) in zip(self._parts, self.stream(visit), strict=True):
            parts.append([*records, self._spool.put(changes)])
            results.append(result)
        return type(self)(self._spool, parts), results

    def only(self, positions: Sequence[int]) -> Self:
        return type(self)(self._spool, [self._parts[at] for at in positions])


class Shelving:
    """Puts parts on the disk, from any thread and in any order."""

    def __init__(self) -> None:
        self._spool, self._kept = _Spool(), dict[int, tuple[_Record, Any]]()

    def keep(self, position: int, entry: Entry, result: Any) -> None:
        self._kept[position] = self._spool.put(entry), result

    def finished(self) -> tuple[DiskShelf, list[Any]]:
        kept = [self._kept[position] for position in range(len(self._kept))]
        return DiskShelf(self._spool, [[record] for record, _ in kept]), [result for _, result in kept]


def on_disk[Result](parts: Iterable[tuple[Entry, Result]]) -> tuple[DiskShelf, list[Result]]:
    """One part is written while the next is read."""
    shelving = Shelving()
    with ThreadPoolExecutor(1) as writer:
        written: Future[None] = writer.submit(lambda: None)
        for position, part in enumerate(parts):
            written.result()
            written = writer.submit(shelving.keep, position, *part)
        written.result()
    return shelving.finished()
