"""A project with a package, scripts and tests, under `afjit run`."""

import pytest

KIND = "import numpy\ndef kind():\n    return type(numpy.ones(1)).__name__\n"
TESTS = """
import numpy as np, pytest
from model import kind

@pytest.fixture
def grid():
    return np.eye(3)

def test_afjit_is_used(made_in_conftest):
    assert kind() == type(np.ones(1)).__name__ == made_in_conftest == "Array"

def test_numpys_testing(grid):
    np.testing.assert_almost_equal(np.eye(3), grid)
    assert np.ones(3) / 3 == pytest.approx(np.full(3, 1 / 3))

def test_a_patch(monkeypatch):
    monkeypatch.setattr("numpy.random.rand", lambda: 0.5)
    assert np.random.rand() == 0.5

def test_a_message():
    x, i = np.arange(3), np.array(1)
    assert np.sum(x[i:], axis=0) + len(x) == 7
"""
CONFTEST = """
import numpy, pytest

@pytest.fixture
def made_in_conftest():
    return type(numpy.ones(1)).__name__
"""


@pytest.fixture
def project(folder):
    return folder.write(
        {
            "src/model/__init__.py": "from model.core import kind",
            "src/model/core.py": KIND,
            "site-packages/library/__init__.py": KIND,
            "site-packages/library/part.py": KIND,
            "scripts/sweep.py": "import library.part, model\n"
            "print(model.kind(), library.kind(), library.part.kind())",
            "tests/conftest.py": CONFTEST,
            "tests/test_model.py": TESTS,
        }
    )


def test_all_that_is_not_installed_is_fused_and_fuse_adds_to_it(project):
    def kinds(*options):
        return project.afjit("run", *options, "scripts/sweep.py").stdout.split()

    assert kinds() == ["Array", "ndarray", "ndarray"]
    assert kinds("--fuse", "library") == ["Array"] * 3
    assert kinds("--fuse", "library.part") == ["Array", "ndarray", "Array"]
    assert project.python("scripts/sweep.py").stdout.split() == ["ndarray"] * 3


def test_what_an_installer_has_put_in_another_folder_is_installed(project):
    project.write({"src/model-1.0.dist-info/RECORD": "model/core.py,,\n"})
    assert project.afjit("run", "scripts/sweep.py").stdout.split() == ["ndarray"] * 3


def test_a_module_that_is_loaded_from_its_path_is_fused(project):
    script = """
    from importlib.util import module_from_spec, spec_from_file_location
    spec = spec_from_file_location("plugin", "src/model/core.py")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    print(module.kind())
    """
    assert project.write({"load.py": script}).afjit("run", "load.py").stdout == "Array\n"


def test_cached_code_follows_an_edit_and_survives_damage(project):
    def first_word():
        return project.afjit("run", "scripts/sweep.py").stdout.split()[0]

    assert first_word() == "Array"
    (cached,) = project.path.glob("src/model/__pycache__/core*afjit*")
    written = cached.stat().st_mtime_ns
    assert first_word() == "Array" and cached.stat().st_mtime_ns == written
    cached.write_bytes(cached.read_bytes().replace(b"__name__", b"__nome__"))
    assert first_word() == "Array"
    project.write({"src/model/core.py": KIND.replace("__name__", "__module__")})
    assert first_word() == "afjit"


@pytest.mark.parametrize(
    ("name", "reason"),
    [("libary", "Did you mean library?"), ("numpy", "built on it"), ("json", "part of Python")],
)
def test_a_package_that_cannot_be_fused_is_an_error(project, name, reason):
    done = project.afjit("run", "--fuse", name, "scripts/sweep.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"cannot fuse {name}" in done.stderr and reason in done.stderr


def test_pytest_runs_the_tests_on_afjit_and_keeps_its_messages(project):
    def failures(done):
        lines = done.stdout.splitlines()
        return [line for line in lines if line.startswith("FAILED")], lines

    command = ["-m", "pytest", "-q", "--disable-plugin-autoload"]
    # Each leaves its bytecode behind for the next.
    runs = project.python(*command), project.afjit("run", *command), project.python(*command)
    assert [len(failures(done)[0]) for done in runs] == [2, 1, 2], runs[1].stdout
    explained = [line for line in failures(runs[1])[1] if line.startswith("E ")]
    assert "assert (np.int64(3) + 3) == 7" in explained[0]
    assert "(array([1, 2]), axis=0)" in explained[1] and "afjit_" not in runs[1].stdout


def test_the_workers_of_pytest_use_afjit_too(project):
    options = ["--disable-plugin-autoload", "-p", "xdist.plugin", "-n", "1", "-k", "not message"]
    done = project.afjit("run", "-m", "pytest", "--import-mode=importlib", *options)
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout


def test_fast_math_and_fusing_reach_workers(project):
    script = """
    import joblib, multiprocessing
    from model.work import work
    if __name__ == "__main__":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(work(), pool.apply(work), *joblib.Parallel(2)([joblib.delayed(work)()]))
    """
    work = """
    from afjit.base.settings import settings
    from model import kind
    def work():
        return f"{kind()}-{settings.fast_math}"
    """
    project.write({"script.py": script, "src/model/work.py": work})
    done = project.afjit("run", "--fast-math", "script.py")
    assert done.stdout.split() == ["Array-True"] * 3, done.stderr
    assert "Only --profile counts the workers" in done.stderr
