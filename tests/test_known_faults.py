"""Faults that lazy and fusing array libraries have shipped, one small scenario for each kind."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_identical, assert_matches

import afjit


def _data(shape, dtype="float64", seed=0):
    # Small whole numbers, so sums do not depend on order or on fused multiply-add.
    return np.random.default_rng(seed).integers(-9, 10, size=shape).astype(dtype)


def pending_value_meets_own_transpose(xp):
    """Wrong result: reshaping one use of a shared pending node also reshapes the other use."""
    col = xp.array(_data((6, 1))) * 3 + 1
    return col.T * 100 - col, col - col.T * 100


def broadcast_along_long_odd_axis(xp):
    """Wrong result: part of a long, odd-sized broadcast output is never written."""
    peaks = xp.max(xp.array(_data((3, 4, 1)) + 20), axis=1, keepdims=True)
    return xp.broadcast_to(peaks, (3, 1, 131_101)) + 1


def accumulate_many_distinct_inputs(xp):
    """Crash: an unevaluated loop gathers more buffers than one kernel can take as arguments."""
    speed = xp.array(np.zeros(7))
    place = xp.array(np.zeros(7))
    for step in range(400):
        speed += xp.array(_data(7, seed=step))
        place += speed
    return place, speed


def running_total_pins_dead_inputs(xp):
    """Memory blow-up: a pending sum keeps every dropped input alive (4 MB each, 240 MB in all)."""
    total = xp.array(np.zeros(500_000))
    before = afjit.stats().live_bytes
    for k in range(60):
        total = total + xp.array(np.full(500_000, float(k)))
        assert afjit.stats().live_bytes - before < 150e6
    return total


def integer_remainder_follows_divisor_sign(xp):
    """Wrong result: integer remainder uses C's sign rule instead of Python's."""
    hours = xp.array(np.array([-49, -24, -1, 0, 5, 48], dtype="int32"))
    return hours % 24, hours % -24, hours // 24


def float_exponent_on_integers(xp):
    """Wrong result: a whole-valued float exponent is rewritten into integer arithmetic."""
    sides = xp.array(np.array([1, 4, 5, 70_000], dtype="int32"))
    return sides**-1.0, sides**3.0


def reversed_and_stepped_input(xp):
    """Wrong result: a view with a negative stride is read from the wrong addresses."""
    cube = xp.array(_data((37, 61, 3)))
    return cube[::-2, :, 1] * 2 + cube[::2, ::-1, 2]


def reduction_inside_expression(xp):
    """Missing feature: a reduction is only allowed as the last step of an expression."""
    table = xp.array(_data((5, 8)))
    centred = table * 8 - xp.sum(table, axis=1, keepdims=True)
    return 1 - xp.max(centred * centred, axis=0) + xp.sum(table)


def compute_in_forked_child(xp):
    """Hang: a child forked after the parent has computed waits on threads it did not inherit."""

    def work():
        return np.asarray(xp.sum(xp.array(_data((4, 50_000))) * 2 + 1, axis=1))

    before = work()
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=lambda: writer.send(work()), daemon=True)
    child.start()
    writer.close()
    try:
        if not reader.poll(30):
            raise TimeoutError("the forked child gave no answer")
        return before, reader.recv()
    finally:
        child.kill()
        child.join()
        reader.close()


def threads_share_one_kernel(xp):
    """Crash or wrong result: threads running one compiled expression overwrite shared state."""
    common = xp.array(_data(20_000))

    def work(k):
        own = xp.array(_data(20_000, seed=k + 1))
        return np.asarray(xp.maximum(own * k, common) - own)

    with ThreadPoolExecutor(4) as pool:
        return tuple(pool.map(work, range(24)))


def extremes_over_each_axis(xp):
    """Wrong result: reducing the leading axis runs the kernel meant for the trailing axis."""
    block = xp.array(_data((4, 3, 5), "int32"))
    return tuple(f(block, axis=k) for f in (xp.max, xp.min) for k in range(3))


def literal_on_the_left(xp):
    """Wrong result: a reflected operator swaps its operands."""
    v = xp.array(np.array([3, 7, 12], dtype="int64"))
    return 100 // v, 100 % v, 100 - v, 2**v, 100 // v[1]


def works_in_fresh_interpreter(xp):
    """Install fault: a pip-installed package only imports when library paths are set by hand."""
    manual = ("LD_LIBRARY_PATH", "OCL_ICD_FILENAMES", "OCL_ICD_VENDORS")
    env = {k: v for k, v in os.environ.items() if k not in manual}
    program = (
        f"import numpy, afjit, {xp.__name__} as xp\n"
        "total = xp.sum(xp.asarray(numpy.arange(90_000)) * 3); afjit.eval(total)\n"
        "assert xp is numpy or afjit.stats().launches; print(int(total))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=env,
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    return np.asarray(int(done.stdout))


def python_scalars_stay_weak(xp):
    """Crash or wrong dtype: Python scalars mixed into an expression are not promoted weakly."""
    width = 0.5
    single = xp.array(_data(9, "float32"))
    small = xp.array(_data(9, "int8"))
    return 2.0 + single * (width + width * width), small * 3 + 1, single * np.float64(width)


def non_finite_literals(xp):
    """Compile error: infinity or NaN is printed into kernel source as an undefined name."""
    scores = xp.array(_data((6, 4), "float32"))
    keep = xp.array(np.array([True, False, True, True]))[None, :]
    return xp.where(keep, scores, -np.inf), xp.where(scores > 0, np.nan, scores)


def same_expression_other_input_dtype(xp):
    """Cache collision: a kernel built for one input dtype is reused for another."""
    kinds = ("int16", "uint8", "uint32", "int8", "uint16", "int32")
    return tuple(
        xp.array(_data(11, "int64").astype(kind)).astype(xp.int64).astype(xp.float64) + 0.5
        for kind in kinds
    )


def long_loop_never_read(xp):
    """Graph blow-up: a long loop with no read grows one unbounded pending chain."""
    state = xp.array(np.arange(5, dtype="int64"))
    for _ in range(5_000):
        state = (state * 5 + 3) % 1_009
    return state


def pending_read_precedes_later_write(xp):
    """Wrong result: an expression built before a write through a view sees the new values."""
    grid = xp.array(_data((3, 4)))
    earlier = grid * 2
    column = grid[:, 2]
    column[...] = 50
    return earlier, grid, grid - earlier


def shift_in_place_through_copy(xp):
    """Wrong result: a protective copy is optimised away, so an overlapping write smears values."""
    line = xp.array(np.arange(30_011, dtype="int32"))
    line[3:] = line[:-3].copy()
    line[:-5] += line[5:]
    return line


def heavily_shared_chain(xp):
    """Compile-time blow-up: shared pointwise nodes are revisited once per path."""
    left = xp.array(_data(8, "int64", 1))
    right = xp.array(_data(8, "int64", 2))
    for _ in range(45):
        left, right = left + right, left - right
    return left, right


CASES = [
    pending_value_meets_own_transpose,
    broadcast_along_long_odd_axis,
    accumulate_many_distinct_inputs,
    running_total_pins_dead_inputs,
    integer_remainder_follows_divisor_sign,
    float_exponent_on_integers,
    reversed_and_stepped_input,
    reduction_inside_expression,
    compute_in_forked_child,
    threads_share_one_kernel,
    extremes_over_each_axis,
    literal_on_the_left,
    works_in_fresh_interpreter,
    python_scalars_stay_weak,
    non_finite_literals,
    same_expression_other_input_dtype,
    long_loop_never_read,
    pending_read_precedes_later_write,
    shift_in_place_through_copy,
    heavily_shared_chain,
]


@pytest.mark.parametrize("host_below", [0, 25_000])
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(case, host_below, count_launches):
    with afjit.options(host_below=host_below), count_launches() as counted:
        actual, expected = case(afjit), case(np)
        if not isinstance(expected, tuple):
            actual, expected = [actual], [expected]
        for got, want in zip(actual, expected, strict=True):
            (assert_matches if case is float_exponent_on_integers else assert_identical)(got, want)
    assert counted.launches or host_below or case is works_in_fresh_interpreter
