"""The last section: what the model and the report took for granted about the data."""

import numpy as np

from oddsmith.arrays import how_many
from oddsmith.data.column import WHY_LEFT_OUT, Kind
from oddsmith.data.encoded import Encoded
from oddsmith.data.levels import MISSING, UNSEEN
from oddsmith.errors import counted, listed, some
from oddsmith.report.page.parts import Section
from oddsmith.tabulate import Grid

_MOST_ROWS, _MOST_NAMES = 100, 40
_KINDS = {Kind.NUMBER: "numbers", Kind.BOOLEAN: "true or false", Kind.DATE: "dates"}


def assumed_section(table: Encoded, facts: dict[str, str], others: list[str], *more: Grid) -> Section:
    """`others` are the file's columns that the model was not given, and `more` are further tables."""
    schema, features, found = table.schema, table.features, dict[str, list[str]]()
    for column, cells in zip(schema.numeric, map(np.asarray, features.columns), strict=True):
        found[column.name] = _rows_that(how_many(cells != cells), "blank")
    for column, codes in zip(schema.categorical, features.codes, strict=True):
        blank, new = (how_many(codes == code) for code in (MISSING, UNSEEN))
        found[column.name] = _rows_that(blank, "blank") + _rows_that(new, "with a value that training never saw")
    alike: dict[tuple[str, str], list[str]] = {}
    for column in schema.columns:
        reading = _KINDS.get(column.kind) or f"categories ({len(column.levels):,})"
        reading = column.why_left_out if column.kind in WHY_LEFT_OUT else reading
        alike.setdefault((reading, "; ".join(found.get(column.name, []))), []).append(column.name)
    rows = [[some(names, _MOST_NAMES), *facts] for facts, names in alike.items()]
    title = "The columns" + f": the first {_MOST_ROWS} groups" * (len(rows) > _MOST_ROWS)
    text = (
        "The figures hold for rows like these. If prices, customers or the way that columns are filled in change, make "
        "the report again on fresh rows. No row was dropped for a blank cell, and a value that training never saw "
        "counts as no evidence."
    )
    tables = [
        Grid(list(facts.items()), 2, has_header=False),
        Grid([["Column", "Read as", "In this file"], *rows[:_MOST_ROWS]], 3, title=title),
        *more,
    ]
    unused = [f"The model does not use {listed(others, 20)}."] * bool(others)
    return Section("What was assumed about the data", [text], (), (), tables, unused)


def _rows_that(count: int, are: str) -> list[str]:
    return [f"{counted(count, 'row')} {are}"] * bool(count)
