import json
import os
import re
import subprocess
import sys

import pytest

import afjit


def command(*arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "afjit", *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_the_demo_runs_one_checked_kernel_and_the_cache_then_holds_it(tmp_path):
    done = command("demo", "--source", AFJIT_CACHE_DIR=str(tmp_path), AFJIT_COMPILE="auto")
    assert done.returncode == 0 and done.stdout.count("the same bits") == 2
    screen = done.stdout.partition("kernel launch")[0].splitlines()
    assert screen[0].startswith("Device: ") and len(screen) < 20 and max(map(len, screen)) <= 100
    assert "asin" in done.stdout.partition("kernel launch")[2]
    assert "matches NumPy's, in 1 kernel launch" in done.stdout and "speed-up" in done.stdout
    assert ": 0 kernels" not in command("cache", AFJIT_CACHE_DIR=str(tmp_path)).stdout
    assert "0 kernels" in command("cache", "clear", AFJIT_CACHE_DIR=str(tmp_path)).stdout


def test_info_lists_devices_and_settings():
    output = command("info", AFJIT_HOST_BELOW="77").stdout
    assert "cpu" in output and "AFJIT_HOST_BELOW  77" in output and "In use: " in output


def test_a_missing_device_is_an_error_that_names_it():
    done = command("info", AFJIT_DEVICE="abacus")
    assert done.returncode == 1 and "abacus" in done.stderr and "Traceback" not in done.stderr


def test_bad_settings_are_errors_that_name_them():
    assert "AFJIT_HOST_BELOW='many'" in command("info", AFJIT_HOST_BELOW="many").stderr
    with pytest.raises(ValueError, match="backend='cuda'"), afjit.options(backend="cuda"):
        pass
    with pytest.raises(TypeError, match="'speed' is not an afjit setting"), afjit.options(speed=1):
        pass


def test_run_redirects_the_scripts_own_imports_only(tmp_path):
    (tmp_path / "beside.py").write_text("from numpy import zeros\nfrom numpy.linalg import norm\n")
    (tmp_path / "script.py").write_text(
        "import sys, numpy as np, numpy.fft, beside, scipy.linalg._basic as library\n"
        "x = beside.zeros(10**5) + np.arange(10**5)\n"
        "print(np.__name__, library.np.__name__, type(x).__name__, x.max(), sys.argv[1:])\n"
        "sys.exit(3)\n"
    )
    trace = tmp_path / "trace.json"
    done = command("run", "--profile", "--trace", trace, tmp_path / "script.py", "--flag", "a")
    assert (done.returncode, done.stdout) == (3, "afjit numpy Array 99999.0 ['--flag', 'a']\n")
    assert re.search(r"[1-9] kernel launch", done.stderr) and "% fused" in done.stderr
    assert "script.py:3" in done.stderr and json.loads(trace.read_text())["traceEvents"]
    assert "no such file" in command("run", tmp_path / "absent.py").stderr
