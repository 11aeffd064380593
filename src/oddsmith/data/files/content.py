"""A file's bytes, from wherever they come, and those bytes as UTF-8."""

import gzip
import io
import mmap
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from oddsmith.arrays import Array, how_many
from oddsmith.data.files.options import MAX_CELL_BYTES, STANDARD_STREAM
from oddsmith.errors import InputError

MAX_LINE_BYTES = SPILLED_BYTES = 1 << 26
_ALWAYS_UNPACKED, _MOST_PACKING = 1 << 28, 200
_SAMPLED_BYTES, _SAMPLED_WORDS, _PART_BYTES = 1 << 24, 5_000, 1 << 19
# Unicode, and the code pages of Windows.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "gb18030", "cp949", "big5"),
    *(f"cp125{digit}" for digit in range(8)),
)
_HIGH_BYTE, _FOREIGN_WORD = re.compile(rb"[\x80-\xff]"), re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][\x80-\xffA-Za-z]*")


class Content(NamedTuple):
    """A file on disk is mapped and not copied, and Polars is given its path."""

    data: bytes | mmap.mmap
    path: Path | None = None
    keeper: Any = None  # the temporary folder that it is in

    @classmethod
    def of(cls, path: Path) -> Content:
        if path == STANDARD_STREAM:
            content = _all_of(sys.stdin.buffer)
        else:
            with path.open("rb") as file:
                is_mapped = path.is_file() and path.stat().st_size
                content = (
                    cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path) if is_mapped else _all_of(file)
                )
        if content.data[:2] != b"\x1f\x8b":
            return content
        try:
            with content.open() as packed, gzip.open(packed) as file:
                return _all_of(file, len(content.data))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"it is a gzip file that is cut short or damaged ({error})") from None

    @property
    def source(self) -> Path | bytes:
        return self.path or bytes(self.data)

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data) if self.path is None else self.path.open("rb")

    def parts(self, start: int, overlap: int = 0) -> Iterator[Array]:
        """The bytes in runs that fit a cache."""
        data = np.frombuffer(self.data, np.uint8)
        return (data[at : at + _PART_BYTES + overlap] for at in range(start, len(data), _PART_BYTES))

    def count(self, mark: str, start: int = 0) -> int:
        return sum(how_many(part == ord(mark)) for part in self.parts(start))

    def line_ends(self, start: int, mark: str) -> tuple[Array, Array]:
        """Where each line ends, and how often it has the mark. The last one may be empty."""
        ends, totals, n_marks = [], [], 0
        for number, part in enumerate(self.parts(start)):
            breaks, marks = np.flatnonzero(part == ord("\n")), np.flatnonzero(part == ord(mark))
            ends.append(start + number * _PART_BYTES + breaks)
            totals.append(n_marks + np.searchsorted(marks, breaks))
            n_marks += len(marks)
        return np.concatenate([*ends, [len(self.data)]]), np.diff(np.concatenate([*totals, [n_marks]]), prepend=0)

    def in_utf8(self, encoding: str | None) -> tuple[Content, list[str]]:
        """With a note if a code page had to be guessed."""
        name = encoding or encoding_of(self.data)
        try:
            text = str(self.data, name)
        except UnicodeError as error:
            line = self.data[: getattr(error, "start", 0)].count(b"\n") + 1
            problem = f"line {line:,} is not {name} text, so the file is damaged or in another encoding"
            raise InputError(problem, options=[("encoding", "cp1252" if encoding is None else "NAME")]) from None
        return Content(text.removeprefix("\ufeff").encode(errors="replace")), guess_notes(name, encoding)


def guess_notes(name: str, given: str | None) -> list[str]:
    is_guess = given is None and not name.lower().startswith("utf")
    return [f"it is not Unicode, and was read as {name}; if its letters look wrong, set the encoding option"] * is_guess


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, _MOST_PACKING * packed):
        raise InputError(
            f"it unpacks to over {_ALWAYS_UNPACKED >> 20} MiB and over {_MOST_PACKING} times its size, which is past "
            "the limit; if it is sound, unpack it first"
        )


def too_long_a_line() -> InputError:
    return InputError(
        f"a line is past the limit of {MAX_LINE_BYTES >> 20} MiB, and a cell may have {MAX_CELL_BYTES:,} bytes"
    )


def _all_of(stream: BinaryIO | gzip.GzipFile, packed: int | None = None) -> Content:
    """In memory if it is short, and otherwise in a temporary file."""

    def write(file: BinaryIO) -> None:
        for part in chain([first], iter(lambda: stream.read(MAX_LINE_BYTES), b"")):
            if len(part) == MAX_LINE_BYTES and b"\n" not in part and b"\r" not in part:
                raise too_long_a_line()
            if packed is not None:
                check_unpacked(file.tell() + len(part), packed)
            file.write(part)

    first = stream.read(SPILLED_BYTES)
    return Content(first) if len(first) < SPILLED_BYTES else spilled(write)


def spilled(write: Callable[[Any], None]) -> Content:
    folder = _Folder()
    with (path := folder.path / "unpacked").open("w+b") as file:
        write(file)
        file.flush()
        return Content(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path, folder)


class _Folder:
    """It is removed with the last reference to it, or when the process ends."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="oddsmith-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def has_wide_characters(data: bytes | mmap.mmap) -> bool:
    """In UTF-16 every separator and line end has a zero byte, which text otherwise holds only as padding."""
    return b"\0" in data[:4] or b"\n\0" in data[:4096] or data[:2] in (b"\xff\xfe", b"\xfe\xff")


def encoding_of(data: bytes | mmap.mmap) -> str:
    import chardet

    sample = data[:4096]
    if not has_wide_characters(data):  # A table is mostly digits, which would drown the few words that tell.
        start = max(found.start() - 20, 0) if (found := _HIGH_BYTE.search(data)) else 0
        words = list(dict.fromkeys(_FOREIGN_WORD.findall(data[start : start + _SAMPLED_BYTES])))[:_SAMPLED_WORDS]
        if 2 * sum("\ufffd" in word.decode(errors="replace") for word in words) < len(words):
            return "utf-8"  # A damaged byte must be named, and not turn every other letter into two.
        sample = b" ".join(word for word in words if len(word) > 1)  # A lone sign such as £ tells nothing.
    if (
        name := chardet.detect(sample, include_encodings=_ENCODINGS, empty_input_encoding="cp1252")["encoding"]
    ) is None:
        raise InputError("it is not text, nor a Parquet, Arrow or xlsx file")
    return name
