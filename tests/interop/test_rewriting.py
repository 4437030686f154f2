"""Scalar Python gets no hook, and whatever may reach a library gets one."""

import ast
import re
from textwrap import dedent
from types import SimpleNamespace

import pytest

from afjit.interop.inference import Unit
from afjit.interop.rewriting import rewrite


def hooks(source, unit=Unit.SCRIPT):
    text = ast.unparse(rewrite(ast.parse(dedent(source)), unit))
    return [name for name in re.findall(r"__afjit_(\w+?)__", text) if name != "begin"]


@pytest.mark.parametrize(
    "source",
    [
        """
        import math
        def height(x, scale=2):
            return math.sqrt(x) * scale
        def main(n):
            table, seen, total = [0.0] * n, {}, 0
            for i in range(1, n):
                table[i] = table[i - 1] + height(i)
                seen[i % 7] = seen.get(i % 7, 0) + 1
                total += max(table[i], 1)
            return total
        main(10)
        """,
        """
        import numpy as np
        def step(u, v):
            for i, row in enumerate(v):
                u[i, 1:-1] += np.sin(row[:-2]) * u[i - 1, 2:]
        print(step)
        """,
        """
        class Body:
            def move(self, dt):
                self.x = self.x + dt
                self.bounce(dt)
            def bounce(self, dt):
                return not dt
        """,
        "def f(x: table[key], y: make(x)) -> table[key]: z: table[key]",
    ],
    ids=["scalars", "arrays", "methods", "annotations"],
)
def test_what_cannot_reach_a_library_has_no_hook(source):
    assert hooks(source) == []


@pytest.mark.parametrize(
    "change",
    [
        "i = t",
        "i += t",
        "i, _ = t",
        "for i in t: pass",
        "for _, i in enumerate(t): pass",
        "with t as i: pass",
        "[(i := x) for x in t]",
        "import i",
        "i = [0]",
        "i = max(t)",
        "i = 1 if t else t",
        "def g():\n        nonlocal i\n        i = t",
        "match t:\n        case [i]: pass",
    ],
)
def test_a_key_that_may_be_an_array_has_one(change):
    source = "def f(t):\n    i = 0\n    {}\n    t[i]"
    assert "items" not in hooks(source.format("i = i + 1"))
    assert "items" in hooks(source.format(change))


PRIVATE = "def f(t, i):\n    return t[i]\nfor _ in 'ab': f(table, 1)\n"


@pytest.mark.parametrize(
    "more", ["keep(f)", "f(table, i=x)", "f(*x)", "globals()", "from a import *", "f = g"]
)
def test_a_function_that_others_can_call_keeps_its_hooks(more):
    assert hooks(PRIVATE) == []
    assert "items" in hooks(PRIVATE + more)
    assert hooks(PRIVATE, Unit.MODULE) == ["returned", "items"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(x, len): len(x)",
        "import math\ndef f(x, math): math.sin(x)",
        "@jit\ndef g(x): pass\ndef f(x): g(x)",
        "def f(x): max(x, key=g)",
        "def f(x): [].sort(key=g)",
        "def f(x): map(g, x)",
        "import numpy as np\ndef f(x): np.ma.masked_invalid(x)",
        "class A:\n    def g(self): self.g = h\n    def f(self, x): self.g(x)",
        "g = []\ndef h():\n    global g\n    g = library\ndef f(x): g.append(x)",
        "def f(x):\n    [g for g in range(3)]\n    g.append(x)",
    ],
)
def test_a_call_that_may_be_a_librarys_has_one(source):
    assert hooks(source) == ["callee"]


def test_others_may_rebind_the_globals_of_a_module_or_a_cell():
    source = "cache = {}\ndef g(x): pass\ndef f(x):\n    cache[x]\n    g(x)"
    assert [hooks(source, unit) for unit in Unit] == [[], ["items"], ["items", "callee"]]


def test_a_variable_that_is_bound_once_is_hooked_once():
    source = """
    def f(owner, a, i):
        "Text."
        b, c = owner.b, owner.c
        while i:
            a[i], b[i] = b[i], a[i]
            c = c[i]
            i = c[i]
    keep(f)
    """
    tree, seen = rewrite(ast.parse(dedent(source)), Unit.SCRIPT), []
    scope = {"__afjit_items__": lambda x: seen.append(x) or x, "keep": None}
    exec(compile(tree, "script", "exec"), scope | {"__afjit_callee__": lambda _: seen.append})
    a, b, c = [0, 1], [2, 3], [0, [0, 0]]
    function = seen.pop()
    function(SimpleNamespace(b=b, c=c), a, 1)
    assert (a, b, function.__doc__) == ([0, 3], [2, 1], "Text.") and seen == [a, b, c, c[1]]


def test_a_result_is_adopted_before_it_is_handed_to_the_caller():
    assert hooks("import library\ndef f(x): return x.read()") == ["returned", "adopted"]


def test_a_module_keeps_its_docstring_and_its_future_imports():
    tree = rewrite(ast.parse("'Text.'\nfrom __future__ import annotations\nx = 1"), Unit.MODULE)
    scope = {"__afjit_begin__": lambda: scope.update(begun="x" not in scope)}
    exec(compile(tree, "module", "exec"), scope)
    assert (scope["__doc__"], scope["begun"], scope["x"]) == ("Text.", True, 1)
