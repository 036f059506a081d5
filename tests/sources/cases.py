"""Splits a test's cases between `make test` and `make test-all`."""

import pytest


def sampled(names, cases, *, quick, **options):
    """As `pytest.mark.parametrize`, but only the cases at the positions `quick` always run."""
    marked = []
    for position, case in enumerate(cases):
        if not isinstance(case, type(pytest.param())):
            case = pytest.param(case) if isinstance(names, str) else pytest.param(*case)
        marks = [] if position in quick else [pytest.mark.exhaustive]
        marked.append(pytest.param(*case.values, id=case.id, marks=marks))
    assert max(quick) < len(marked)
    return pytest.mark.parametrize(names, marked, **options)
