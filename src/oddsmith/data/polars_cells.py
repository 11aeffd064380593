"""Cells of Polars columns, which is also how Arrow tables and files arrive."""

from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.cells import Cells, Text, not_scalars
from oddsmith.data.pieces import Pieces
from oddsmith.data.spelling import MISSING_MARKERS, ZERO_PADDED, parse_number
from oddsmith.errors import InputError

_HEAD, _SAMPLED = 32, 500
_LONG_PIECE = 2_000
_STAMP = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?Z?$"
_TIME_START = "[T ][0-9][0-9]?:"
_NUMPY_TYPES = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)  # The commonest, which need no further look.


def as_frame(data: Any) -> pl.DataFrame:
    try:
        return data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the table cannot be read: {error}") from None


def holds_only_floats(frame: pl.DataFrame) -> bool:
    return set(map(type, frame.dtypes)) == {pl.Float64}


def holds_text(frame: pl.DataFrame) -> bool:
    return any(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in frame.dtypes)


def unnamed(series: pl.Series) -> pl.Series:
    """Polars' operations take a name such as ^x$ for a pattern."""
    return series.alias("cells")


def series_cells(series: pl.Series, as_labels: bool) -> Cells:
    dtype = series.dtype
    if dtype.is_float() and len(series) >= _LONG_PIECE * series.n_chunks() > _LONG_PIECE:
        return cast(Cells, Pieces([chunk.to_numpy() for chunk in series.get_chunks()]))
    if isinstance(dtype, _NUMPY_TYPES) and not (as_labels and dtype.is_integer()):
        return series.to_numpy()
    name, series = series.name, unnamed(series)
    if dtype == pl.String and not as_labels and (numbers := plain_numbers(series)) is not None:
        return numbers.to_numpy()
    if dtype in (pl.String, pl.Categorical, pl.Enum) or (dtype == pl.Boolean and series.has_nulls()):
        text = PolarsText(series.cast(pl.String), declared=dtype in (pl.Categorical, pl.Enum))
        text.is_boolean = dtype == pl.Boolean
        return text
    if dtype.is_integer() and as_labels:  # With a null, a long ID would be rounded to a float.
        return PolarsText(series.cast(pl.String), declared=False)
    if dtype in (pl.Decimal, pl.Null) or str(dtype).endswith("Int128"):
        return series.cast(pl.Float64).to_numpy()
    if dtype == pl.Time:
        return (series.to_physical() / 1e9).to_numpy()
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean:
        return series.to_numpy()
    raise not_scalars(name)


class PolarsText(Text):
    """Its labels are found only when asked for, since a column of amounts or times has no use for them."""

    is_divided = False

    def __init__(self, strings: pl.Series, declared: bool) -> None:
        self._strings, self.declared = strings, declared

    def __getattr__(self, name: str) -> Any:
        if name not in ("codes", "labels"):
            raise AttributeError(name)
        self.codes, self.labels = _divided(self)
        return getattr(self, name)

    @property
    def strings(self) -> pl.Series:
        return self._strings

    @cached_property
    def never_repeats(self) -> bool:
        strings, sample = self._strings, self.sample(_HEAD)
        if strings.has_nulls() or len(set(sample)) < len(sample):
            return False
        return len(sample) == len(strings) or strings.hash().n_unique() == len(strings)

    def __len__(self) -> int:
        return len(self._strings)

    def sample(self, count: int) -> list[str]:
        step = 1 + len(self._strings) // count
        return [
            cell
            for cell in (self._strings.gather_every(step) if step > 1 else self._strings).to_list()
            if cell is not None
        ]

    def timestamps(self) -> Array | None:
        strings = self._strings
        if len(strings) < _LONG_PIECE or not all(
            part.str.contains(_STAMP).all() for part in (strings[:_HEAD], strings)
        ):
            return None
        spaced = strings.str.replace("T", " ", literal=True).str.strip_suffix("Z")
        stamps = spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
        return stamps.to_numpy() if stamps.null_count() == strings.null_count() else None

    def days_and_times(self) -> tuple[Text, Text] | None:
        strings = self._strings
        if len(strings) < _LONG_PIECE or not strings.head(_HEAD).str.contains(_TIME_START).any():
            return None
        cells, start = pl.col(strings.name), pl.col("start")
        parts = (
            pl.DataFrame([strings, strings.str.find(_TIME_START).alias("start")])
            .lazy()
            .select(day=cells.str.slice(0, start), time=pl.when(start.is_not_null()).then(cells.str.slice(start + 1)))
            .collect()
        )
        days = PolarsText(parts["day"], False)
        days.habits = self.habits
        return days, PolarsText(parts["time"], False)

    def without(self, markers: tuple[str, ...]) -> Text:
        cells = self._strings.str.strip_chars()
        marked = cells.str.to_lowercase().is_in([marker.strip().lower() for marker in markers])
        text = PolarsText(self._strings.set(marked.fill_null(False), None), self.declared)
        text.habits, text.is_boolean, text.markers = self.habits, self.is_boolean, (*self.markers, *markers)
        return text


def _divided(text: PolarsText) -> tuple[Array, list[str]]:
    strings, sample = text.strings, text.sample(_SAMPLED)
    if text.never_repeats:
        return np.arange(len(strings), dtype=np.int32), strings.to_list()

    def codes_among(labels: pl.Series) -> pl.Series:
        return strings.cast(pl.Enum(labels), strict=False).to_physical().cast(pl.Int32)

    # A sample often holds every label, which saves a pass.
    labels = pl.Series(list(dict.fromkeys(sample)), dtype=pl.String)
    is_promising = len(strings) < _SAMPLED or 0 < len(labels) < len(sample) / 4
    if not is_promising or (codes := codes_among(labels)).null_count() > strings.null_count():
        codes = codes_among(labels := strings.unique().drop_nulls())
    return (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy(), labels.to_list()


def plain_numbers(strings: pl.Series) -> pl.Series | None:
    """The column as numbers, if it holds only those and missing values. Other text takes the slow path."""
    cells = [cell for cell in strings.head(_HEAD).to_list() if cell]
    if None in (head := list(map(parse_number, cells))):
        return None
    is_whole = not any("." in cell for cell in cells)
    numbers = strings.cast(pl.Int64 if is_whole else pl.Float64, strict=False)
    if numbers.null_count() > strings.null_count():
        strings = strings.str.strip_chars()
        numbers = strings.cast(pl.Float64, strict=False)
        unparsed = strings.filter(numbers.is_null()).drop_nulls().unique()
        if not unparsed.str.to_lowercase().is_in(MISSING_MARKERS).all():
            return None
    if numbers.dtype.is_float() and (
        any(value and value % 1 > 0 for value in head) or (numbers.floor() != numbers).any()
    ):
        return numbers
    if strings.filter((strings > "0") & (strings < "1")).str.contains(ZERO_PADDED).any():
        return None
    integers = strings.cast(pl.Int64, strict=False) if numbers.dtype.is_float() else numbers
    return integers if integers.null_count() == numbers.null_count() else numbers


def frame_of(columns: list[pl.Series]) -> pl.DataFrame:
    """Polars' constructor would rename a column whose name is empty."""
    return columns[0].to_frame().hstack(columns[1:])
