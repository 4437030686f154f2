"""The text that the OpenCL C printer gives. These tests need no device."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hand_made import INDEX, add_constant, apply, elementwise, user_program
from op_cases import loops

from afjit.backends.opencl_c import Dialect, kernel_name, render
from afjit.backends.opencl_c.conversions import CONVERSIONS
from afjit.backends.opencl_c.templates import TEMPLATES
from afjit.ir.dtypes import FLOAT32, FLOAT64, component
from afjit.ir.ops import OPS, signature
from afjit.ir.program import Apply, Exchange, Let, Load, Program

PLAIN = Dialect(by_address=False, float64=False, float16=False, sub_group=0, cpu=False)
INTEL = Dialect(by_address=True, float64=True, float16=True, sub_group=16, cpu=True)


def program_of(typed):
    names = tuple(f"v{i}" for i in range(len(typed.inputs)))
    loads = [Let(name, t, Load(0, t, "0")) for name, t in zip(names, typed.inputs)]
    return Program(1, 1, (), 0, (*loads, Let("y", typed.output, Apply(typed, names))))


def unary(op, dtype):
    return elementwise(dtype, Let("y", dtype, apply(op, dtype, "x")))


def test_the_templates_and_the_op_table_name_the_same_ops():
    # An older NumPy lacks bitwise_count.
    assert {*TEMPLATES, *CONVERSIONS} - {"bitwise_count"} == set(OPS) - {"bitwise_count"}


@pytest.mark.parametrize("name", OPS)
def test_narrow_types_need_no_extension(name):
    for typed in loops(name):
        source = render([program_of(typed)], PLAIN)
        assert "EXTENSION" not in source and "as_half" not in source
        if FLOAT64 not in map(component, (*typed.inputs, typed.output)):
            assert "double" not in source, typed
            assert not re.search(r"\d\.\d+(e[-+]?\d+)?(?![\def])", source), typed


def test_a_type_with_no_template_is_refused():
    with pytest.raises(NotImplementedError, match=r"sin\(int64\)"):
        render([program_of(signature(OPS["sin"], (INDEX,), INDEX))], PLAIN)


def test_the_source_is_the_same_in_another_process():
    script = (
        "from hand_made import add_constant, user_program\n"
        "from afjit.backends.opencl_c import Dialect, render\n"
        f"print(render([add_constant(0.1), user_program('return v;')], {INTEL}), end='')"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], text=True
    )
    with np.printoptions(legacy="1.13", precision=1):
        assert render([add_constant(0.1), user_program("return v;")], INTEL) == printed


def test_programs_that_differ_have_different_names():
    base = add_constant(0.0)
    programs = [
        base,
        add_constant(-0.0),
        add_constant(0.0, np.float64),
        base._replace(sub_group=16),
        base._replace(integers=2),
        base._replace(itemsizes=(1, 1)),
        base._replace(scalars=(FLOAT32,)),
        user_program("return v;"),
        user_program("return -v;"),
    ]
    assert len({kernel_name(program, INTEL) for program in programs}) == len(programs)


def test_a_unit_holds_each_kernel_and_each_function_once():
    complex64 = np.dtype("complex64")
    programs = [unary("exp", complex64), unary("expm1", complex64), unary("exp", complex64)]
    source = render(programs, INTEL)
    assert source.count("kernel void") == 2
    assert source.count("float2 complex_exp_float(") == 1
    assert "complex_log" not in source
    assert "inline" not in render([add_constant(1)], INTEL)


def test_only_fast_math_contracts():
    assert "FP_CONTRACT OFF" in render([add_constant(1)], INTEL)
    assert "FP_CONTRACT ON" in render([add_constant(1)], INTEL, fast_math=True)


def test_the_bounds_test_has_the_form_that_costs_nothing():
    source = render([add_constant(1)], INTEL)
    assert "long i = get_global_id(0);\n    if (i >= p0) return;" in source


def test_a_kernel_that_shuffles_demands_its_sub_group():
    program = elementwise(FLOAT64, Let("y", FLOAT64, Exchange("x", 1)))._replace(sub_group=16)
    source = render([program], INTEL._replace(cpu=False))
    assert "sub_group_size(16)" in source and "barrier" not in source


def test_narrow_kernels_ask_for_wide_vectors_on_the_cpu_alone():
    program = add_constant(1, np.uint8)
    assert "sub_group_size(16)" in render([program], INTEL)
    assert "sub_group" not in render([program], INTEL._replace(cpu=False))
    assert "sub_group" not in render([add_constant(1, np.uint64)], INTEL)
    assert "sub_group_size(16)" in render([add_constant(1, np.float32)], INTEL)


def test_a_users_lines_are_numbered_from_one_and_the_rest_truly():
    lines = render([user_program("float w = v;\nreturn w;")], INTEL).split("\n")
    start = lines.index('#line 1 "mine"')
    assert lines[start + 1 : start + 5] == [
        "float w = v;",
        "return w;",
        "}",
        f'#line {start + 6} "afjit"',
    ]
