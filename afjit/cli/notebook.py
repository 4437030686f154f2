"""`%load_ext afjit`."""

import ast
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from afjit.cli import importing, timing
from afjit.cli.project import Project
from afjit.interop import foreign, rewriting
from afjit.interop.inference import Unit
from afjit.interop.ownership import MARK

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

Magic = Callable[..., object]
_TIMERS = [(kind, name) for kind in ("line", "cell") for name in ("time", "timeit")]


class _Extension(ast.NodeTransformer):
    def __init__(self, shell: "InteractiveShell") -> None:
        self.shell, self.project = shell, Project()
        #: A magic that times its code is running.
        self.is_timing = False
        self.uninstall = importing.install(self.project)[1]
        self.mark()
        # `%reset` removes the hooks from the notebook's own names.
        shell.events.register("pre_execute", self.mark)
        shell.ast_transformers.append(self)
        self.magics = shell.magics_manager.magics
        self.timers = {(kind, name): shell.find_magic(name, kind) for kind, name in _TIMERS}
        for (kind, name), original in self.timers.items():
            self.magics[kind][name] = self._timing(original)
        shell.register_magic_function(self.afjit_profile, "cell")

    def remove(self) -> None:
        self.uninstall()
        self.shell.events.unregister("pre_execute", self.mark)
        self.shell.ast_transformers.remove(self)
        for (kind, name), original in self.timers.items():
            self.magics[kind][name] = original
        del self.magics["cell"]["afjit_profile"]

    def mark(self) -> None:
        rewriting.mark(self.shell.user_ns)
        self.shell.user_ns_hidden.update(foreign.HOOKS)

    def visit_Module(self, tree: ast.Module) -> ast.Module:
        if self.is_timing:
            timing.finish_each_statement(tree)
        return rewriting.rewrite(tree, Unit.CELL)

    def _timing(self, original: Magic) -> Magic:
        def magic(*args: object, **kwargs: object) -> object:
            self.is_timing = True
            try:
                return original(*args, **kwargs)
            finally:
                self.is_timing = False

        vars(magic).update(getattr(original, "__dict__", {}))
        magic.__doc__ = original.__doc__
        return magic

    def afjit_profile(self, line: str, cell: str) -> object:
        """Run the cell, and show beside its source where the time went and what would help."""
        from afjit._profile.processes import Recording

        source = self.shell.transform_cell(cell)
        name = self.shell.compile.cache(source)
        tree = ast.parse(source, name)
        timing.finish_each_statement(tree)
        code = compile(self.shell.transform_ast(tree), name, "exec")
        recording = Recording(None)
        try:
            exec(code, self.shell.user_ns)
        finally:
            findings = recording.finish()
        return findings

    def imported_too_early(self) -> Iterator[str]:
        """The user's modules that already hold NumPy."""
        for name, module in list(sys.modules.items()):
            scope = vars(module) if type(module) is ModuleType else {}
            file = scope.get("__file__")
            if file and MARK not in scope and self.project.includes(file, name):
                if any([_twin(value, "numpy", "afjit") for value in scope.values()]):
                    yield name


def _twin(value: object, package: str, other: str) -> object:
    """What the `other` package has for a module or a function of `package`, or None."""
    name = (
        getattr(value, "__name__", None) if callable(value) or type(value) is ModuleType else None
    )
    home = name if type(value) is ModuleType else name and getattr(value, "__module__", None)
    if not isinstance(home, str) or home.partition(".")[0] != package:
        return None
    found: object = sys.modules[other]
    for part in [*home.split(".")[1:], *([] if type(value) is ModuleType else [name])]:
        found = getattr(found, str(part), None)
    return None if found is value else found


_loaded: dict[int, _Extension] = {}


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Treat the cells that follow as `afjit run` treats a script."""
    if id(shell) in _loaded:
        return
    extension = _loaded[id(shell)] = _Extension(shell)
    names = shell.user_ns
    names.update({name: _twin(item, "numpy", "afjit") or item for name, item in names.items()})
    early = sorted(extension.imported_too_early())
    if early:
        print(
            f"afjit: these modules were imported earlier, and stay on NumPy: {', '.join(early)}. "
            "Restart the kernel and load afjit first, or use importlib.reload.",
            file=sys.stderr,
        )


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    """Give the cells that follow NumPy again, and ndarrays in the variables that held arrays."""
    extension = _loaded.pop(id(shell), None)
    if extension is None:
        return
    extension.remove()
    for name, item in list(shell.user_ns.items()):
        if name != "afjit" and not name.startswith("__"):
            shell.user_ns[name] = _twin(item, "afjit", "numpy") or foreign.plain(item)
