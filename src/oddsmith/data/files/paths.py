"""The files that a path names: itself, those in a folder, or those that match a pattern."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from oddsmith.data.files.options import STANDARD_STREAM, SUFFIXES, suffix_of
from oddsmith.errors import InputError

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_WILD = re.compile(r"[*?[]")


def is_several(path: Path) -> bool:
    return path.is_dir() or (path != STANDARD_STREAM and bool(_WILD.search(str(path))) and not os.path.lexists(path))


def matching(path: Path) -> set[Path]:
    matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return {file for match in matches for file in (_tables_in(match) if match.is_dir() else [match])}


def files_in(path: Path) -> list[Path]:
    """In the order of their names, in which part-9 comes before part-10."""
    if not is_several(path):
        return [path]
    if not (files := matching(path)):
        raise InputError("the folder holds no table file" if path.is_dir() else "no file matches it")
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)), file))


def _tables_in(folder: Path) -> list[Path]:
    """Without what programs leave beside their tables, such as _SUCCESS, .crc files and a workbook's lock."""
    files = (file for file in folder.rglob("*") if suffix_of(file) in SUFFIXES and file.is_file())
    return [file for file in files if not any(part[0] in "._~" for part in file.relative_to(folder).parts)]


def columns_in_path(file: Path, path: Path) -> dict[str, str | None]:
    """A partitioned table keeps columns in its folders' names, as in year=2024/part-0.parquet."""
    fixed = next((at for at, part in enumerate(path.parts) if _WILD.search(part)), len(path.parts))
    pairs = (part.partition("=") for part in file.parts[fixed:-1] if "=" in part[1:])
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, _, value in pairs}
