import ast
from pathlib import Path

import pytest

import afjit

PACKAGE = Path(afjit.__file__).parent
BACKENDS = Path(__import__("afjit.backends").backends.__file__).parent
#: What each stage may import of afjit. The runtime reaches a backend only when it first needs one.
ALLOWED = {
    "ir": ["afjit.ir"],
    "planner": ["afjit.ir", "afjit.planner"],
    "runtime": ["afjit.ir", "afjit.planner", "afjit.runtime"],
    "array": ["afjit.ir", "afjit.planner", "afjit.runtime", "afjit.array"],
    "backends": ["afjit.ir", "afjit.runtime.backend", "afjit.backends"],
}


def imports(path, top_level_only=False):
    tree = ast.parse(path.read_text())
    for statement in tree.body if top_level_only else ast.walk(tree):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield statement.module


@pytest.mark.parametrize("stage", ALLOWED)
def test_imports_run_one_way(stage):
    files = list((BACKENDS if stage == "backends" else PACKAGE / stage).rglob("*.py"))
    assert files
    for path in files:
        for module in imports(path, top_level_only=stage in ("runtime", "array")):
            if module.startswith("afjit"):
                assert module.startswith(tuple(ALLOWED[stage])), f"{path} imports {module}"


def test_only_the_sycl_backend_imports_dpctl():
    for path in {*PACKAGE.rglob("*.py"), *BACKENDS.rglob("*.py")}:
        if path.parent.name != "sycl":
            assert not any(module.startswith("dpctl") for module in imports(path)), path
