"""The examples in the docstrings give what they show."""

import doctest
from importlib import import_module

import pytest

from tests import TESTS

SOURCE = TESTS.parent / "src"
MODULES = sorted(
    ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for file in SOURCE.rglob("*.py")
    if ">>> " in file.read_text()
)


@pytest.mark.usefixtures("quick_store")
@pytest.mark.parametrize("name", MODULES)
def test_a_modules_examples_hold(name):
    outcome = doctest.testmod(import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted > 0
    assert outcome.failed == 0
