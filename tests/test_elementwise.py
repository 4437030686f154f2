import numpy as np
import pytest
from oracle import assert_identical

import afjit


def test_an_op_broadcasts_fuses_and_takes_parameters_at_launch(rng, count_launches):
    blend = afjit.elementwise(
        "float mixed = w.x * a + w.y * b;\nreturn mixed + shift;",
        {"a": "f4", "b": "f4"},
        "f4",
        {"w": ("f4", 2), "shift": "i4"},
    )
    a, b = rng.random((5, 1), "f4"), rng.random(7, "f4")
    for turn, (w, shift) in enumerate([((0.25, 0.5), 3), ((2.0, -1.0), -4)]):
        with count_launches() as counted:
            result = blend(afjit.array(a) * 2, b, w=w, shift=shift) - 1
            assert_identical(result, w[0] * (a * 2) + w[1] * b + shift - 1)
        assert counted.launches == 1 and not (turn and counted.compiles)


def test_an_op_runs_on_small_arrays_too(default_settings):
    count = afjit.elementwise("popcount(x) // bits", {"x": "u4"}, "u1")
    assert_identical(count(np.array([0, 7, 255], "u4")), np.array([0, 3, 8], "u1"))


def test_a_mistake_shows_the_compilers_message_and_the_users_lines():
    with pytest.raises(RuntimeError, match="undeclared identifier") as raised:
        afjit.elementwise("float y = x;\nreturn y + missing;", {"x": "f4"}, "f4")
    assert "line 2: return y + missing;" in str(raised.value) and __file__ in str(raised.value)


@pytest.mark.parametrize(
    "source", ["return x; } void f() {", "#define x 1\nreturn x;", "x /* open", "x; x", "x // \\"]
)
def test_source_cannot_reach_outside_its_function(source):
    with pytest.raises(ValueError, match="source of an op"):
        afjit.elementwise(source, {"x": "f4"}, "f4")


def test_bad_names_and_arguments_are_refused():
    with pytest.raises(ValueError, match="not a C identifier"):
        afjit.elementwise("1", {"x, int y": "f4"}, "f4")
    scale = afjit.elementwise("x * by", {"x": "i4"}, "i4", {"by": "i1"}, name="scale")
    with pytest.raises(TypeError, match=r"scale\(x, by=\)"):
        scale(np.ones(3, "i4"))
    with pytest.raises(TypeError, match="'x' is declared int32"):
        scale(np.ones(3), by=1)
    with pytest.raises(OverflowError):
        scale(np.ones(3, "i4"), by=300)


@pytest.mark.parametrize("host_below", [0, 25_000])
def test_a_saturating_conversion_clamps(host_below):
    with afjit.options(host_below=host_below):
        x = afjit.array([-1e30, -3.7, 99.9, 300.0, np.inf, np.nan])
        assert_identical(x.astype("u1", saturate=True), np.array([0, 0, 99, 255, 255, 0], "u1"))
        wide = afjit.array([-200, 5, 200]).astype("i1", saturate=True)
        assert_identical(wide, np.array([-128, 5, 127], "i1"))
