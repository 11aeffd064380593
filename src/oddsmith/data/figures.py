"""Numbers as people write them: with decimal commas, thousands separators, signs on either side, and units."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.column import DECIMAL_MARKS, Column, Notation
from oddsmith.data.habits import Habits
from oddsmith.data.spelling import APOSTROPHES, DASHES, INVISIBLE, MISSING_MARKERS
from oddsmith.data.units import PERCENT, currency_of, is_measure, singular
from oddsmith.errors import AmbiguousColumnError, InputError, quoted, stray_cell

_DIGITS = r"(?s)(?:(?-u:\B)[.,])?[0-9](?:.*[0-9])?"  # The point of Rs.12 is not the number's.
_PLACE = "\U0010fffd"  # It stands for the digits, and no text uses it.
_GROUPS, _EXPONENT = r"[1-9][0-9]{0,2}(?:%s[0-9]{3})+", r"(?:[eE][-+]?[0-9]+)?$"
_SPACED, _LAKHS = _GROUPS % "[ ']", r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_WITH_POINT = rf"^(?:[0-9]*|{_GROUPS % ','}|{_SPACED}|{_LAKHS})(?:\.[0-9]+)?{_EXPONENT}"
_WITH_COMMA = rf"^(?:[0-9]*|{_GROUPS % '[.]'}|{_SPACED})(?:,[0-9]+)?{_EXPONENT}"
_KEYBOARD = (
    dict.fromkeys(INVISIBLE, "")
    | dict.fromkeys(DASHES, "-")
    | dict.fromkeys(APOSTROPHES, "'")
    | dict.fromkeys("\xa0\u2007\u2009\u202f\u3000", " ")
    | {chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)}
    | {chr(0xFEE0 + code): chr(code) for code in b"0123456789.,-+()%$"}  # full-width
    | {"\u066b": ".", "\u066c": "'", "\u066a": "%"}
)
_POINT_FOR_THOUSANDS = rf"^\s*[-+]?{_GROUPS % '[.]'}\s*$"
_SIMPLE = re.compile(r"-?([^\d.,()+-]{0,4})[\d.,]*\d([.,])(?:\d\d?|\d{4,})([^\d.,()+-]{0,4})")
_HEAD, _SAMPLED, _NEARLY_ALL = 16, 200, 0.9
_MOST_OUTLINES, _LONGEST_UNIT, _LARGEST_SHARE = 1_000, 10, 1.5
_EXPECTED = "a number such as 1234.5"


class Figures(NamedTuple):
    """Cells taken apart. Each series has a value for each cell."""

    digits: pl.Series  # with any marks among them; null for a missing value
    is_negative: pl.Series
    unit: pl.Series
    fits_point: pl.Series
    fits_comma: pl.Series

    @classmethod
    def of(cls, strings: pl.Series) -> Figures:
        cells = _tidied(strings)
        if cells.str.contains(r"[^-0-9.,]|.-|^[-.,]*$|[.,]$").any():
            digits, is_negative, unit = _taken_apart(cells)
        else:
            digits, is_negative = cells.str.strip_prefix("-"), cells.str.starts_with("-")
            unit = pl.repeat("", len(cells), eager=True)
        is_legible = unit.is_not_null() | digits.is_null()
        fits_point, fits_comma = (digits.str.contains(mark) & is_legible for mark in (_WITH_POINT, _WITH_COMMA))
        return cls(digits, is_negative, unit, fits_point, fits_comma)

    def only(self, mark: str) -> pl.Series:
        return self.fits_point & ~self.fits_comma if mark == "point" else self.fits_comma & ~self.fits_point

    @property
    def are_amounts(self) -> pl.Series:
        """Whether each is a number with no unit but a currency or a per cent."""
        units = [unit for unit in self.unit.drop_nulls().unique() if not _is_word(unit)]
        return ((self.fits_point | self.fits_comma) & self.unit.is_in(units)).fill_null(False)


def _tidied(strings: pl.Series) -> pl.Series:
    if strings.str.contains(r"[^ -~€£]").any():
        strings = strings.str.replace_many(list(_KEYBOARD), list(_KEYBOARD.values()))
    return strings.str.strip_chars(' \t\r\n"')


def _taken_apart(cells: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """What stands round the digits has few forms, so Python can afford to read each."""
    is_missing = cells.str.to_lowercase().is_in(MISSING_MARKERS)
    outline = cells.set(is_missing, None).str.replace(_DIGITS, _PLACE)
    outlines = outline.drop_nulls().unique(maintain_order=True).head(_MOST_OUTLINES).to_list()
    meanings = {each: meaning for each in outlines if (meaning := _meaning(each)) is not None}
    units = {each: unit for each, (_, unit) in meanings.items()}
    unit = outline.replace_strict(list(units), list(units.values()), default=None, return_dtype=pl.String)
    is_negative = outline.is_in([each for each, (negative, _) in meanings.items() if negative])
    return cells.str.extract(_DIGITS, 0).fill_null("0").set(outline.is_null(), None), is_negative, unit


def _meaning(outline: str) -> tuple[bool, str] | None:
    """Whether the number is negative, and its unit. None if it is no number."""
    before, place, after = outline.partition(_PLACE)
    if not place:  # Accountants write a zero as a currency sign and a dash.
        currency = currency_of(outline.replace("-", "", 1).strip()) if "-" in outline else None
        return None if currency is None else (False, currency)
    after = re.sub(r"^[.,]-*", "", after)  # 12.- is a round amount.
    signs = re.sub(r"[^-+()]", "", before + after)
    prefix, suffix = before.strip("-+() "), after.strip("-+() ")
    if signs not in ("", "+", "-", "()") or "+" in after or "(" in after or ")" in before or (prefix and suffix):
        return None
    unit = prefix or suffix
    if unit not in ("", PERCENT) and (unit := currency_of(unit) or singular(suffix)) == "":
        return None
    is_legible = len(unit) <= _LONGEST_UNIT and not any(unicodedata.category(mark)[0] in "CZ" for mark in unit)
    return (signs in ("-", "()"), unit) if is_legible else None


def _is_word(unit: str) -> bool:
    return unit not in ("", PERCENT) and currency_of(unit) is None


def marks_shown(labels: list[str]) -> set[str]:
    """The decimal marks that a column shows, if it is one of numbers."""
    if not any("." in label or "," in label for label in labels):
        return set()
    figures = Figures.of(pl.Series(labels, dtype=pl.String))
    if figures.are_amounts.sum() < _NEARLY_ALL * figures.digits.count():
        return set()
    return {mark for mark in DECIMAL_MARKS if figures.only(mark).any()}


def may_be_thousands(strings: pl.Series) -> bool:
    """Whether plain numbers have points, and every point could part thousands."""

    if any("." in cell and not re.match(_POINT_FOR_THOUSANDS, cell) for cell in strings.head(_HEAD).to_list() if cell):
        return False
    pointed = strings.filter(strings.str.contains(".", literal=True))
    return bool(len(pointed)) and pointed.str.contains(_POINT_FOR_THOUSANDS).all()


def read_figures(strings: pl.Series, column: Column, habits: Habits, any_unit: bool) -> tuple[Array, Notation]:
    """Unless `any_unit`, a word beside the numbers must be the one that training had."""
    if len(strings) > _SAMPLED and (uniform := _all_alike(strings, column.notation.unit)) is not None:
        return uniform
    figures = Figures.of(strings)
    _refuse_strays(~(figures.fits_point | figures.fits_comma), strings, column.name)
    unit = _unit(figures, strings, column, any_unit)
    mark, digits = _mark(figures, strings, column, habits), figures.digits
    if digits.str.contains("[ ']").any():
        digits = digits.str.replace_many([" ", "'"], ["", ""])
    by_point = figures.fits_point & ~(figures.fits_comma & (mark == "comma"))
    plain = digits if by_point.all() else _without(digits, ".").str.replace(",", ".", literal=True)
    if by_point.any():
        plain = _without(digits, ",").zip_with(by_point.fill_null(True), plain)
    is_share = unit == PERCENT and not _are_points(plain, figures.is_negative, column)
    whole = plain.cast(pl.Int64, strict=False)
    if not (is_share or whole.has_nulls()):
        values = whole.to_numpy()
    elif is_share and not plain.str.contains("[eE]").any():
        values = (plain + "e-2").cast(pl.Float64).to_numpy()  # Dividing would miss 0.07 by a rounding.
    else:
        values = plain.cast(pl.Float64).to_numpy() / (100 if is_share else 1)
    return np.where(figures.is_negative.fill_null(False).to_numpy(), -values, values), Notation(mark, unit=unit)


def _all_alike(strings: pl.Series, trained_unit: str) -> tuple[Array, Notation] | None:
    """The commonest case, read quickly: a decimal mark beyond doubt, and every cell in the form of most."""
    sample = strings.gather_every(len(strings) // _SAMPLED).drop_nulls().to_list()
    forms = Counter(parts.groups() for cell in sample if (parts := _SIMPLE.fullmatch(cell)))
    (prefix, sign, suffix), count = forms.most_common(1)[0] if forms else (("", "", ""), 0)
    unit = currency_of(prefix + suffix) if prefix or suffix else ""
    if 2 * count <= len(sample) or unit is None or (unit and trained_unit not in ("", unit)):
        return None
    mark, thousands, digits = ("point", ",", _WITH_POINT) if sign == "." else ("comma", ".", _WITH_COMMA)
    if not strings.str.contains(f"^-?{pl.escape_regex(prefix)}{digits[1:-1]}{pl.escape_regex(suffix)}$").all():
        return None
    for text in filter(None, (prefix, suffix, thousands)):
        strings = _without(strings, text)
    numbers = (strings if sign == "." else strings.str.replace(",", ".", literal=True)).cast(pl.Float64, strict=False)
    return (numbers.to_numpy(), Notation(mark, unit=unit)) if numbers.null_count() == strings.null_count() else None


def _are_points(plain: pl.Series, is_negative: pl.Series, column: Column) -> bool:
    """Whether 35% is 35 and not 0.35, as it is if that suits a training column of plain numbers."""
    if column.seen is None or not column.seen.sizes or column.notation.unit == PERCENT:
        return False
    values = plain.cast(pl.Float64) * (1 - 2 * is_negative.cast(pl.Int8))
    low, high = column.seen.extent
    as_points, as_shares = (each.is_between(low, high).sum() for each in (values, values / 100))
    is_clear = min(as_points, as_shares) == 0 < max(as_points, as_shares) and column.seen.sizes[-1] <= _LARGEST_SHARE
    return as_points > as_shares if is_clear else column.seen.sizes[-1] > _LARGEST_SHARE


def _without(digits: pl.Series, mark: str) -> pl.Series:
    is_there = digits.str.contains(mark, literal=True).any()
    return digits.str.replace_all(mark, "", literal=True) if is_there else digits


def _first(flagged: pl.Series) -> int:
    return int(flagged.arg_true()[0])


def _refuse_strays(flagged: pl.Series, strings: pl.Series, name: str) -> None:
    if flagged.any():
        are_few = 2 * flagged.sum() <= len(flagged) or strings.filter(flagged).n_unique() == 1
        raise stray_cell(strings[row := _first(flagged)], _EXPECTED, name, row, are_few)


def _unit(figures: Figures, strings: pl.Series, column: Column, any_unit: bool) -> str:
    """The one unit of all the cells. A zero needs none, and neither does money or a well-known measure."""
    if not (figures.unit != "").any():
        return ""
    units = figures.unit.filter(counts := figures.digits.str.contains("[1-9]").fill_null(False))
    found = sorted(units.value_counts().iter_rows(), key=lambda pair: (-pair[1], pair[0]))
    usual, trained = found[0][0] if found else "", column.notation.unit
    words = [unit for unit in figures.unit.drop_nulls().unique() if _is_word(unit) and unit != trained]
    is_wanted = (figures.unit == usual) & any_unit
    _refuse_strays(figures.unit.is_in(words) & ~is_wanted, strings, column.name)
    if not usual or currency_of(usual) or is_measure(usual):
        usual = next((unit for unit, _ in found if currency_of(unit) or is_measure(unit)), usual)
        counts &= figures.unit != ""
    if (odd := counts & (figures.unit != usual)).any():
        row, other = _first(odd), strings[_first(figures.unit == usual)]
        problem = f"{quoted(strings[row])} is not in the same unit as {quoted(other)}"
        raise AmbiguousColumnError(problem, column=column.name, row=row)
    if usual and trained and usual != trained:
        row = _first(figures.unit == usual)
        raise InputError(f"{quoted(strings[row])} is not in {trained}, as training was", column=column.name, row=row)
    return usual


def _mark(figures: Figures, strings: pl.Series, column: Column, habits: Habits) -> str:
    """The decimal mark by which to read cells such as 1,234, or nothing if no cell has a mark."""
    shown = {mark: int(figures.only(mark).sum()) for mark in DECIMAL_MARKS}
    doubtful = figures.fits_point & figures.fits_comma & figures.digits.str.contains("[.,]")
    if not (doubtful.any() or any(shown.values())):
        return ""
    has_commas = figures.digits.str.contains(",", literal=True).any()
    if not (has_commas or any(shown.values()) or habits.given.decimal) and _rules_out_thousands(column, habits):
        return "point"
    mark = habits.settle("decimal", shown, int(doubtful.sum()), column.notation)
    # Another column's 1,2 may be a list. Only where commas part no cells is that enough to make thousands of 1.234.
    is_hearsay = not (has_commas or shown["comma"] or habits.given.decimal or column.notation.decimal)
    if mark is not None and not (mark == "comma" and is_hearsay and habits.separator in (",", "")):
        return mark
    if all(shown.values()):
        odd, usual = sorted(shown, key=shown.__getitem__)
        row, other = _first(figures.only(odd)), strings[_first(figures.only(usual))]
        problem = f"{quoted(strings[row])} needs a decimal {odd}, but {quoted(other)} a decimal {usual}"
        raise AmbiguousColumnError(problem, column=column.name, row=row, options=[("decimal", usual)])
    if not has_commas and (habits.takes_points_plainly() or shown["point"]) and not shown["comma"]:
        return "point"
    digits = figures.digits[row := _first(doubtful)]
    problem = f"{quoted(strings[row])} may be {re.sub('[.,]', '', digits)} or {digits.replace(',', '.')}"
    options = [("decimal", mark) for mark in DECIMAL_MARKS]
    raise AmbiguousColumnError(problem, column=column.name, row=row, options=options)


def _rules_out_thousands(column: Column, habits: Habits) -> bool:
    """Whether a thousand would be far outside the training range, in a file that shows no decimal comma."""
    fences = column.seen.fences if column.seen else ()
    return bool(fences) and max(map(abs, fences)) < 1_000 and "comma" not in habits.elsewhere("decimal")
