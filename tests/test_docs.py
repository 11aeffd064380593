"""Every example in the docs runs, in the folder that the demo leaves."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from oddsmith.cli.app import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run(["demo", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, demo_folder, oddsmith):
    shutil.copytree(demo_folder, ".", dirs_exist_ok=True)
    text = page.read_text(encoding="utf-8")
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for arguments in re.findall(r"^oddsmith (.*)", block, re.MULTILINE):
            oddsmith(*shlex.split(arguments))
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0
    assert all((page.parent / link).exists() for link in re.findall(r"\]\(([\w/.-]+)[#)]", text))
