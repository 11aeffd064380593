"""Model files: a zip of one JSON document and NumPy arrays. Nothing in one is ever run."""

import io
import json
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np

from oddsmith import __version__
from oddsmith.arrays import Floats
from oddsmith.data.atomic import replacing
from oddsmith.density import saved
from oddsmith.errors import ModelFileError

FORMAT_VERSION = 2
MAX_BYTES, MAX_DOCUMENT_BYTES = 1 << 33, 1 << 28

_DOCUMENT = "model.json"
_ARRAY, _ZIP_START = "$array", b"PK\x03\x04"
# The only classes that a file can name.
_MODULES = saved.MODULES | {
    "AutoClassifier": "oddsmith.selection.auto.estimator",
    "BayesClassifier": "oddsmith.generative.bayes",
    "ConditionalDensity": "oddsmith.conditional.estimator",
    "LDA": "oddsmith.generative.gaussian",
    "LogisticRegression": "oddsmith.discriminative.logistic",
    "NaiveBayes": "oddsmith.generative.gaussian",
    "QDA": "oddsmith.generative.gaussian",
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. The file at `path` is replaced only once the new one is complete."""
    name = type(model).__name__
    if _MODULES.get(name) != type(model).__module__:
        raise TypeError(f"only oddsmith's own models can be saved, not a {name}")
    members: dict[str, Floats] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a model file cannot hold {value!r}")
        members[member := f"{len(members)}.npy"] = np.ascontiguousarray(value, "<f8")
        return {_ARRAY: member}

    document = {"format": "oddsmith", "version": FORMAT_VERSION, "written_by": __version__, "model": name}
    text = json.dumps(document | {"state": model._to_state()}, default=encode, allow_nan=False, indent=1)
    if (
        len(text) > MAX_DOCUMENT_BYTES
        or len(text) + sum(each.nbytes + 512 for each in members.values()) > MAX_BYTES - 512
    ):
        raise _too_large("the model")
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)  # With no date, equal models are equal files.
        for member, array in members.items():
            (entry := zipfile.ZipInfo(member)).file_size = array.nbytes  # It decides whether sizes need 64 bits.
            with archive.open(entry, "w") as stream:
                np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
                stream.write(array.ravel().view(np.uint8).data)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. A damaged, foreign or newer file raises `ModelFileError`."""
    with Path(path).open("rb") as file:
        if not file.peek().startswith(_ZIP_START):
            raise ModelFileError(f"{path} is damaged, or is not an oddsmith model file")
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise _too_large(path)
        return _unpacked(file if file.seekable() else io.BytesIO(file.read()), path)


def _unpacked(file: IO[bytes], path: object) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:
            return _restore(archive, file.seek(0, os.SEEK_END), path)
    except ModelFileError:
        raise
    except (
        zipfile.BadZipFile,
        ArithmeticError,
        AttributeError,
        EOFError,
        LookupError,
        MemoryError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelFileError(f"{path} is damaged, or is not an oddsmith model file ({error})") from error


def _too_large(what: object) -> ModelFileError:
    return ModelFileError(
        f"{what} is past the limit for a model file: {MAX_BYTES >> 30} GiB unpacked, of which "
        f"{MAX_DOCUMENT_BYTES >> 20} MiB may be names and levels"
    )


def _restore(archive: zipfile.ZipFile, unread: int, path: object) -> Any:
    def opened(member: str) -> IO[bytes]:
        # Members are stored as they are and read once, so a small file cannot unpack into a huge one.
        nonlocal unread
        entry = archive.getinfo(member)
        if entry.file_size > (MAX_DOCUMENT_BYTES if member == _DOCUMENT else MAX_BYTES):
            raise _too_large(path)
        unread -= entry.file_size
        if entry.compress_type != zipfile.ZIP_STORED or unread < 0:
            raise ValueError(f"{member} is compressed or oversized")
        return archive.open(member)

    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if _ARRAY not in value:
            return {key: decode(item) for key, item in value.items()}
        with opened(value[_ARRAY]) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
            stream.read()  # Its checksum is checked at its end.
        if array.dtype != "<f8" or not np.isfinite(array).all():
            raise ValueError("an array does not hold finite numbers")
        return np.ascontiguousarray(array, np.float64)

    with opened(_DOCUMENT) as stream:
        document = json.load(stream)
    version, name = document["version"], document.get("model")
    if document["format"] != "oddsmith" or version < 1:
        raise ValueError("its format is unknown")
    if version > FORMAT_VERSION or name not in _MODULES:
        raise ModelFileError(
            f"{path} needs a newer oddsmith: it holds a {name} in format version {version}, and this release "
            f"reads {', '.join(_MODULES)} up to version {FORMAT_VERSION}. Upgrade oddsmith"
        )
    return getattr(import_module(_MODULES[name]), name)._from_state(decode(document["state"]))
