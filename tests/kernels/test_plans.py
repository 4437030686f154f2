"""The planner is pure, so these make plans for a made-up device and run nothing."""

from math import prod

import numpy as np
import pytest

import afjit
from afjit._control import roots_of
from afjit.ir.device import Device
from afjit.ir.flatten import flatten
from afjit.kernels.fusion import MAX_OPERATIONS
from afjit.kernels.plan import make_plan

CPU = Device("cpu", False, True, 4, 8192, (8192,) * 3, 3840, 2**40, 16)
SMALL_GPU = Device("gpu", True, True, 20, 64, (64, 64, 16), 1024, 2**40, 0)


def launches(*arrays, device=CPU):
    plan = make_plan(flatten(roots_of(arrays)).described(), frozenset(), device)
    return [step.launch for step in plan.steps]


def given(*shape, dtype=float):
    return afjit.array(np.zeros(shape, dtype))


def test_linear_operands_collapse_to_one_axis():
    (launch,) = launches(given(3, 1, 4, 5) * given(3, 1, 4, 5))
    assert launch.lowered.outer == (60,)


def test_only_the_axes_that_must_stay_apart_do():
    (launch,) = launches(given(6, 1, 7, 8) + given(7, 8))
    assert launch.lowered.outer == (6, 56)


def test_transposed_operands_are_walked_in_memory_order():
    (launch,) = launches(given(5, 6, 7).T * given(5, 6, 7).T)
    assert launch.lowered.outer == (210,)


def test_common_subexpressions_are_computed_once():
    x = given(10)
    (launch,) = launches(afjit.sin(x) * afjit.sin(x))
    assert len(launch.lowered.kernel.values) == 3


def test_scalars_are_never_merged_by_value():
    x = given(10)
    same, different = (launches(x * 2.0 + x * other)[0] for other in (2.0, 3.0))
    assert same.lowered.kernel == different.lowered.kernel


def test_an_input_that_is_not_read_is_no_argument():
    (launch,) = launches(afjit.concatenate([given(10), given(10)])[:5] + 1)
    assert len(launch.lowered.inputs) == 1


def test_the_age_of_inputs_does_not_change_the_kernel():
    a, b = given(9), given(9, dtype="f4")
    d, c = given(9, dtype="f4"), given(9)
    assert launches(a - b)[0].lowered.kernel == launches(c - d)[0].lowered.kernel


@pytest.mark.parametrize("device", [CPU, SMALL_GPU])
def test_a_graph_with_too_many_inputs_is_split_within_the_devices_limit(device):
    found = launches(sum(given(4, 5)[:, 1:] * float(n) for n in range(300)), device=device)
    assert len(found) > 1
    for launch in found:
        kernel = launch.lowered.kernel
        used = 8 * (kernel.buffers + kernel.integers) + sum(t.itemsize for t in kernel.scalars)
        assert used <= device.max_parameter_bytes


def test_a_graph_with_too_many_operations_is_split():
    x, y = given(8), given(8)
    for _ in range(MAX_OPERATIONS // 2 + 20):
        x, y = afjit.sin(x), afjit.cos(y)
    assert [launch.lowered.kernel.buffers for launch in launches(x + y)] == [4, 3]


@pytest.mark.parametrize("device", [CPU, SMALL_GPU])
@pytest.mark.parametrize("shape", [(2**33 + 5,), (70_000, 70_001), (3, 10**6, 10**4), (1_000_003,)])
def test_launches_cover_the_range_within_the_devices_limits(device, shape):
    grid = sum(afjit.arange(n).reshape(-1, *[1] * k) for k, n in enumerate(shape[::-1])) + 1
    for launch in launches(grid, device=device):
        covered = 0
        for (*counts, _, _, _), extent, group in launch.grids:
            covered += prod(counts[: len(extent)])
            assert prod(extent) < 2**31 and prod(group) <= device.max_group
            assert all(n % size == 0 for n, size in zip(extent, group))
            assert all(map(int.__le__, group[::-1], device.max_group_shape))
        assert covered == prod(launch.lowered.outer)


def test_a_prime_length_gets_work_groups_as_large_as_a_power_of_two():
    prime, round_ = (launches(afjit.arange(n) * 3)[0].grids[0] for n in (8_388_593, 8_388_608))
    assert prime.group == round_.group
