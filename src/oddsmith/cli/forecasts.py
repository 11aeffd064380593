"""The columns that `predict` and `decide` add for a model of a number."""

from collections.abc import Callable
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.cli.shares import read_shares
from oddsmith.data.cells import label_of
from oddsmith.data.spelling import parse_number
from oddsmith.errors import InputError

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution


class Question(NamedTuple):
    names: list[str]
    ask: Callable[[Distribution, slice], Any]  # of some rows, given which they are
    is_outcome: bool = False  # Whether the answer is a value that the target can take.


def _plain(names: list[str], is_outcome: bool, method: str, *arguments: object) -> Question:
    return Question(names, lambda rows, _: methodcaller(method, *arguments)(rows), is_outcome)


SUMMARY = [_plain([name], name != "mean", name) for name in ("mean", "median", "mode")]


def questions(quantiles: list[str], intervals: list[str], below: list[str], above: list[str]) -> list[Question]:
    asked = []
    if shares := list(dict.fromkeys(read_shares(quantiles, "--quantile", ends=False))):
        asked.append(Question([f"q_{share:.15g}" for share in shares], lambda rows, _: rows.quantile(shares).T, True))
    for level in dict.fromkeys(read_shares(intervals, "--interval", ends=False)):
        asked.append(_plain([f"lower_{level:.15g}", f"upper_{level:.15g}"], True, "interval", level))
    for side, method, texts in (("below", "below", below), ("above", "sf", above)):
        for value in dict.fromkeys(_limit(text, f"--{side}") for text in texts):
            asked.append(_plain([f"p_{side}_{label_of(value)}"], False, method, value))
    return asked


def _limit(text: str, option: str) -> float:
    value = parse_number(text)
    if value is None or not np.isfinite(value):
        raise InputError(f"{option} takes one plain number, such as 15 or 2.5, but is {text!r}; repeat it for more")
    return value


def answer(rows: Distribution, asked: list[Question]) -> list[pl.Series]:
    """All the questions are put to one run of rows at a time, so that its distributions are worked out once."""
    answers: list[Floats] = [np.empty((len(question.names), len(rows))) for question in asked]
    for start in range(0, len(rows), rows.rows_at_once):
        some = rows[(part := slice(start, start + rows.rows_at_once))]
        for question, out in zip(asked, answers, strict=True):
            out[:, part] = question.ask(some, part)
    return [
        pl.Series(name, values, nan_to_null=True).cast(
            pl.Int64 if question.is_outcome and rows.support.step else pl.Float64
        )
        for question, out in zip(asked, answers, strict=True)
        for name, values in zip(question.names, out, strict=True)
    ]
