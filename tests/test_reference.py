"""The reference has every public name and member, with the signature that the code has."""

import ast
import inspect
import re
from annotationlib import Format
from dataclasses import fields
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import oddsmith as od
from oddsmith.data.files.options import Reading

PAGE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### (.*)\n((?:(?!#).*\n)*)", PAGE, re.MULTILINE))
NOT_FOR_USERS = {"Comparison": {"of"}, "InputError": {"part"}}
_NUMBERS = np.random.default_rng(0).normal(size=(2, 60))
X, Y = {"x": _NUMBERS[0]}, _NUMBERS.sum(axis=0)
EXAMPLES = {
    "Comparison": lambda: od.compare(X, Y > 0, ["lda"]),
    "ConditionalDensity": lambda: od.ConditionalDensity().fit(X, Y),
    "Distribution": lambda: od.ConditionalDensity().fit(X, Y).predict_distribution(X),
    "InputError": lambda: od.InputError("bad"),
    "Stop": lambda: od.Stop,
}


def with_what_it_inherits(text):
    shared = re.findall(r"\(#every-([\w-]+)\)", text)
    return text + "".join(with_what_it_inherits(SECTIONS[f"Every {kind.replace('-', ' ')}"]) for kind in shared)


def section_of(name):
    """The names in its heading, and the code in its text."""
    (heading,) = (heading for heading in SECTIONS if f"`{name}`" in heading)
    spans = re.findall(r"`([^`]+)`", with_what_it_inherits(SECTIONS[heading]))
    return re.findall(r"\w+", heading), {normalised(span) for span in spans}


def normalised(span):
    call = re.fullmatch(r"(\w+)\((.*)\)", span, re.DOTALL)
    return f"{call[1]}({ast.unparse(ast.parse(f'def {span}: pass').body[0].args)})" if call else span


def signature(name, function):
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    return name + str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def example(name):
    kind = getattr(od, name)
    if name in EXAMPLES:
        return EXAMPLES[name]()
    if hasattr(kind, "fit"):
        return kind().fit(X) if hasattr(kind, "pdf") else kind().fit(X, Y > 0)
    return od.decide([0.5], [[0, 1]]) if name == "Decision" else None


@cache
def members(name):
    """What the reference should spell out. Parameters are in the constructor, and Python's own members are known."""
    kind, made = getattr(od, name), example(name)
    is_called = inspect.isfunction(kind) or issubclass(kind, BaseEstimator)
    found = {signature(name, kind)} if is_called else set()
    if made is None:
        return found
    known = {*dir(BaseEstimator), *dir(str), *dir(Exception), *NOT_FOR_USERS.get(name, ())}
    known |= {"device", *made.get_params()} if is_called else set()
    for member in {*dir(made), *vars(kind)} - known:
        if not re.fullmatch(r"_.*|set_\w+_request", member):
            value = getattr(made, member, None)
            found.add(signature(member, value) if inspect.ismethod(value) else member)
    return found


@pytest.mark.parametrize("name", od.__all__)
def test_a_name_has_its_members_and_no_others(name):
    neighbours, written = section_of(name)
    assert not members(name) - written
    stale = {span for span in written if re.fullmatch(r"\w+(_|\(.*\))", span)}
    assert not stale.difference(*map(members, neighbours))


def test_every_heading_is_of_public_names():
    assert sorted(re.findall(r"`(\w+)`", " ".join(SECTIONS))) == sorted(od.__all__)


def test_the_options_of_scan_are_listed():
    assert {field.name for field in fields(Reading)} <= section_of("scan")[1]
