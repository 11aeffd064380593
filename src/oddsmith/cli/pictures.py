"""A picture's file, whose suffix is its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from oddsmith.data.atomic import replacing
from oddsmith.drawing import with_fonts

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def pictured(figure: Figure, path: Path) -> Iterator[None]:
    """The file appears only if the block succeeds, so that a command writes all its files or none."""
    with replacing(path) as file:
        with_fonts(figure).savefig(file, format=path.suffix.lower()[1:])
        yield
