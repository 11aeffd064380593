"""Dates as people write them. A date is days since 1970, and a time with no zone is taken as UTC."""

import datetime as dt
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.cells import Text
from oddsmith.data.column import PLAIN, Notation
from oddsmith.data.spelling import MISSING_MARKERS, folded
from oddsmith.errors import AmbiguousColumnError, InputError, quoted, stray_cell

SECONDS_A_DAY = 86_400
_MICROSECONDS_A_DAY, _MICROSECOND = SECONDS_A_DAY * 10**6, dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_FIRST_SHORT_YEAR, _LONGEST = 1940, 80
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 4, 9)}
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CLOCK = re.compile(
    r"t?(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.?m\.?)?(?: ?(?:z|utc|gmt))?(?: ?([-+])(\d\d?):?(\d\d)?)?"
)
_ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of)\b")
_FIELDS = re.compile(r"[^-/., 年月日]+")
_NAME, _YEAR, _MONTH = rf"({'|'.join(_MONTHS)})\.?", r"(19|20)\d\d", r"(0?[1-9]|1[0-2])"
_DAY_SHAPE = re.compile(  # Whatever follows is taken to be a time, so that one which cannot be read is an error.
    r"(\d{4}([-/.年] ?\d\d?[-/.月] ?\d\d?[.日]?|[-/ ][a-z]{3}[-/ ]\d\d?)"
    r"|\d\d?([-/ ]\d\d?[-/ ]|\.?[-/ ]+[^\W\d]{3,9}[-/,. ]+)(\d\d|\d{4})|\d\d?\. ?\d\d?\. ?\d{4}"
    rf"|(0?[1-9]|[12]\d|3[01])\.{_MONTH}\.\d\d|{_NAME}[-/ ]+\d\d?[-/, ]+(\d\d)?\d\d|\d\d{_NAME}{_YEAR})([ t,:].*)?"
    rf"|{_YEAR}[-/](0[1-9]|1[0-2])|{_MONTH}/{_YEAR}|{_NAME}([-/ ]{_YEAR}|-\d\d)"
)
_SEASON = re.compile(r"20(\d\d)[-/](\d\d)")
FIRST_FIELDS = {"dmy": "day", "mdy": "month", "ymd": "year"}

Readings = dict[str, int]  # By the order of the fields, or "" if that is plain.


def spell_day(days: float) -> str:
    """The date that it falls on."""
    try:
        return (_EPOCH.date() + dt.timedelta(days)).isoformat()
    except OverflowError:
        return f"day {days:g}"


def resembles_date(label: str) -> bool:
    text = _ORNAMENTS.sub("", folded(label[:_LONGEST])).strip(" ,")
    is_season = (years := _SEASON.fullmatch(text)) is not None and int(years[1]) + 1 == int(years[2])  # 2008/09
    return not is_season and bool(_DAY_SHAPE.fullmatch(text))


def _day(year: str, month: str, day: str = "1") -> int | None:
    if not (year.isdecimal() and day.isdecimal() and len(year) in (2, 4) and len(day) <= 2):
        return None
    number = int(year) if len(year) == 4 else _FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100
    try:
        return (dt.date(number, _MONTHS.get(month) or int(month), int(day)) - _EPOCH.date()).days
    except ValueError, OverflowError:
        return None


@lru_cache(maxsize=1 << 16)
def _days(text: str) -> Readings:
    fields = _FIELDS.findall(re.sub(r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)", " ", _ORNAMENTS.sub("", text)))
    ways: dict[str, list[str]] = {}
    if len(fields) == 2 and 4 in (len(field) for field in fields if field.isdecimal()):
        ways = {"": fields if len(fields[0]) == 4 and fields[0].isdecimal() else fields[::-1]}
    elif len(fields) == 2 and fields[0] in _MONTHS and "-" in text:  # Excel shows a month as Jan-24.
        ways = {"": fields[::-1]}
    elif len(fields) == 3:
        first, second, third = fields
        ways = {"dmy": [third, second, first], "mdy": [third, first, second], "ymd": fields}
        if first in _MONTHS or len(first) == 4:
            ways = {"": ways["mdy" if first in _MONTHS else "ymd"]}
        elif second in _MONTHS:  # Which says nothing of the order in dates of digits alone.
            ways = {"named": ways["dmy"], "ymd": fields}
    return {order: day for order, way in ways.items() if (day := _day(*way)) is not None}


def _microseconds(clock: re.Match[str]) -> int | None:
    hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = clock.groups("")
    if int(hour) > (12 if half else 23) or int(minute) > 59 or int(second or 0) > 59:
        return None
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0)) if sign else 0
    return (60 * (60 * hours + int(minute) - zone) + int(second or 0)) * 10**6 + int(fraction[:6].ljust(6, "0"))


def _moment(label: str) -> tuple[Readings, int] | None:
    """The days that it may be, and the microseconds past their start. None for a missing value."""
    if _ISO_DAY.match(label):
        try:
            moment = dt.datetime.fromisoformat(label)
            return {"": 0}, ((moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)) - _EPOCH) // _MICROSECOND
        except ValueError:
            pass
    if (text := folded(label)) in MISSING_MARKERS:
        return None
    if len(text) > _LONGEST:
        return {}, 0
    if (clock := _CLOCK.search(text)) is None:
        return _days(text), 0
    time = _microseconds(clock)
    return ({}, 0) if time is None else (_days(f"{text[: clock.start()]} {text[clock.end() :]}"), time)


def _votes(readings: list[Readings]) -> Counter[str]:
    """A short year is taken to come last, so the year-first order gets no vote."""
    return Counter("dmy" if "dmy" in ways else "mdy" for ways in readings if ("dmy" in ways) != ("mdy" in ways))


def orders_shown(labels: list[str]) -> set[str]:
    return set(_votes([moment[0] for label in filter(resembles_date, labels) if (moment := _moment(label))]))


def read_dates(text: Text, name: str, trained: Notation) -> tuple[Floats, Notation]:
    if (parts := text.days_and_times()) is not None:
        days, times = parts
        clocks = [(clock := _CLOCK.fullmatch(folded(label))) and _microseconds(clock) for label in times.labels]
        # The cut is found in bytes and made in letters, so it is right only after ASCII.
        if None not in clocks and all(label.isascii() and ":" not in label for label in days.labels):
            with suppress(InputError):  # The whole cells then give the message.
                starts, notation = _read_labels(days, name, trained)
                if not np.isnan(starts[times.codes >= 0]).any():
                    return (
                        starts * _MICROSECONDS_A_DAY + times.expand(clocks, 0, np.int64)
                    ) / _MICROSECONDS_A_DAY, notation
    return _read_labels(text, name, trained)


def _read_labels(text: Text, name: str, trained: Notation) -> tuple[Floats, Notation]:
    moments = [_moment(label) for label in text.labels]
    if stray := text.first_row(strays := [moment is not None and not moment[0] for moment in moments]):
        raise stray_cell(stray[1], "a date such as 2024-01-31", name, stray[0], sum(strays) <= 1 + len(strays) / 2)
    unplain = [moment[0] for moment in moments if moment and "" not in moment[0]]
    order = _order(text, name, moments, unplain, trained) if unplain else ""

    def value(ways: Readings, time: int) -> float:
        day = ways[order] if order in ways else next(iter(ways.values()))
        return (day * _MICROSECONDS_A_DAY + time) / _MICROSECONDS_A_DAY

    values = [np.nan if moment is None else value(*moment) for moment in moments]
    return text.expand(values, np.nan, np.float64), Notation(dates=order) if order else PLAIN


def _order(
    text: Text, name: str, moments: list[tuple[Readings, int] | None], unplain: list[Readings], trained: Notation
) -> str:
    def example(*orders: str) -> tuple[int, str] | None:
        """The first cell that each of these orders reads as another day, or that only the one order reads."""

        def fits(ways: Readings) -> bool:
            if len(orders) == 1:
                return ways.keys() & {"dmy", "mdy"} == {*orders}
            return len({ways[order] for order in orders if order in ways}) == 2

        return text.first_row([moment is not None and fits(moment[0]) for moment in moments])

    def refusal(cell: tuple[int, str], problem: str, *orders: str) -> AmbiguousColumnError:
        options = [("dates", order) for order in orders]
        return AmbiguousColumnError(f"{quoted(cell[1])} {problem}", column=name, row=cell[0], options=options)

    habits, shown = text.habits, _votes(unplain)
    said = habits.given.dates or trained.dates
    if all("ymd" in ways for ways in unplain):
        if said == "ymd" or all(len(ways) == 1 for ways in unplain):
            return "ymd"
        # Days vary more than years do.
        last = "named" if "named" in unplain[0] else "dmy"
        years = {order: {ways[order] // 366 for ways in unplain if order in ways} for order in (last, "ymd")}
        if not said and len(years[last]) > len(years["ymd"]) + 1 and (cell := example(last, "ymd")):
            raise refusal(cell, "may start with the year or end with it", "ymd", "dmy", "mdy")
    if cell := text.first_row([moment is not None and moment[0].keys() == {"ymd"} for moment in moments]):
        raise stray_cell(cell[1], "a date in the order of the others", name, cell[0])
    if all("named" in ways for ways in unplain):
        return ""
    n_doubtful = sum("dmy" in ways and ways["dmy"] != ways.get("mdy", ways["dmy"]) for ways in unplain)
    if (order := habits.settle("dates", shown, n_doubtful, trained)) is not None:
        return order
    if len(shown) == 2:
        (usual, _), (odd, _) = shown.most_common()
        cell, other = example(odd), example(usual)
        assert cell is not None and other is not None
        problem = f"has the {FIRST_FIELDS[odd]} first, but {quoted(other[1])} has the {FIRST_FIELDS[usual]} first"
        raise refusal(cell, problem, usual)
    if cell := example("dmy", "mdy"):
        raise refusal(cell, "may have the day first or the month first", "dmy", "mdy")
    return ""
