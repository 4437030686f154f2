import numpy as np
import pytest
from expressions import assert_agrees, assert_refused_alike, cases
from oracle import assert_matches

import afjit


@cases("""
    np.polyval([1.5, -2, 3], single), np.polyval(v, m), np.polyval([], m), np.polyval(k[0], i)
    np.vander(w, 4), np.vander(i.ravel(), 9, True), np.vander(single.ravel(), 1), np.vander(v)
""")
def test_values(expression):
    assert_agrees(expression)


@cases("np.polyfit(w, w**3 - w, 3), np.polyfit(w, np.sin(w), 0), np.polyfit(w, w[::-1], 1)")
def test_fits(expression):
    assert_agrees(expression, lambda got, want: assert_matches(got, want, 1000))


def test_a_poor_fit_has_numpys_warning():
    with pytest.warns(np.exceptions.RankWarning):
        afjit.polyfit(afjit.ones(50), afjit.arange(50.0), 2)


@cases("""
    np.polyfit(w, v, 1)
    np.polyfit(w, w, -1)
    np.polyfit(w[:0], w[:0], 1)
""")
def test_errors(expression):
    assert_refused_alike(expression)


def test_an_overflow_in_vander_has_numpys_warning(default_settings):
    with pytest.warns(RuntimeWarning, match="overflow encountered in accumulate"):
        afjit.vander(afjit.linspace(0, 1e200, 50_000), 4)
