"""`explain`, `profile`, and the `verify` and `debug` settings."""

import inspect
import json
import logging
import time

import numpy as np
import pytest
from oracle import assert_matches

import afjit
from afjit.ir.ops import OPS
from afjit.ir.program import Apply
from afjit.kernels import builder, schedule, stored_plans
from afjit.plan import plans


def here():
    return inspect.currentframe().f_back.f_lineno


def test_explain_describes_the_plan_without_running_it(count_launches):
    x = afjit.array(np.ones((4, 5, 6)))
    result = (afjit.exp(x[:, :1, :1]) * x).astype("f4")
    with count_launches() as counted:
        plan = afjit.explain(result)
    assert (counted.launches, counted.compiles) == (0, 0)
    first, second = plan.kernels
    assert (first.ops, second.ops) == (("exp",), ("multiply", "cast"))
    assert (second.shape, second.collapsed) == ((4, 5, 6), (4, 30))
    assert second.bytes_moved == 4 * 8 + 120 * (8 + 4) and "exp" in first.source
    assert "under a broadcast" in str(plan)
    assert plan.to_dot().count("subgraph") == 2 and plan.to_dot().count("->") == 4
    assert "&gt;=" in plan._repr_html_() and ">=" not in plan._repr_html_()


def test_a_profile_gives_events_by_source_line(tmp_path):
    x = afjit.array(np.ones(10, "i2"))
    with afjit.options(strict=False), afjit.profile() as profile:
        first = here() + 1
        afjit.eval(afjit.gcd(x, 12) ^ 1234)
        afjit.sync()
        afjit.trim_zeros(x)
    found = {(row.line - first, row.kind, row.name) for row in profile.rows if row.file == __file__}
    assert found == {
        (0, "plan", ""),
        (0, "compile", ""),
        (0, "launch", ""),
        (1, "wait", ""),
        (2, "fallback", "trim_zeros"),
    }
    assert f"{__file__}:{first}" in str(profile)
    profile.write_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == 5 and all(event["ph"] == "X" and event["dur"] > 0 for event in events)


def test_a_profile_accounts_for_the_whole_block_and_says_why_no_kernel_ran():
    with afjit.options(host_below=1000), afjit.profile() as profile:
        first = here() + 1
        afjit.ones(10) + 1
        float((afjit.arange(5000.0) * 3 - 1).sum())
        time.sleep(0.02)
    found = {(row.line - first, row.kind, row.name) for row in profile.rows}
    assert {
        (0, "small", ""),
        (1, "interpreter", "it has not taken long enough to pay for a kernel"),
    } <= found
    assert profile.total >= 0.02 + sum(row.seconds for row in profile.rows)
    assert str(profile).endswith("total") and "other libraries" in str(profile)


def test_verify_names_the_line_of_a_wrong_op(monkeypatch, request):
    def wrong(typed, operands):
        if typed.op.name == "sin":
            typed = type(typed)(OPS["cos"], typed.inputs, typed.output)
        return Apply(typed, operands)

    monkeypatch.setattr(schedule, "Apply", wrong)
    monkeypatch.setattr(builder, "program_of", schedule.schedule)
    monkeypatch.setattr(stored_plans, "read", lambda key: None)
    monkeypatch.setattr(stored_plans, "write", lambda key, recipe: None)
    plans.forget()
    request.addfinalizer(plans.forget)
    with afjit.options(verify=True):
        x = afjit.array(np.arange(9.0)) * 2
        y, line = afjit.sin(x), here()
        z = (y + 1).sum(keepdims=True)
        with pytest.raises(AssertionError, match=rf"{__file__}:{line}: sin\(float64\)"):
            z.item()


def test_verify_allows_rounding_that_grows(rng):
    def work(xp, x):
        x[1:] = (xp.exp(x[1:] * 1e-9) - 1) * 1e9
        return x - x.mean()

    a = rng.random(5000)
    with afjit.options(verify=True):
        assert_matches(work(afjit, afjit.array(a)), work(np, a), ulps=1e10)


def test_debug_logs_each_launch(caplog):
    x = afjit.array(np.ones(10))
    with caplog.at_level(logging.DEBUG, "afjit"):
        afjit.eval(x + 1)
        with afjit.options(debug=True):
            afjit.eval(x + 1)
    (record,) = caplog.records
    assert "1 operations on 3 buffers" in record.getMessage()
