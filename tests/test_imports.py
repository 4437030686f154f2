import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import afjit

PACKAGE = Path(afjit.__file__).parent
BACKENDS = Path(__import__("afjit.backends").backends.__file__).parent
#: Each floor may import itself and those before it. Backends are loaded by the runtime.
FLOORS = "base ir host plan interpreter kernels runtime arrays routines interop".split()


def modules():
    found = {}
    for root, prefix in ((PACKAGE, ["afjit"]), (BACKENDS, ["afjit", "backends"])):
        for path in sorted(root.rglob("*.py")) + sorted(root.rglob("*.pyx")):
            parts = [*prefix, *path.relative_to(root).with_suffix("").parts]
            found[".".join(parts).removesuffix(".__init__")] = path
    return found


MODULES = modules()


def imports(name):
    """Every module that one imports, inside functions too."""
    text = MODULES[name].read_text()
    if MODULES[name].suffix == ".pyx":
        found = re.findall(r"^ *(from \S+ c?import [\w, ]+)$", text, re.MULTILINE)
        text = "\n".join(found).replace(" cimport ", " import ")
    for statement in ast.walk(ast.parse(text)):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                member = f"{statement.module}.{alias.name}"
                yield member if member in MODULES else statement.module


@pytest.mark.parametrize("floor", [*FLOORS, "backends"])
def test_imports_run_one_way_between_floors(floor):
    below = ["base", "ir"] if floor == "backends" else FLOORS[: FLOORS.index(floor) + 1]
    allowed = tuple(f"afjit.{name}" for name in [*below, "backends"])
    members = [name for name in MODULES if name.startswith(f"afjit.{floor}.")]
    assert any((BACKENDS if floor == "backends" else PACKAGE / floor).glob("*.py"))
    for name in members:
        for module in imports(name):
            assert module.startswith(allowed) or not module.startswith("afjit."), (name, module)


def test_routines_do_not_reach_into_the_runtime():
    for name in MODULES:
        if name.startswith("afjit.routines."):
            assert not [module for module in imports(name) if "afjit.runtime" in module], name


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imports(name)) & set(MODULES) for name in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_only_the_sycl_backend_imports_dpctl():
    for name in MODULES:
        if not name.startswith("afjit.backends.sycl"):
            assert not any(module.startswith("dpctl") for module in imports(name)), name
