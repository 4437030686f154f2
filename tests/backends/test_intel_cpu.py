import pytest
from hand_made import run_python

from afjit.backends import intel_cpu

VARIABLE = "CL_CONFIG_CPU_TARGET_ARCH"


@pytest.mark.parametrize(
    ("family", "driver", "target"),
    [
        (25, "2024.18.7.0.11_160000", None),
        (26, "2024.18.7.0.11_160000", "core-avx2"),
        (26, "2026.22.9.0.12", None),
        (27, "2026.22.9.0.12", "core-avx2"),
        (27, "3.1+debian", None),
    ],
)
def test_a_driver_is_told_of_a_processor_that_came_after_it(monkeypatch, family, driver, target):
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.setattr(intel_cpu, "_family", lambda: family)
    monkeypatch.setattr(intel_cpu, "__cpu_features__", {"AVX": True, "AVX2": True})
    assert intel_cpu.target_variables(driver).get(VARIABLE) == target


def test_the_users_own_target_comes_first(monkeypatch):
    monkeypatch.setenv(VARIABLE, "corei7")
    monkeypatch.setattr(intel_cpu, "_family", lambda: 99)
    assert intel_cpu.target_variables("2026.22") == {}


def test_kernels_run_with_a_named_target_and_children_do_not_inherit_it(tmp_path):
    script = f"""
        import os, afjit, numpy
        from afjit.backends import intel_cpu
        intel_cpu._family = lambda: 99
        x = numpy.linspace(0, 9, 100_000)
        assert numpy.allclose(afjit.sin(afjit.array(x)), numpy.sin(x))
        print(afjit.stats().launches > 0, os.popen("printenv {VARIABLE}").read())
    """
    assert run_python(script, AFJIT_CACHE_DIR=tmp_path, **{VARIABLE: None}) == "True"
