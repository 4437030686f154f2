"""Completing afjit's modules with the names that NumPy's have."""

import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from inspect import isroutine
from types import ModuleType
from typing import Any

import numpy as np

from afjit.arrays import apply, table

#: Functions that make no array of ours and read no array's elements, so they are NumPy's own.
AS_THEY_ARE = frozenset(
    """base_repr binary_repr broadcast_shapes datetime_data format_float_positional
    format_float_scientific frompyfunc get_include get_printoptions getbufsize geterr geterrcall
    info isdtype isfortran issubdtype iterable mintypecode printoptions promote_types
    set_printoptions setbufsize seterr seterrcall show_config show_runtime typename""".split()
)

#: NumPy's modules that afjit offers as they are.
NUMPY_MODULES = frozenset(
    "char core dtypes exceptions f2py ma polynomial rec strings typing".split()
)


def counterpart(original: Any, name: str, module: str) -> Any:
    """What afjit offers as `module.name` in the place of `original`, which is NumPy's."""
    if isinstance(original, np.ufunc):
        return apply.ufunc(original)
    if name in AS_THEY_ARE or not isroutine(original):
        return original
    return table.routine(original, f"{module}.{name}".removeprefix("afjit.")).public


def complete(namespace: dict[str, Any], model: ModuleType, names: Iterable[str]) -> None:
    """Give a module's `namespace` each of these names of NumPy's `model` that it lacks."""
    module = namespace["__name__"]
    for name in names:
        # NumPy loads some modules on first use, and those are not in its `vars` yet.
        if name in namespace or name not in vars(model):
            continue
        original = vars(model)[name]
        if isinstance(original, ModuleType):
            continue
        item = namespace[name] = counterpart(original, name, module)
        # Pickle finds a function by its module and name.
        top = vars(sys.modules["afjit"])
        if isinstance(item, table.Routine) and top.get(item.__name__) is not item:
            item.__module__, item.__name__ = module, name


class NumpyModules:
    """An importer under which `import afjit.ma.extras` gives `numpy.ma.extras` itself."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "afjit":
            return None
        first, _, inner = rest.partition(".")
        inside_ours = first in ("lib", "testing") and inner not in ("", "stride_tricks")
        theirs = first in NUMPY_MODULES or inside_ours
        if not theirs or find_spec(f"numpy.{rest}") is None:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(module.__name__.replace("afjit", "numpy", 1))
