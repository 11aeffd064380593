"""Costs as the commands take them: each a number or a column's name, in options or in a file."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import typer

from oddsmith.arrays import Array, Floats
from oddsmith.cli.console import about, note
from oddsmith.cli.reading import read_input
from oddsmith.data.cells import Text, as_text
from oddsmith.data.column import Column, Kind
from oddsmith.data.files.options import Reading
from oddsmith.data.files.scan import Scan
from oddsmith.data.spelling import is_missing, match_names, parse_number
from oddsmith.data.target import find_class
from oddsmith.data.units import resembles_number
from oddsmith.data.values import to_numbers
from oddsmith.decision.plan import Costs
from oddsmith.errors import InputError, counted, listed, no_such_column
from oddsmith.tabulate import Grid

_MOST_CELLS, _SHOWN_CLASSES = 1 << 28, 12
_LAYOUT = "a costs file has a row for each action: its name, then its cost under each class of the header"


Numbers = Callable[[str], Floats]  # of a column, by its name


def cost_of_rows(source: Scan, numbers: Numbers, column_or_number: str, option: str) -> Floats:
    """One number, or one for each row."""
    number = None if column_or_number in source.columns else parse_number(column_or_number)
    if number is not None:
        if not 0 <= number < np.inf:
            raise InputError(f"{option} must be a column or a finite number, 0 or more, but is {column_or_number!r}")
        return np.array([number])
    costs = numbers(column_or_number)
    # A negative loss is a refund, but no review and no error earns money.
    if (bad := np.isinf(costs) | ((costs < 0) & (option not in ("--miss-cost", "cost")))).any():
        row = int(bad.argmax())
        raise InputError(f"{costs[row]:g} cannot be the {option}", column=column_or_number, row=row)
    return costs


class Gaps(NamedTuple):
    """In some rows: for each cost that any of them lacks, how many do, and the first."""

    n_rows: int
    by_cost: dict[str, tuple[int, int]]


def gaps_in(costs: dict[str, Floats], n_rows: int) -> Gaps:
    unknown = {given: np.flatnonzero(np.isnan(values)) for given, values in costs.items()}
    return Gaps(n_rows, {given: (rows.size, int(rows[0])) for given, rows in unknown.items() if rows.size})


def warn_of_gaps(parts: Iterable[Gaps], treatment: str) -> None:
    counts, firsts, start = Counter[str](), dict[str, int](), 0
    for n_rows, by_cost in parts:
        for given, (count, first) in by_cost.items():
            counts[given] += count
            firsts.setdefault(given, start + first)
        start += n_rows
    for given, count in counts.items():
        note(
            f"warning: the cost {given!r} is missing in {counted(count, 'row')}, first in row "
            f"{firsts[given] + 1}. A row with no cost {treatment}."
        )


class CostOptions:
    """`words` are the costs as typed, any of which may name a column. `read` leaves each one's `values`."""

    def __init__(
        self, miss_cost: str | None, review_cost: str | None, file: Path | None, budget: int | None, reading: Reading
    ) -> None:
        self._reviews, self.file, self.budget = {"--miss-cost": miss_cost, "--review-cost": review_cost}, file, budget
        self.options = self._reviews | {"--costs": file, "--budget": budget}
        self.values: dict[str, Floats] = {}
        self.words = [cost for cost in self._reviews.values() if cost is not None]
        if file is not None:
            if self.words:
                raise typer.BadParameter("give --costs, or --miss-cost and --review-cost, but not both.")
            table = cast(Scan, read_input(file, Reading(decimal=reading.decimal, totals="keep"), whole=True))
            with about(file):
                self._actions, self._cells = _read_cost_file(table)
                self._amounts = _amounts(table, self._cells)
            self.words = list(dict.fromkeys(cell for cells in self._cells.values() for cell in cells))

    def check(self, needed: bool) -> None:
        if self.file is None and len(self.words) < 2 and (needed or self.words or self.budget is not None):
            raise typer.BadParameter("a model of classes needs both --miss-cost and --review-cost, or else --costs.")

    def table(self, target: str) -> Grid:
        """The costs as they were given."""
        if self.file is None:
            miss, review = self.words
            rows = [["Action", "If it is the event", "If not"], ["pass", miss, "0"], ["review", review, review]]
            return Grid(rows, 3, title="The costs, where a review always stops the loss")
        rows = [list(row) for row in zip(self._actions, *list(self._cells.values())[:_SHOWN_CLASSES], strict=True)]
        header = ["Action", *(f"{target} = {label}" for label in list(self._cells)[:_SHOWN_CLASSES])]
        title = "The costs" + f", of the first {_SHOWN_CLASSES} classes" * (len(self._cells) > _SHOWN_CLASSES)
        return Grid([header, *rows], len(header), title=title)

    def read(self, source: Scan, numbers: Numbers, classes: Array, totals: Floats, event: int | None) -> Costs:
        """`totals` are the classes' weights in training."""
        if self.file is None:
            if event is None:
                raise no_event(classes)
            with about(source):
                miss, review = (
                    cost_of_rows(source, numbers, str(cost), option) for option, cost in self._reviews.items()
                )
            self.values = dict(zip(self.words, (miss, review), strict=True))
            return Costs.of_review(miss, review, event, len(classes))
        with about(self.file):
            by_class = self._by_class(classes)
            fixed = {cell: self._number(cell, source) for cell in self.words}
        with about(source):
            self.values = {
                cell: cost_of_rows(source, numbers, cell, "cost") if x is None else np.array([x])
                for cell, x in fixed.items()
            }
        shape = max(map(len, self.values.values())), len(self._actions), len(classes)
        if np.prod(shape) > _MOST_CELLS:
            raise InputError(f"rows by actions by classes is past the limit of {_MOST_CELLS:,} for costs from columns")
        matrix = np.empty(shape)
        for k, cells in enumerate(by_class):
            for action, cell in enumerate(cells):
                matrix[:, action, k] = self.values[cell]
        return self.with_idle_first(Costs(self._actions, matrix), totals, event)

    def with_idle_first(self, costs: Costs, totals: Floats, event: int | None) -> Costs:
        if self.file is None:
            return costs
        usual = int(np.where(np.arange(len(totals)) == event, 0, totals).argmax())
        return costs.in_order(self._actions).with_idle_first(usual)

    def _by_class(self, classes: Array) -> list[list[str]]:
        found: dict[int, list[str]] = {}
        for label, cells in self._cells.items():
            try:
                k = find_class(classes, label)
            except InputError as error:
                raise InputError(f"{error.args[0]}; {_LAYOUT}") from None
            if k in found:
                raise InputError("its class has another column too", column=label)
            found[k] = cells
        if absent := [label for k, label in enumerate(classes.tolist()) if k not in found]:
            raise InputError(f"there is no column for class {listed(absent)}; {_LAYOUT}")
        return [found[k] for k in range(len(classes))]

    def _number(self, cell: str, source: Scan) -> float | None:
        """None if the cell names a column."""
        if np.isfinite(number := self._amounts.get(cell, np.nan)):
            return number
        if match_names([cell], source.columns):
            return None
        label, row = next((label, cells.index(cell)) for label, cells in self._cells.items() if cell in cells)
        problem = f"{cell!r} is not a finite number, and in {source} {no_such_column(cell, source.columns)}"
        raise InputError(problem, column=label, row=row)


def no_event(classes: Array) -> InputError:
    return InputError(f"say with --positive which class is the event: {listed(classes.tolist())}")


def _amounts(table: Scan, columns: dict[str, list[str]]) -> dict[str, float]:
    """The cells that are numbers, read together since one hand wrote them."""
    places = [(label, row, cell) for label, cells in columns.items() for row, cell in enumerate(cells)]
    places = [place for place in places if resembles_number(place[2]) and any(map(str.isdecimal, place[2]))]
    text = Text(np.arange(len(places)), [cell for _, _, cell in places])
    text.habits = table.habits("") if table.is_text else text.habits
    try:
        return dict(zip(text.labels, to_numbers(text, Column("", Kind.NUMBER)).tolist(), strict=True))
    except InputError as error:
        error.column, error.row, _ = places[error.row or 0]
        error.options = [option for option in error.options if option[0] == "decimal"]
        raise


def _read_cost_file(table: Scan) -> tuple[tuple[str, ...], dict[str, list[str]]]:
    """The actions, and the cells under each class."""
    frame, columns = table.frame, {}
    if frame.width < 3 or len(frame) < 2:
        raise InputError(f"it needs two or more actions and classes; {_LAYOUT}")
    for name in frame.columns:
        text = as_text(table.cells(name, as_labels=True))
        columns[name] = [cell.strip() for cell in text.expand(text.labels, "", object)]
    actions = columns.pop(frame.columns[0])
    for row, action in enumerate(actions):
        if not action or action.casefold() in map(str.casefold, actions[:row]):
            raise InputError("each action needs a name of its own", column=frame.columns[0], row=row)
    for label, cells in columns.items():
        if blank := [row for row, cell in enumerate(cells) if is_missing(cell)]:
            raise InputError("the cost is missing; write 0 if there is none", column=label, row=blank[0])
    return tuple(actions), columns
