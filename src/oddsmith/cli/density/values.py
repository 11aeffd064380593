"""A column's values as options spell them, and as people read them."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.cells import Text, label_of
from oddsmith.data.column import Kind
from oddsmith.data.values import to_numbers
from oddsmith.density.columns import Columns
from oddsmith.errors import InputError


def require_numbers(columns: Columns, purpose: str, advice: str = "") -> None:
    if columns.schema.categorical:
        problem = f"it holds labels, but {purpose} needs numbers{advice}"
        raise InputError(problem, column=columns.schema.categorical[0].name)


def read_point(text: str | None, columns: Columns, option: str, absent: float) -> Floats:
    """A value for each column, separated by commas. One that is left blank is `absent`."""
    if text is None:
        return np.full(columns.size, absent)
    require_numbers(columns, option)
    parts = text.split(",")
    if len(parts) != columns.size or not "".join(parts).strip():
        wanted = "one value, with no comma" if columns.size == 1 else "a value for each column, such as 3,70"
        raise InputError(f"{option} takes {wanted}, but is {text!r}")
    point = np.full(columns.size, absent)
    for position, (part, column) in enumerate(zip(parts, columns.schema.columns, strict=True)):
        if part.strip():
            try:
                point[position] = to_numbers(Text(np.zeros(1, np.intp), [part]), column)[0]
            except InputError as error:
                raise InputError(f"{option}: {error.args[0]}") from None
    if np.isnan(point).any():
        raise InputError(f"{option} needs a value, but is {text!r}")
    return point


def spell(columns: Columns, position: int, value: float, scale: float = 0.0) -> str:
    """A value for people. With a `scale`, only the digits that matter beside it; otherwise all."""
    kind = columns.schema.columns[position].kind
    if kind is Kind.DATE and abs(value) < 2e6:
        steps = 1 if scale > 30 else 86_400
        value = round(value * steps) / steps
    elif kind in (Kind.DATE, Kind.NUMBER) or (kind is Kind.BOOLEAN and value not in (0, 1)):
        if not scale or not np.isfinite(value):
            return label_of(float(value)) if abs(value) < 1e16 else repr(float(value))
        digits = 4 + max(int(np.log10(max(abs(value) / scale, 1))), 0)
        return f"{float(f'{value:.{min(digits, 15)}g}'):.15g}"
    return label_of(columns.values(position, np.array([value]))[0])
