"""What fuses, what is stored and what is written in place, as `explain` shows it."""

import numpy as np
import pytest
import steps
from oracle import assert_identical

import afjit
from afjit.ir.layout import Layout, may_overlap
from afjit.plan import plans

pytestmark = pytest.mark.usefixtures("default_settings")


@pytest.fixture
def fields(rng):
    plans.forget()
    return [afjit.array(rng.random((300, 300))) for _ in range(2)]


@pytest.mark.parametrize(
    ("step", "pieces"), [(steps.poisson, 5), (steps.reaction, 9), (steps.upwind, 1)]
)
def test_a_time_step_is_one_sweep(step, pieces, fields):
    step(afjit, *fields)
    (sweep,) = afjit.explain(*fields).steps
    assert (len(sweep.pieces), sweep.tier) == (pieces, "interpreter")


def test_writes_to_the_components_of_a_temporary_fuse_with_its_reader(fields):
    b = fields[1].reshape(300, 100, 3)
    c = afjit.zeros(b.shape)
    c[:, 1:, 0] += b[:, 1:, 2] - b[:, :-1, 2]
    c[1:, :, 0] -= b[1:, :, 1] - b[:-1, :, 1]
    result = b + 0.3 * c
    del c
    assert len(afjit.explain(result).steps) == 1


def test_a_write_is_in_place_unless_it_reads_its_neighbours(fields):
    u, v = fields
    u[1:-1] += v[2:]
    v[1:-1] = v[2:] + v[:-2]
    stored = [kind for step in afjit.explain(u, v).steps for kind, _ in step.stored]
    assert stored == ["float64[300, 300] in place", "float64[300, 300]"]


def test_a_costly_value_is_stored_once_for_all_its_shifts(fields):
    x = afjit.exp(fields[0] * 2)
    difference = x[1:] - x[:-1]
    del x
    assert [step.ops for step in afjit.explain(difference).steps] == [
        ("multiply", "exp"),
        ("subtract",),
    ]


def test_a_value_that_is_stored_and_reduced_is_read_once(fields):
    r = fields[0] - fields[1]
    (sweep,) = afjit.explain(r, (r * r).sum(keepdims=True)).steps
    assert sweep.ops == ("subtract", "multiply", "add.reduce")


def test_a_loop_over_rows_has_one_plan(rng):
    a = rng.random((200, 3000))
    x = afjit.array(a)
    plans.forget()
    for i in range(1, 200):
        for grid in (x, a):
            grid[i] = grid[i - 1] * 0.5 + 1
        assert x[i, 7] == a[i, 7]
    assert plans.count() <= 2
    assert_identical(x, a)


def test_a_long_chain_of_rolls_is_cut_before_its_pieces_multiply(rng):
    def turned(xp, x):
        for n in range(24):
            x = xp.roll(x, n + 1, n % 2)
        return x

    a = rng.random((97, 89))
    x = turned(afjit, afjit.array(a))
    assert max(len(step.pieces) for step in afjit.explain(x).steps) <= 64
    assert_identical(x, turned(np, a))


def test_overlap_is_never_missed_and_mostly_exact(rng):
    def positions(layout):
        indices = np.indices(layout.shape).reshape(len(layout.shape), -1)
        return set((np.array(layout.strides) @ indices + layout.offset).tolist())

    def drawn():
        rank = rng.integers(1, 4)
        return Layout(rng.integers(1, 6, rank), rng.integers(-30, 30, rank), rng.integers(0, 60))

    pairs = [(drawn(), drawn()) for _ in range(2000)]
    said = np.array([may_overlap(a, b) for a, b in pairs])
    true = np.array([bool(positions(a) & positions(b)) for a, b in pairs])
    assert not (true & ~said).any() and (said & ~true).sum() < 20


@pytest.mark.parametrize("terms", [12, 31, 60])
def test_totals_that_share_their_terms_advance_together(terms):
    def totals(xp, x):
        first, second, both = 0.0, 0.0, xp.empty((2, x.size))
        for k in range(terms):
            angle = xp.radians(k * x + 2 * x * x + 0.5 * x + k)
            first, second = first + (1 + x) * xp.sin(angle), second + (2 - x) * xp.cos(angle)
        both[0], both[1] = first, second
        return both

    x = np.linspace(0, 90, 140_000)
    both = totals(afjit, afjit.array(x))
    assert max(len(step.stored) for step in afjit.explain(both).steps) <= 4
    assert_identical(both, totals(np, x))


def test_the_terms_of_a_chain_are_not_all_stored_for_a_second_one(fields):
    def totals(x):
        first = second = 0.0
        for k in range(40):
            term = (x - k) ** 2 + 1
            first, second = first + x / term, second + k / term
        return first, second

    for _ in range(3):
        first, second = totals(fields[0])
        for total, expected in zip((first, second), totals(np.array(fields[0]))):
            assert sum(len(step.stored) for step in afjit.explain(total).steps) < 20
            assert_identical(total, expected)


def test_many_values_that_are_read_again_and_again_come_to_be_stored(fields):
    terms = [afjit.exp(fields[0] + k) for k in range(40)]
    for _ in range(10):
        assert sum(terms)[0, 0] > 0
    assert "exp" not in afjit.explain(sum(terms)).steps[0].ops
