"""The parts of the dpex backend that need neither numba-dpex nor a device."""

import ast
import ctypes
import platform
import shutil
import struct
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from hand_made import INDEX, add_constant, apply, elementwise, run_python, user_program
from op_cases import loops

from afjit.backends import open_backend
from afjit.backends.dpex import spirv
from afjit.backends.dpex.library import instantiate
from afjit.backends.dpex.linking import load_together
from afjit.backends.dpex.operations import expression
from afjit.backends.dpex.printer import print_kernel, render
from afjit.backends.dpex.stack import RELEASES
from afjit.backends.dpex.templates import TEMPLATES
from afjit.ir.backend import DeviceError
from afjit.ir.dtypes import FLOAT16, FLOAT32, FLOAT64
from afjit.ir.ops import OPS
from afjit.ir.program import Exchange, Let, Loop, Program


@pytest.mark.parametrize("name", OPS)
def test_every_op_prints_as_python_or_is_known_not_to(name):
    assert name in TEMPLATES or OPS[name].converts
    for typed in loops(name):
        dtypes = {*typed.inputs, typed.output}
        if FLOAT16 in dtypes or (name == "sign" and typed.output.kind == "c"):
            with pytest.raises(NotImplementedError):
                expression(typed)
            continue
        text, needs = expression(typed)
        source = "\n".join([*needs, text.format("x", "y", "z")])
        ast.parse(source)
        if not {"float64", "complex128"} & set(map(str, dtypes)):
            assert "float64" not in source, typed


def test_an_instance_keeps_its_type_and_does_not_branch():
    text, _ = instantiate("a * 0.1 if a > -1.0 and isnan(b) else b", FLOAT32)
    assert text == "select(({0} > float32(-1.0)) & ({1} != {1}), {0} * float32(0.1), {1})"


def test_source_holds_what_the_kernel_calls_callees_first():
    dtype = np.dtype("int8")
    source = render(elementwise(dtype, Let("y", dtype, apply("remainder", dtype, "x", "x"))))
    *library, kernel = (function.name for function in ast.parse(source).body)
    assert library == ["signed_divisor_int8", "signed_fmod_int8", "signed_remainder_int8"]
    assert kernel.startswith("afjit_")


def test_the_name_follows_from_the_program():
    first, again, other = (print_kernel(add_constant(n))[0] for n in (1, 1, 2))
    assert first == again != other


def test_lanes_shuffle():
    program = elementwise(FLOAT64, Let("y", FLOAT64, Exchange("x", 4)))._replace(sub_group=16)
    assert "y = shuffle(x, 4)" in render(program)


def nested(depth):
    body = (Let("x", INDEX, "0"),)
    for level in range(depth):
        body = (Loop(f"i{level}", "0", "p0", "1", body),)
    return Program(0, 1, (), 0, body)


def test_the_deepest_nest_that_is_printed_is_valid_python():
    compile(render(nested(20)), "kernel", "exec")


@pytest.mark.parametrize(
    "program", [add_constant(1, np.float16), user_program("return v;"), nested(21)]
)
def test_what_numba_cannot_compile_is_refused(program):
    with pytest.raises(NotImplementedError):
        render(program)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


HEADER = words(0x07230203, 0x10300, 0, 10, 0)
CONTRACTION_OFF = words(3 << 16 | 16, 7, 31)
MODULE = HEADER + words(6 << 16 | 15, 6, 7) + b"mangled\0" + words(9) + CONTRACTION_OFF


def test_a_module_gets_its_name_and_modes():
    entry_point = words(5 << 16 | 15, 6, 7) + b"new\0" + words(9)
    assert spirv.finish(MODULE, "new", True, 0) == HEADER + entry_point
    assert spirv.finish(MODULE, "new", False, 16) == b"".join(
        [HEADER, words(2 << 16 | 17, 58), entry_point, CONTRACTION_OFF]
    ) + words(4 << 16 | 16, 7, 35, 16)


def test_a_module_is_found_among_others_by_its_kernel():
    modules = {name: spirv.finish(MODULE, name, False, 0) for name in ("one", "four", "three")}
    binary = b"".join(modules.values())
    assert {name: spirv.find(binary, name) for name in modules} == modules
    assert spirv.find(binary, "two") is None
    assert spirv.find(b"no binary" * 100, "one") is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="numba-dpex runs on x86-64 alone")
def test_libraries_are_loaded_and_stay_out_of_the_global_scope(tmp_path):
    library = Path(shutil.copy(np.random._mt19937.__file__, tmp_path / "copy.so"))
    load_together([library])
    assert str(library) in Path("/proc/self/maps").read_text()
    assert not hasattr(ctypes.CDLL(None), "PyInit__mt19937")
    with pytest.raises(OSError, match="missing.so"):
        load_together([tmp_path / "missing.so"])


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"numba-dpex": None}, "numba-dpex, which is not installed"),
        ({"dpctl": "0.22.1"}, "dpctl 0.17, and 0.22.1 is installed"),
    ],
)
def test_the_wrong_environment_is_told_what_to_install(monkeypatch, changed, reason):
    def version(package):
        if found := (RELEASES | changed)[package]:
            return found
        raise metadata.PackageNotFoundError(package)

    monkeypatch.setattr(metadata, "version", version)
    with pytest.raises(DeviceError, match=rf"(?s){reason}.*pip install 'afjit\[dpex\]'"):
        open_backend("dpex", None)


def test_the_extra_pins_the_releases_that_are_checked():
    project = Path(__file__).parents[2].joinpath("pyproject.toml").read_text()
    assert all(f'"{package}=={release}.' in project for package, release in RELEASES.items())


def test_printing_imports_no_compiler_and_no_driver():
    script = """
        import sys, afjit.backends.dpex.printer
        print({"numba", "dpctl"} & sys.modules.keys())
    """
    assert run_python(script) == "set()"
