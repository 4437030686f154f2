"""Every shape of kernel keeps to the rules at the top of `ir/program.py`. Needs no driver."""

from contextlib import suppress
from itertools import pairwise
from unittest import mock

import pytest
from program_runs import run
from random_programs import generate

import afjit
from afjit.ir import program as ir
from afjit.ir.device import Device
from afjit.kernels import builder
from afjit.kernels.plan import make_plan
from afjit.kernels.schedule import schedule
from afjit.plan import plans

CPU = Device("cpu", False, True, 2, 8192, (8192,) * 3, 3840, 1 << 40, sub_group=16)
DEVICES = {
    "sub-groups": CPU,
    "no sub-groups": CPU._replace(sub_group=0),
    "gpu": CPU._replace(gpu=True, max_group=1024, compute_units=100),
    "small gpu": CPU._replace(gpu=True, max_group=16),
}


@pytest.fixture(scope="module")
def graphs():
    found = {}

    def without_kernels(graph, request, *_):
        found[graph] = request
        return "kernels here"

    plans.forget()
    with mock.patch.object(builder, "build", without_kernels):
        with afjit.options(host_below=0, strict=False):
            for seed in range(250):
                with suppress(NameError):  # Some programs use a name that they have deleted.
                    run(generate(seed, 6), afjit)
            x = afjit.ones((1009, 100)) + afjit.arange(100)
            e = afjit.exp(x - x.max(1, keepdims=True))
            afjit.eval(e / e.sum(1, keepdims=True), x.argmax(1), x.cumsum(1), x.sum(0))
    plans.forget()
    return list(found)


def in_order(statements, conditional=False):
    """Each statement, and whether it is under an `If`. A loop's body comes round twice."""
    for statement in statements:
        yield statement, conditional
        if isinstance(statement, ir.If):
            yield from in_order(statement.body, True)
        elif isinstance(statement, ir.Loop):
            yield from in_order(statement.body * 2, conditional)


def meets(statement):
    return isinstance(statement, ir.Barrier) or isinstance(statement[-1], ir.Exchange)


def assert_local_memory_is_used_plainly(statements):
    barriers = [i for i, statement in enumerate(statements) if isinstance(statement, ir.Barrier)]
    for start, end in pairwise([0, *barriers, len(statements)]):
        loaded = {
            s.name: s.value.array for s in statements[start:end] if isinstance(s[-1], ir.LocalLoad)
        }
        written = {s.array for s in statements[start:end] if isinstance(s, ir.LocalStore)}
        assert written.isdisjoint(loaded.values())
        rewritten = {s.array for s in statements[end:] if isinstance(s, ir.LocalStore)}
        spent = {name for name, array in loaded.items() if array in rewritten}
        for statement in statements[start:] if spent else ():
            if isinstance(statement[-1], ir.Apply) and spent & set(statement.value.operands):
                spent.add(statement.name)
        for statement in statements[end:]:
            if isinstance(statement, ir.Let):
                spent.discard(statement.name)
                assert spent.isdisjoint(getattr(statement.value, "operands", ()))


@pytest.mark.parametrize("name", DEVICES)
def test_work_items_that_meet_all_arrive_and_reuse_no_local_memory(name, graphs):
    device, meeting = DEVICES[name], 0
    plans = [make_plan(graph, frozenset(), device) for graph in graphs]
    for launch in (step.launch for plan in plans for step in plan.steps if step.launch):
        program = schedule(launch.lowered.kernel, device)
        statements = list(in_order(program.body))
        if not any(meets(statement) for statement, _ in statements):
            continue
        meeting += 1
        assert not any(isinstance(statement, ir.Exit) for statement, _ in statements)
        assert not any(meets(statement) and conditional for statement, conditional in statements)
        assert_local_memory_is_used_plainly([statement for statement, _ in statements])
        assert sum(dtype.itemsize * length for dtype, length in program.local_arrays) <= 32 << 10
        assert not program.local_arrays or all(grid.group[0] == 1 for grid in launch.grids)
    assert meeting > 30
