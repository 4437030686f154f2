"""What fuses, by launch counts, and what compiles, by compile counts."""

import numpy as np
import pytest
from oracle import assert_identical, assert_matches

import afjit


def softmax(xp, x):
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layer_norm(xp, x):
    return (x - x.mean(-1, keepdims=True)) / xp.sqrt(x.var(-1, keepdims=True) + 1e-5)


def log_sum_exp(xp, x):
    top = x.max(-1, keepdims=True)
    return xp.log(xp.exp(x - top).sum(-1)) + top[..., 0]


def unit_rows(xp, x):
    return x / xp.sqrt((x * x).sum(-1))[..., None]


def stencil(u):
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def test_a_product_and_a_sum_are_one_exact_launch_for_every_size_and_scalar(rng, count_launches):
    for turn, (shape, scale) in enumerate(
        [(1000, 2.0), (1, -7.5), (100_003, np.inf), ((30, 7), 0.0)]
    ):
        a, b, c = (rng.standard_normal(shape) for _ in range(3))
        x, y, z = map(afjit.array, (a, b, c))
        with count_launches() as counted:
            assert_identical((x * y + z) * scale, (a * b + c) * scale)
        assert counted.launches == 1
        assert not turn or counted.compiles == 0


def test_outputs_of_different_dtypes_share_a_kernel(rng, count_launches):
    a = rng.standard_normal(500)
    shared = afjit.array(a) * 3
    results = [shared > 0, shared.astype("f4"), shared + 1j]
    with count_launches() as counted:
        afjit.eval(*results)
    assert counted.launches == 1
    for actual, expected in zip(results, [a * 3 > 0, (a * 3).astype("f4"), a * 3 + 1j]):
        assert_identical(actual, expected)


def test_views_fuse_through_pending_values(rng, count_launches):
    def work(z):
        moved = (z + 2j).reshape(6, 4, 5).transpose(2, 0, 1)[::-2, 1:, None]
        return moved.imag - moved.real.view("i8").view("f8")

    z = rng.standard_normal((24, 5)) + 1j
    with count_launches() as counted:
        assert_identical(work(afjit.array(z)), work(z))
    assert counted.launches == 1


def test_empty_results_launch_nothing(count_launches):
    x = afjit.array(np.ones((0, 5)))
    with count_launches() as counted:
        assert_identical(afjit.exp(x) + afjit.array(np.ones(5)), np.ones((0, 5)))
        assert_identical(x.sum(0), np.zeros(5))
    assert counted.launches == 0


@pytest.mark.parametrize("function", [softmax, layer_norm, log_sum_exp, unit_rows])
@pytest.mark.parametrize("shape", [(300, 1000), (7, 9, 45), (1000, 8)])
def test_row_patterns_are_one_kernel(function, shape, rng, count_launches, either_schedule):
    x = rng.standard_normal(shape)
    with count_launches() as counted:
        assert_matches(function(afjit, afjit.array(x)), function(np, x))
    assert counted.launches == 1


def test_softmax_takes_each_exponential_once():
    (kernel,) = afjit.explain(softmax(afjit, afjit.array(np.ones((50, 100))))).kernels
    (alone,) = afjit.explain(afjit.exp(afjit.array(np.ones((50, 100)))).sum(1)).kernels
    assert kernel.source.count("exp(") == alone.source.count("exp(")


def test_a_sum_of_squared_differences_has_no_temporary(rng, count_launches, either_schedule):
    a, b = rng.standard_normal((2, 1_000_003))
    total = afjit.sum((afjit.array(a) - afjit.array(b)) ** 2)
    assert sum(kernel.bytes_moved for kernel in afjit.explain(total).kernels) < 2.01 * a.nbytes
    with count_launches() as counted:
        assert_matches(total, np.sum((a - b) ** 2))
    assert counted.launches <= 2


def test_several_reductions_read_their_data_once(rng, count_launches, either_schedule):
    a = rng.standard_normal(300_000)
    x = afjit.array(a)
    results = x.sum(), x.min(), x.max()
    with count_launches() as counted:
        afjit.eval(*results)
    assert counted.launches <= 2
    assert_matches(np.array(results), np.array([a.sum(), a.min(), a.max()]))


def test_many_reductions_are_spread_over_a_few_like_kernels(rng):
    a = rng.integers(0, 9, 30_000).astype(float)
    x = afjit.array(a)
    total = sum((x * k).sum(keepdims=True) for k in range(64))
    kernels = afjit.explain(total).kernels
    assert max(kernel.ops.count("add.reduce") for kernel in kernels) == 8
    assert len({kernel.source for kernel in kernels}) <= 4
    assert total == a.sum() * sum(range(64))


@pytest.mark.parametrize("width", [3, 100])
def test_pairwise_distances_never_hold_the_differences(width, rng):
    a, b = rng.standard_normal((200, width)), rng.standard_normal((150, width))
    nearest = ((afjit.array(a)[:, None] - afjit.array(b)[None]) ** 2).sum(-1).argmin(1)
    moved = max(kernel.bytes_moved for kernel in afjit.explain(nearest).kernels)
    assert moved <= a.nbytes + b.nbytes + 200 * 150 * 8
    assert_identical(nearest, ((a[:, None] - b[None]) ** 2).sum(-1).argmin(1))


def test_a_long_formula_with_every_step_named_is_one_kernel_with_one_output(rng, count_launches):
    def formula(x):
        steps = [x]
        for n in range(200):
            steps.append(steps[-1] * 0.99)
            steps.append(steps[-1] + (x if n % 2 else 0.01 * n))
        return steps

    a = rng.standard_normal(1000)
    steps, expected = formula(afjit.array(a)), formula(a)
    before = afjit.stats().live_bytes
    with count_launches() as counted:
        assert_identical(steps[-1], expected[-1])
    assert counted.launches == 1
    error_flags = 4 * (len(steps) - 1)
    assert afjit.stats().live_bytes - before <= a.nbytes + error_flags
    assert_identical(steps[3], expected[3])


def test_a_value_that_is_asked_for_twice_is_stored(rng):
    costly = afjit.exp(afjit.array(rng.standard_normal(100)))
    afjit.eval(costly + 1)
    afjit.eval(costly + 2)
    assert afjit.explain(costly + 3).kernels[0].ops == ("add",)


def test_a_costly_value_under_a_broadcast_is_stored_and_a_cheap_one_is_not(rng):
    column, row = afjit.array(rng.random((50, 1))), afjit.array(rng.random(60))
    assert len(afjit.explain(column * 2 + row).kernels) == 1
    first, _ = afjit.explain(afjit.exp(column) + row).kernels
    assert "broadcast" in first.stored[0][1]


def test_chained_stencils_cost_in_proportion_to_their_number(rng):
    u = rng.standard_normal((60, 60))
    v = afjit.array(u)
    for _ in range(16):
        u, v = stencil(u), stencil(v)
    with afjit.options(fast_math=True):  # Its kernels have no tests for errors.
        assert sum(kernel.source.count("\n") for kernel in afjit.explain(v).kernels) < 16 * 80
    assert_identical(v, u)


def test_writes_that_fill_an_array_between_them_are_one_kernel(rng, count_launches):
    def work(xp, x):
        out = xp.empty((4, *x.shape))
        for row in range(4):
            out[row] = x * row + 1
        return out

    a = rng.standard_normal((30, 40))
    with count_launches() as counted:
        assert_identical(work(afjit, afjit.array(a)), work(np, a))
    assert counted.launches == 1


def assert_settles(step, state, warm_up, more, count_launches):
    """After `warm_up` steps nothing compiles, and in the end the state is NumPy's."""
    ours = afjit.array(state)
    for n in range(warm_up):
        ours = step(ours, n)
    with count_launches() as counted:
        for n in range(warm_up, warm_up + more):
            ours = step(ours, n)
    assert counted.launches > 0 and counted.compiles == 0
    for n in range(warm_up + more):
        state = step(state, n)
    assert_identical(ours, state)


def test_a_stencil_loop_settles(rng, count_launches):
    def step(u, _):
        u[1:-1, 1:-1] = stencil(u)
        return u

    assert_settles(step, rng.random((40, 50)), 200, 500, count_launches)


@pytest.mark.parametrize("operations", [7, 37, 333])
def test_a_loop_that_is_never_read_settles_whatever_its_length(operations, rng, count_launches):
    lines = [["x = x * 0.999", "x = x + 0.25", "x = abs(x)"][n % 3] for n in range(operations)]
    scope = {}
    exec("def step(x, _):\n    " + "\n    ".join([*lines, "return x"]), scope)
    assert_settles(
        scope["step"], rng.random(64), 2400 // operations, 6000 // operations, count_launches
    )


def test_a_loop_over_rows_settles(rng, count_launches):
    def step(a, n):
        a[n + 1] += a[n] * 0.5
        afjit.eval(a)
        return a

    assert_settles(step, rng.random((60, 100)), 1, 50, count_launches)


def test_a_loop_that_reads_a_residual_settles_and_computes_each_step_once(rng, count_launches):
    def step(x, _):
        following = (x + 2 / x) / 2 + 0.125
        assert float(abs(following - x).max()) >= 0
        return following

    assert_settles(step, rng.random(50_000) + 1, 2, 20, count_launches)
    x = step(afjit.array(rng.random(50_000) + 1), 0)
    assert not afjit.explain(x).kernels
