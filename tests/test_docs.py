"""Every example in the docs runs, in the folder that the demo leaves, and every link leads somewhere."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot

from oddsmith.cli.app import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run(["demo", str(folder)]) == 0
    return folder


@every_page
def test_examples(page, demo_folder, oddsmith):
    shutil.copytree(demo_folder, ".", dirs_exist_ok=True)
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        for arguments in re.findall(r"^oddsmith (.*)", block, re.MULTILINE):
            oddsmith(*shlex.split(arguments))
    outcome = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    pyplot.close("all")
    assert outcome.failed == 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
