"""Tables of text, for a terminal and for a notebook."""

import unicodedata
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len


def printable(text: str) -> str:
    """Without the control characters that would command a terminal or break a picture's file."""
    return "".join(" " if unicodedata.category(mark) == "Cc" else mark for mark in text)


class Grid(NamedTuple):
    """The first `text_columns` are aligned left, and the others right. A short row's last cell spans the rest."""

    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    has_header: bool = True
    title: str = ""

    def __str__(self) -> str:
        rows, width = [[printable(cell) for cell in row] for row in self.rows], len(self.rows[0])
        aligned = [row if len(row) == width else row[:-1] for row in rows]
        widths = [max(cell_len(row[place]) for row in aligned if place < len(row)) for place in range(width)]

        def padded(place: int, cell: str) -> str:
            space = " " * (widths[place] - cell_len(cell))
            return cell + space if place < self.text_columns else space + cell

        lines = (
            [*map(padded, range(width), cells, strict=False), *row[len(cells) :]]
            for row, cells in zip(rows, aligned, strict=True)
        )
        return "\n".join([printable(self.title)] * bool(self.title) + ["  ".join(line).rstrip() for line in lines])

    def html(self) -> str:
        lines, width = [], len(self.rows[0])
        for number, row in enumerate(self.rows):
            tag, cells = "th" if self.has_header and not number else "td", []
            for place, cell in enumerate(row):
                span = width - place if place == len(row) - 1 else 1
                side = "left" if place < self.text_columns or span > 1 else "right"
                cells.append(f'<{tag} colspan="{span}" style="text-align:{side}">{escape(printable(cell))}</{tag}>')
            lines.append(f"<tr>{''.join(cells)}</tr>")
        caption = f"<caption>{escape(printable(self.title))}</caption>" * bool(self.title)
        return f"<table>{caption}{''.join(lines)}</table>"


class Shown:
    """A result that prints as text and shows in a notebook as HTML, from the same tables and notes."""

    def _shown(self) -> tuple[list[Grid], list[str]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        grids, notes = self._shown()
        return "\n\n".join(filter(None, [*map(str, grids), "\n".join(map(printable, notes))]))

    def _repr_html_(self) -> str:
        grids, notes = self._shown()
        parts = [*(grid.html() for grid in grids), *(f"<p>{escape(printable(note))}</p>" for note in notes)]
        # These classes keep Jupyter from reading the text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
