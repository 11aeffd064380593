"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DESCRIPTORS = Path("/proc/self/fd")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("wb") as file:
                yield file
            return
        with _nameless_file(target.parent) or draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft if draft.exists() else _DESCRIPTORS / str(file.fileno()))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if not draft.exists():  # Only with a folder's descriptor does Python follow the link to the file.
                os.link(_DESCRIPTORS / str(file.fileno()), draft, src_dir_fd=file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _nameless_file(folder: Path) -> BinaryIO | None:
    """Where the system has such files, not even a kill that cannot be caught leaves a draft behind."""
    with suppress(OSError, AttributeError):
        if _DESCRIPTORS.is_dir():
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None
