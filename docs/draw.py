"""Redraw the pictures in `docs/images/`. Each is the last figure that the examples above it on its page make."""

import contextlib
import doctest
import io
import re
import tempfile
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

from oddsmith.cli.app import run

_PICTURE = re.compile(r"!\[[^]]*\]\(([^)]+)\)")


def draw(page: Path) -> None:
    parts, names = _PICTURE.split(page.read_text(encoding="utf-8")), {}
    for text, link in zip(parts[::2], parts[1::2], strict=False):
        for example in doctest.DocTestParser().get_examples(text):
            exec(example.source, names)
        pyplot.savefig(drawn := io.BytesIO())
        pyplot.close("all")
        # A palette makes the file a third of the size.
        few_colours = Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        few_colours.save(page.parent / link, optimize=True)


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    pages = sorted(Path(__file__).resolve().parent.glob("*.md"))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run(["demo", "."])
        for page in pages:
            draw(page)
