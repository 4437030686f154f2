"""Under the default settings, routines give NumPy's bits and memory order."""

from itertools import combinations

import numpy as np
import pytest
from oracle import assert_identical, memory_order, with_warnings

import afjit

pytestmark = pytest.mark.usefixtures("default_settings")

INEXACT = ["f2", "f4", "f8", "c8", "c16"]
#: A shape, and the view to take of an array that has it.
VIEWS = {
    "vector": ((50_001,), "a"),
    "every other": ((60_001,), "a[::2]"),
    "backwards": ((30_001,), "a[::-1]"),
    "matrix": ((200, 151), "a"),
    "transposed": ((200, 151), "a.T"),
    "interior": ((200, 151), "a[1:-1, 1:-1]"),
    "upside down": ((200, 151), "a[::-1]"),
    "long rows": ((3, 20_001), "a[:, 1:]"),
    "short rows": ((10_000, 5), "a[:, :3]"),
    "one column": ((30_000, 2), "a[:, :1]"),
    "cube": ((30, 31, 41), "a"),
    "turned cube": ((30, 31, 41), "a[:, 1:].transpose(2, 0, 1)"),
    "two planes": ((2, 120, 120), "a"),
    "repeated row": ((151,), "xp.broadcast_to(a, (200, 151))"),
    "repeated column": ((200, 1), "xp.broadcast_to(a, (200, 151))"),
}


def numbers(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iub":
        return rng.integers(0, 2 if dtype.kind == "b" else np.iinfo(dtype).max, shape, dtype)
    real, imaginary = rng.standard_normal((2, *shape)) * rng.random(shape) ** 4
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def check(expression, view="a", pending=False, **given):
    """`x` is the `view` of `a`. With `pending`, `a` is lazy work that has not run."""

    def work(xp):
        scope = {k: xp.array(v) if type(v) is np.ndarray else v for k, v in given.items()}
        scope |= {"xp": xp, "np": np, "given": given}
        if pending:
            scope["a"] = scope["a"].conj() if scope["a"].dtype.kind == "c" else scope["a"] * True
        scope["x"] = eval(view, scope)
        return eval(expression, scope)

    expected, actual = (with_warnings(lambda xp=xp: work(xp))[0] for xp in (np, afjit))
    for got, want in zip(actual, expected, strict=True):
        try:
            assert_identical(got, want)
            assert memory_order(got) == memory_order(want)
        except AssertionError as error:
            raise AssertionError(f"{expression} with axis={given.get('axis')}") from error


def check_every_axis(expression, view, dtype, single=False):
    shape, taken = VIEWS[view]
    a = numbers(shape, dtype)
    rank = eval(taken, {"a": a, "xp": np}).ndim
    several = [axes for n in range(2, rank) for axes in combinations(range(rank), n)]
    for number, axis in enumerate([*range(rank), *([] if single else [None, *several])]):
        check(expression, taken, number % 2, a=a, axis=axis)


@pytest.mark.parametrize("dtype", [*INEXACT, "?", "i2", "i4", "i8"])
@pytest.mark.parametrize("view", VIEWS)
def test_sums_means_and_variances(view, dtype):
    check_every_axis("x.sum(axis), x.mean(axis), x.var(axis), x.std(axis, ddof=1)", view, dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "expression",
    [
        "x.sum(axis, where=x.real > 0), x.mean(axis, where=x.real > 0)",
        "x.sum(axis, initial=0.3), x.var(axis, where=x.real > 0), x.sum(axis, keepdims=True)",
        "x.sum(axis, 'c16'), x.real.sum(axis, 'f4'), x.real.mean(axis, 'f8'), x.imag.sum(axis)",
        "x.sum(axis, out=xp.zeros(np.sum(np.asarray(x), axis).shape, x.dtype, 'F'))",
        "x.real.sum(axis, out=xp.zeros(np.sum(np.asarray(x), axis).shape, 'f4'))",
        "(x / 99 + 1).prod(axis), (x / 99 + 1).prod(axis, where=x.real > 0, initial=3)",
        "xp.average(x, axis, abs(x) + 1), xp.nansum(x, axis), xp.nanmean(x, axis)",
        "xp.linalg.vector_norm(x, axis=axis), xp.linalg.vector_norm(x, axis=axis, ord=3)",
    ],
)
def test_reductions_with_options(expression, view, dtype):
    check_every_axis(expression, view, dtype)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("view", VIEWS)
def test_reductions_that_skip_nan(view, dtype):
    functions = "xp.nansum, xp.nanmean, xp.nanvar, xp.nanstd"
    holes = "xp.where(x.real > 0.3, np.nan, x)"
    check_every_axis(f"[f(y, axis) for f in ({functions}) for y in (x, {holes})]", view, dtype)


@pytest.mark.parametrize("dtype", [*INEXACT, "i4"])
@pytest.mark.parametrize("view", VIEWS)
def test_work_along_one_axis(view, dtype):
    orders = "None, 0, 1, 2, 3, 0.5, -1, np.inf"
    check_every_axis(f"[xp.linalg.norm(x, n, axis) for n in ({orders})]", view, dtype, True)
    check_every_axis("x.cumsum(axis), (x / 99 + 1).cumprod(axis)", view, dtype, True)
    check_every_axis("xp.trapezoid(x, dx=0.3, axis=axis)", view, dtype, True)
    check_every_axis("xp.trapezoid(x, x[::-1].copy(), axis=axis)", view, dtype, True)
    check_every_axis("xp.vecdot(x, x[::-1], axis=axis)", view, dtype, True)
    slopes = "[xp.gradient(x, 0.3, axis=axis, edge_order=n) for n in (1, 2) if x.shape[axis] > 2]"
    check_every_axis(slopes, view, dtype, True)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "expression",
    [
        "x[x.real > 0].sum(), x[x.real > -0.1].mean(), (x[x.real > 0] * 3).std()",
        "xp.linalg.norm(x), xp.vdot(x, x * 3), xp.inner(x.ravel(), x.ravel() * 3)",
        "xp.sinc(x), xp.round(x, 2), xp.polyval([0.3, 0.7, 1.1], x), xp.angle(x, deg=True)",
        "[xp.power(x, n) for n in (2, 2.0, 0.5, -1, 1, 0, 3, 4, 1.5, -0.5, -1.5, 7, 0.3)]",
        "x ** 2, x ** 0.5, x ** -1, x ** 3, x ** 1.5, 1.7 ** x, x ** abs(x), x[x.real > 0] ** 3",
        "xp.power(x, xp.full(x.shape, 0.5)), xp.power(x, xp.ones_like(x[..., :1]).copy() * 2)",
        "xp.power(x, xp.array(np.full(x.shape[-1:], -1.0))), xp.power(x, xp.array([0.5]))",
        "xp.sum(eval(given['taken'], {'a': given['a'], 'xp': np}))",
    ],
)
def test_formulas(expression, view, dtype):
    shape, taken = VIEWS[view]
    check(expression, taken, a=numbers(shape, dtype), taken=taken)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("value", [-np.inf, -0.0, np.inf, np.nan, -2.0])
def test_powers_of_special_values(value, dtype):
    powers = "[xp.power(x, n) for n in (0.5, 2, -1, 1.5, -0.5)] + [x ** 0.5, x ** -1]"
    check(powers, a=np.full(30_000, value, dtype))
    check(powers, f"xp.full(30_000, value, '{dtype}')", value=value)


@pytest.mark.parametrize("dtype", [*INEXACT, "i4"])
@pytest.mark.parametrize("pending", [False, True])
@pytest.mark.parametrize(
    ("expression", "left", "right"),
    [
        ("a @ b, xp.dot(a, b), xp.inner(a, b), a[::2] @ b[::2]", (60_001,), (60_001,)),
        ("a[::2] @ given['b'][::2], xp.vdot(a[::2], b[::2])", (60_001,), (60_001,)),
        ("a @ b, xp.dot(a, b), a.T @ a, a.T.copy() @ a, a.copy().T @ a", (9000, 3), (3, 3)),
        ("a @ b, xp.dot(a, b), a @ a.T, a @ a.copy().T, a[:, ::2] @ b[::2]", (400, 21), (21, 300)),
        ("a @ b, xp.dot(a, b), a @ a.T, a @ a.copy().T", (400, 1), (1, 300)),
        ("a @ b, a @ b[0], xp.dot(a, b[0]), a.transpose(0, 2, 1) @ b", (4000, 3, 3), (4000, 3, 3)),
        ("a.transpose(1, 0, 2, 3) @ b, xp.tensordot(a, b, 1)", (50, 60, 4, 4), (4, 4)),
        ("xp.dot(a, b), xp.dot(a, -0.0), xp.inner(a, b)", (300, 100), (100,)),
        ("xp.cross(a, b), xp.cross(a.T.copy(), b.T, axis=0)", (9000, 3), (9000, 3)),
        ("xp.trace(a, 0, 1, 2), xp.trace(a, 1, 0, 2), xp.kron(b, b)", (40, 50, 60), (20, 9)),
        ("[xp.linalg.norm(a, n) for n in (None, 'fro', 1, -np.inf)]", (200, 151), ()),
        ("[xp.linalg.norm(a, n, (2, 1)) for n in (None, 1, np.inf)]", (30, 31, 41), ()),
        ("[xp.convolve(a, b, mode) for mode in ('full', 'same', 'valid')]", (60_000,), (31,)),
        ("[xp.correlate(a, b[:n], 'same') for n in (4, 11, 20)]", (300_000,), (31,)),
    ],
)
def test_products(expression, left, right, pending, dtype):
    check(expression, pending=pending, a=numbers(left, dtype), b=numbers(right, dtype, 1))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c16", "i4"])
@pytest.mark.parametrize("length", [2, 3, 4, 5, 7, 8, 40])
def test_einsum(length, dtype):
    a, b = numbers((90, 150, length), dtype), numbers((90, 150, length), dtype, 1)
    for call in (
        "'ijk,ijk->ij', a, b",
        "'...k,...k', a, b[0]",
        "'ijk,ijk->ji', a, b",
        "'ijk,ijk->jk', a, b",
        "'ijk,ijk', a, b",
        "'ijk,k->ij', a, b[0, 0]",
        "'ijk,ilk->ijl', a, b[:, :2].copy()",
        "'ik,jk->ij', a[0], a.reshape(-1, length)[:200]",
        "'ijk,ij->ijk', a, b[..., 0].copy()",
        "'ijk,ijk->ij', a[::-1], b",
        "'ijk,ijk,ijk->ij', a, b, a",
        "'ijk->ij', a",
        "'ijk->kji', a",
        "'ijk,ijl->kl', a, b",
        "'ijk,ijk->ij', a, b, optimize=True",
        "'nki,nkj->kij', a, b",
        "'n,nkj->kj', b[:, 0, 0], a",
        "'nik,njk->kij', a.transpose(0, 2, 1), b.transpose(0, 2, 1)",
        "'kij,nkj->nki', b[:length].transpose(1, 0, 2), a.transpose(0, 2, 1).copy().mT",
        "'ijk,ijk->ij', a.T.copy().T, b.T.copy().T",
        "'ijk,ijk->ijk', a.T.copy().T, b",
    ):
        check(f"xp.einsum({call})", a=a, b=b, length=length)


@pytest.mark.parametrize("dtype", ["f2", "f8", "c16", "i4"])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "expression",
    [
        "xp.round(x), xp.round(x, -1), xp.nan_to_num(x), xp.array([x, x]), xp.roll(x, 1, 0)",
        "xp.fft.fftshift(x), xp.take(x, np.arange(len(x)), 0), xp.pad(x, 1), xp.max(x, 0)",
        "xp.take_along_axis(x, xp.zeros_like(x, int), -1), x[xp.ones(len(x), bool)] * 2",
        "xp.concatenate([x, x]), xp.stack([x, x], -1), xp.diff(x, axis=0, prepend=0)",
    ],
)
def test_memory_order_of_rearranged_arrays(expression, view, dtype):
    shape, taken = VIEWS[view]
    check(expression, taken, a=numbers(shape, dtype))


@pytest.mark.parametrize("view", VIEWS)
def test_powers_of_a_base_that_is_converted(view):
    shape, taken = VIEWS[view]
    powers = "[xp.power(x, kind(n)) for n in (2, 0.5, -1, 1.5) for kind in (float, np.float64)]"
    for dtype in ("i4", "f4"):
        check(
            f"{powers} + [x ** np.array(2.0), x ** xp.array(0.5)]", taken, a=numbers(shape, dtype)
        )


def test_half_precision_sums_round_where_numpys_do():
    sums = "(x * 1).sum(0), (x * 1).sum(), (x * 2).mean(0), (x * 2).sum(1)"
    check(sums, a=np.ones((9000, 5), "f2"))


@pytest.mark.parametrize("function", [afjit.log, afjit.exp, afjit.sin])
def test_a_functions_bits_do_not_depend_on_the_size(function, rng):
    levels, picks = afjit.array(rng.uniform(0.1, 3, 200), "f4"), rng.integers(0, 200, 100_003)
    assert afjit.isin(function(levels[picks]), function(levels)).all()


def test_interpolation_and_fits():
    a, knots = numbers((40_000,), "f8"), np.sort(numbers((50,), "f8", 1))
    check("xp.interp(a, knots, xp.cos(knots)), xp.vander(a, 5)", a=a, knots=knots)
    check("[xp.polyfit(a, xp.cos(a), n) for n in (0, 1, 4)]", a=a)
    check("xp.logspace(0, 2, 30_000), xp.divmod(a, 0.3)[1], xp.ptp(a)", a=a)


@pytest.mark.parametrize("view", ["a", "a.T", "a.transpose(1, 2, 0)", "a[::-1, ::2]"])
@pytest.mark.parametrize(
    "key",
    [
        "i",
        ":, i",
        "..., i",
        "i, :, i",
        ":, i, i",
        "3, i",
        "None, :, i",
        ":, grid",
        ":, grid.T",
        "grid.T, grid.T",
        "big.T, big.T, big.T",
        "i[:, None], i",
        "x[:, 0, 0] > -1",
        "x[:, :, 0] > -0.1",
        ":, x[0, :, 0] > -1",
    ],
)
def test_gathers_have_numpys_memory_order_and_so_its_sums(view, key):
    rng = np.random.default_rng(0)
    i, grid, big = (rng.integers(0, 20, shape) for shape in (45, (30, 40), (200, 150)))
    a = numbers((40, 50, 60), "f8")
    check(f"x[{key}], x[{key}].sum(0), x[{key}].sum(-1)", view, a=a, i=i, grid=grid, big=big)


@pytest.mark.parametrize(
    "expression",
    [
        "(x * x).sum()",
        "(x * x).mean(0), x.var(1), x.std()",
        "x[1:-1, 1:-1].sum(0), x[1:-1, ::2].mean(1)",
        "(x > 0).mean(), x.astype('i2').mean(), x.astype('f4').sum(1, 'f8')",
        "x.sum(0, where=x > 0), x[x > 0].max(), (x / 99 + 1).prod()",
        "xp.nanmean(x, 0), xp.nanstd(x, 1), xp.trapezoid(x), xp.average(x, 0, x * x)",
        "xp.linalg.norm(x, axis=1), xp.linalg.norm(x, 1), x ** 3",
        "xp.einsum('ij,ij->i', x.reshape(-1, 3), x.reshape(-1, 3))",
        "xp.einsum('ni,nj->ij', x.reshape(-1, 3), x.reshape(-1, 3))",
    ],
)
def test_what_can_be_exact_stays_fused(expression):
    before = afjit.stats()
    check(expression, pending=True, a=numbers((400, 150), "f8"))
    after = afjit.stats()
    assert (after.library_calls, after.fallbacks) == (before.library_calls, before.fallbacks)
    assert after.interpreted + after.launches > before.interpreted + before.launches


@pytest.mark.parametrize("length", [2, 9, 100, 3000, 40_000])
def test_products_of_views_and_constants(length):
    for call in (
        "a[:, 0] @ a[:, 1], a[::-1, 0] @ a[:, 2], a[:, 0].copy() @ a[:, 1].copy()",
        "xp.full(len(a), 0.1) @ a[:, 0], xp.dot(xp.full(len(a), 0.1), a), a.T @ a.copy()",
    ):
        check(call, a=numbers((length, 3), "f8"))


def test_complex_products_of_single_elements():
    products = "[a[i] * a[i + 1, ...], a[i, ...] * a[1, ...]] for i in range(40)"
    check(f"xp.array([{products}])", a=numbers((50,), "c16"))
