"""The files that a path names: itself, those in a folder, or those that match a pattern."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from oddsmith.data.files.options import STANDARD_STREAM, SUFFIXES, suffix_of
from oddsmith.errors import InputError, counted, listed

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_WILD = re.compile(r"[*?[]")


def is_several(path: Path) -> bool:
    return path.is_dir() or (path != STANDARD_STREAM and bool(_WILD.search(str(path))) and not os.path.lexists(path))


def _candidates(path: Path) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was named and not just found in a folder.

    Without what programs leave beside their tables, such as _SUCCESS, .crc files and a workbook's lock.
    """
    matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    fixed = _fixed_parts(path)
    asked = {part[0] for part in path.parts[fixed:]}
    for match in matches:
        for file in match.rglob("*", recurse_symlinks=True) if match.is_dir() else [match]:
            if file.is_file() and not any(part[0] in {*"._~"} - asked for part in file.parts[fixed:]):
                yield file, file is match


def _fixed_parts(path: Path) -> int:
    return next((at for at, part in enumerate(path.parts) if _WILD.search(part)), len(path.parts))


def matching(path: Path) -> set[Path]:
    return _tables(_candidates(path))


def _tables(candidates: Iterable[tuple[Path, bool]]) -> set[Path]:
    return {file for file, is_named in candidates if is_named or suffix_of(file) in SUFFIXES}


def files_in(path: Path) -> tuple[list[Path], list[str]]:
    """In the order of their names, in which part-9 comes before part-10; and a note of any others."""
    if not is_several(path):
        return [path], []
    if not (tables := _tables(found := list(_candidates(path)))):
        raise InputError("the folder holds no table file" if path.is_dir() else "no file matches it")
    others = sorted({file for file, _ in found} - tables)
    names = listed((file.name for file in others), 3)
    notes = [f"{counted(len(others), 'file')} left out, for having no table's suffix: {names}"] * bool(others)
    return sorted(tables, key=_natural_order), notes


def _natural_order(file: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)), file


def columns_in_path(file: Path, path: Path) -> dict[str, str | None]:
    """A partitioned table keeps columns in its folders' names, as in year=2024/part-0.parquet."""
    pairs = (part.partition("=") for part in file.parts[_fixed_parts(path) : -1] if "=" in part[1:])
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, _, value in pairs}
