"""A sheet of an xlsx workbook."""

import zipfile
import zlib
from typing import Any

import polars as pl

from oddsmith.data.cells import label_of
from oddsmith.data.files.content import Content, check_unpacked
from oddsmith.data.files.header import TOP_ROWS, header_position
from oddsmith.data.files.options import Reading, check_width
from oddsmith.data.files.sheet import Sheet
from oddsmith.data.files.typed import typed_column
from oddsmith.data.spelling import match_names
from oddsmith.errors import InputError, listed

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def read_workbook(content: Content, reading: Reading) -> tuple[Sheet, list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with content.open() as file:
            with zipfile.ZipFile(file) as archive:
                check_unpacked(sum(member.file_size for member in archive.infolist()), len(content.data))
                if not any(name.startswith("xl/") for name in archive.namelist()):
                    raise InputError("it is a zip file, but not an xlsx workbook; unpack it, or save it as .xlsx")
                if (damaged := archive.testzip()) is not None:
                    raise zipfile.BadZipFile(f"{damaged} is damaged")
            file.seek(0)
            sheet, notes = _chosen(CalamineWorkbook.from_filelike(file), reading.sheet)
            rows = _rows_of(sheet)
    except InputError:
        raise
    except (CalamineError, *_DAMAGE) as error:
        raise InputError(f"it cannot be read as an xlsx workbook: {error}") from None
    top = [[label_of(cell) for cell in row] for row in rows[: TOP_ROWS + (reading.header or 0)]]
    header = header_position(top, reading)
    check_width(len(top[header]))
    columns = zip(*rows[header + 1 :], strict=True) if len(rows) > header + 1 else [()] * len(top[header])
    body = [typed_column(str(at), [None if cell == "" else cell for cell in cells]) for at, cells in enumerate(columns)]
    return Sheet(top, header, pl.DataFrame(body)), notes


def _rows_of(sheet: Any) -> list[list[Any]]:
    """A cell that is merged down several rows holds for each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1]:
            row[column : column + 1] = rows[first][column : column + 1]
    return rows


def _chosen(workbook: Any, wanted: str | int | None) -> tuple[Any, list[str]]:
    """By its name or its number. With neither, the only visible sheet that holds a table, and a note of any others."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = workbook.sheet_names
    if wanted is not None:
        position = match_names([str(wanted)], names).get(str(wanted))
        if position is None and str(wanted) in map(str, range(1, len(names) + 1)):
            position = int(wanted) - 1
        if position is None:
            raise InputError(f"there is no sheet {wanted!r}; the sheets are {listed(names, 30)}")
        return workbook.get_sheet_by_index(position, load_merged_cells=True), []
    is_shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    shown = [each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == is_shown]
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in shown)
    if not (filled := [sheet for sheet in sheets if sheet.height]):
        raise InputError("the file is empty")
    tables = [sheet for sheet in filled if sheet.width > 1 and sheet.height > 1] or filled
    if len(tables) > 1:
        largest = max(tables, key=lambda sheet: sheet.height * sheet.width)
        raise InputError(f"it has several sheets: {listed(shown, 30)}", options=[("sheet", largest.name)])
    others = [sheet.name for sheet in filled if sheet is not tables[0]]
    return tables[0], [f"the table is on the sheet {tables[0].name!r}, so {listed(others)} went unread"] * bool(others)
