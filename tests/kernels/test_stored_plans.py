"""A plan on disk is used only if it is sound, and only for the graph that it was made for."""

import os

import numpy as np
import pytest
from hand_made import DAMAGES
from oracle import assert_identical

import afjit
from afjit.kernels import builder
from afjit.kernels.cache import KernelCache
from afjit.plan import plans
from afjit.runtime.queue import current

GRID = np.arange(1200.0).reshape(30, 40)


def doubled(x):
    return x * 2


def summed(x):
    return (x + 1).sum(1)


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with afjit.options(cache_dir=tmp_path / "kernels"):
        yield tmp_path / "kernels"


@pytest.fixture
def planned(monkeypatch, count_launches):
    """Whether a new process would plan a formula. Its result is checked either way."""
    made, make_plan = [], builder.make_plan
    monkeypatch.setattr(builder, "make_plan", lambda *args: made.append(1) or make_plan(*args))

    def run(formula, grid=GRID):
        made.clear()
        plans.forget()
        monkeypatch.setattr(current(), "kernels", KernelCache(current().backend))
        with count_launches() as counted:
            assert_identical(formula(afjit.array(grid)), formula(grid))
        assert counted.launches
        return bool(made)

    return run


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_plan_is_made_again(folder, planned, damage):
    assert planned(doubled)
    (file,) = folder.glob("*.afjit-note")
    file.write_bytes(damage(file.read_bytes()))
    assert planned(doubled) and not planned(doubled)


def test_another_graphs_plan_is_a_miss(folder, planned):
    assert planned(doubled) and planned(summed)
    first, second = folder.glob("*.afjit-note")
    second.write_bytes(first.read_bytes())
    assert planned(doubled) + planned(summed) == 1


@pytest.mark.parametrize("replace", [lambda path: None, os.mkdir, os.mkfifo])
@pytest.mark.parametrize("kind", ["note", "kernel", "binary"])
def test_a_plan_or_a_kernel_of_it_that_is_no_file_is_a_miss(folder, planned, kind, replace):
    assert planned(doubled)
    (file,) = folder.glob(f"*.afjit-{kind}")
    file.unlink()
    replace(file)
    assert planned(doubled)


def test_graphs_that_differ_in_one_thing_have_plans_of_their_own(planned):
    cases = [
        (doubled, GRID),
        (doubled, GRID[:20].copy()),
        (doubled, GRID.astype("f4")),
        (lambda x: x + 2, GRID),
        (lambda x: 2 - x, GRID),
        (lambda x: x - 2, GRID),
        (lambda x: x[::2] * 2, GRID),
        (lambda x: x[:15] * 2, GRID),
        (lambda x: x[1:] - x[:-1], GRID**2),
        (lambda x: x[:-1] - x[1:], GRID**2),
        (lambda x: x.sum(0), GRID[:, :30].copy()),
        (lambda x: x.sum(1), GRID[:, :30].copy()),
        (lambda x: x.max(1), GRID[:, :30].copy()),
    ]
    assert all([planned(*case) for case in cases])
    assert not any([planned(*case) for case in cases])
