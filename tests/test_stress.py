"""Threads, signals, tracers and all that a `jit` function can read. Each names what it guards."""

import math
import signal
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_identical

import afjit

N = 30_000


def ramp():
    return np.arange(N) / 7


def jit(xp, function):
    return xp.jit(function) if hasattr(xp, "jit") else function


def before_and_after(xp, function, change):
    jitted = jit(xp, function)
    before = jitted(ramp())
    change()
    return before, jitted(ramp())


def threads_write_their_own_rows(xp):
    """Race, wrong answer: a write on the host is lost when another thread writes another row."""
    a = xp.array(np.random.default_rng(0).random((48, 100_000)))

    def work(i):
        a[i].sort()
        a[i] *= 2

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(len(a))))
    return a


def timeout_signal_during_evaluation(xp):
    """Wrong answer: a handler other than SIGINT's raises, and an in-place kernel runs twice."""
    x, armed = xp.zeros(100_000), []

    def handler(*_):
        if armed:
            armed.clear()
            raise TimeoutError

    previous = signal.signal(signal.SIGALRM, handler)
    try:
        for i in range(1000):
            for k in range(5):
                x[k:] += 1
            try:
                armed.append(True)
                signal.setitimer(signal.ITIMER_REAL, (i % 300 + 1) * 1e-6)
                float(x[1])
                armed.clear()
            except TimeoutError:
                pass
            signal.setitimer(signal.ITIMER_REAL, 0)
            float(x[1])
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return x


def imported_under_a_tracer(xp):
    """Wrong answer: reference counts are calibrated under a tracer, so `a + 1` overwrites `a`."""
    source = f"""
import sys, numpy
def tracer(frame, event, argument):
    if "afjit" in frame.f_code.co_filename:
        frame.f_locals
        return tracer
sys.settrace(tracer)
import {xp.__name__} as xp
sys.settrace(None)
a = xp.asarray(numpy.arange(100_000.0))
b = a + 1
b[0]
print(a[0])
"""
    return np.array(float(subprocess.check_output([sys.executable, "-c", source])))


def jit_length_of_a_selection(xp):
    """Stale jit: a length that depends on the data stays as traced, with no ValueError."""
    f = jit(xp, lambda x: x / len(x[x > 2]))
    return f(np.arange(N) % 5), f(np.arange(N) % 7)


def jit_makes_a_numpy_generator(xp):
    """Stale jit: a generator made inside through `numpy.random` gives the same draws each call."""
    f = jit(xp, lambda x: x + np.random.default_rng().random(N))
    return np.array(np.array_equal(f(ramp()), f(ramp())))


def jit_except_branch_is_frozen(xp):
    """Stale jit: the `except` branch that the trace took is replayed for good input."""

    def factor(a):
        try:
            return xp.linalg.cholesky(a)
        except np.linalg.LinAlgError:
            return a * 0 - 1

    f = jit(xp, factor)
    return f(-np.eye(200)), f(4 * np.eye(200))


def jit_function_catches_the_trace_error(xp):
    """Wrong answer in jit: the function's `except TypeError` swallows the tracer's refusal."""

    def scaled(a):
        try:
            top = float(a.max())
        except (TypeError, ValueError):
            top = 1.0
        return a / top

    return jit(xp, scaled)(ramp())


def jit_numpy_float_argument(xp):
    """Wrong answer in jit: a numpy.float64 argument is no `float` while traced."""
    return jit(xp, lambda x, p: x * 2 if isinstance(p, float) else x * 3)(ramp(), np.float64(2))


def jit_numpy_float_value_is_needed(xp):
    """Crash in jit: a numpy.float64 argument cannot be branched on, though a Python float can."""
    return jit(xp, lambda x, p: x * math.exp(p) if p > 0 else x)(ramp(), np.float64(2))


def jit_imports_its_settings(xp):
    """Stale jit: a module that the function imports in its body is not watched."""
    module = sys.modules["stress_settings"] = types.ModuleType("stress_settings")
    module.RATE = 2.0

    def scaled(x):
        import stress_settings

        return x * stress_settings.RATE

    return before_and_after(xp, scaled, lambda: setattr(module, "RATE", 3.0))


def jit_subclass_gains_an_attribute(xp):
    """Stale jit: a class attribute that comes to hide its base's is not seen."""

    class Base:
        scale = 2.0

    class Model(Base):
        pass

    model = Model()
    return before_and_after(xp, lambda x: x * model.scale, lambda: setattr(Model, "scale", 3.0))


def jit_reads_a_thread_local(xp):
    """Stale jit: attributes of a `threading.local` are not watched."""
    local = threading.local()
    local.scale = 2.0
    return before_and_after(xp, lambda x: x * local.scale, lambda: setattr(local, "scale", 3.0))


def jit_reads_a_dict_view(xp):
    """Stale jit: a dict behind `values()` or a MappingProxyType is not watched."""
    weights = {"a": 2.0}
    view = weights.values()
    return before_and_after(xp, lambda x: x * sum(view), lambda: weights.update(a=3.0))


def jit_counter_in_an_assignment_expression(xp):
    """Stale jit: `(n := n + 1)` is taken for a count that nothing reads."""
    n = 0

    def step(x):
        nonlocal n
        return x / (n := n + 1)

    return before_and_after(xp, step, lambda: None)


def jit_same_array_twice(xp):
    """Wrong answer in jit: `a is b` is false for one array passed twice."""
    x = ramp()
    return jit(xp, lambda a, b: a * 0 if a is b else a - b + 1)(x, x)


def jit_power_of_one_half(xp):
    """Wrong special value in jit: `x ** p` at p = 0.5 is `pow`, where NumPy's is `sqrt`."""
    with np.errstate(invalid="ignore"):
        return jit(xp, lambda x, p: x**p)(np.resize([-np.inf, 4.0], N), 0.5)


def product_of_balanced_factors(xp):
    """Wrong answer: lanes of a product overflow and underflow apart, so 1 becomes NaN."""
    return xp.prod(xp.array(np.tile([2.0, 0.5], N)))


def iterators_see_writes(xp):
    """Wrong answer: `ndenumerate` and `nditer` walk a snapshot, and miss writes ahead of them."""
    a, b = xp.ones(N), xp.ones(N)
    for (k,), value in xp.ndenumerate(a):
        if k < 500:
            a[k + 1] += value
    for k, value in enumerate(xp.nditer(b)):
        if k < 500:
            b[k + 1] += value
    return a, b


def type_of_a_selection(xp):
    """Wrong type: a pending `a[mask]` is of a private subclass."""
    a = xp.array(ramp())
    return np.array(type(a[a > 5]) is xp.ndarray)


def dtype_of_a_selection_is_set(xp):
    """Crash: a pending `a[mask]` has no setter for `dtype`."""
    a = xp.array(ramp())
    chosen = a[a > 5]
    chosen.dtype = "int64"
    return chosen


CASES = [
    threads_write_their_own_rows,
    timeout_signal_during_evaluation,
    imported_under_a_tracer,
    jit_length_of_a_selection,
    jit_makes_a_numpy_generator,
    jit_except_branch_is_frozen,
    jit_function_catches_the_trace_error,
    jit_numpy_float_argument,
    jit_numpy_float_value_is_needed,
    jit_imports_its_settings,
    jit_subclass_gains_an_attribute,
    jit_reads_a_thread_local,
    jit_reads_a_dict_view,
    jit_counter_in_an_assignment_expression,
    jit_same_array_twice,
    jit_power_of_one_half,
    product_of_balanced_factors,
    iterators_see_writes,
    type_of_a_selection,
    dtype_of_a_selection_is_set,
]


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(case, default_settings):
    actual, expected = case(afjit), case(np)
    if not isinstance(expected, tuple):
        actual, expected = [actual], [expected]
    for got, want in zip(actual, expected, strict=True):
        assert_identical(got, want)
