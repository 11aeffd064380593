"""Gather and scatter by category code."""

import cupy as xp

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.gpu.parts import totals_by


def add_by_level(codes: Codes, offsets: Indices, values: Floats, out: Floats) -> None:
    if len(codes):
        slots = codes + xp.asarray(offsets)[:, None]
        for totals, row in zip(out, values, strict=True):
            totals += xp.asnumpy(totals_by(slots.ravel(), xp.tile(row, len(codes)), len(totals)))


def add_gathered(codes: Codes, offsets: Indices, table: Floats, scores: Floats) -> None:
    table = xp.asarray(table) if len(codes) else table
    for column, offset in zip(codes, offsets.tolist(), strict=True):
        scores += table[:, offset:][:, column]


def add_by_class(codes: Codes, offsets: Indices, target: Codes, weight: Floats, out: Floats) -> None:
    firsts = target.astype(xp.int64) * out.shape[1]
    slots = (codes + xp.asarray(offsets)[:, None] + firsts).ravel()
    out += xp.asnumpy(totals_by(slots, xp.tile(weight, len(codes)) if weight.size else None, out.size)).reshape(
        out.shape
    )
