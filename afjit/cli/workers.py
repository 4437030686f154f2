"""Starting the user's worker processes as `afjit run` started their parent."""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module

from afjit.cli import importing, program as programs
from afjit.cli.program import Program
from afjit.interop.after_import import after_import

#: Each has a `get_preparation_data`, whose result is pickled for `prepare` in the new process.
_SPAWNERS = ("multiprocessing.spawn", "loky.backend.spawn", "joblib.externals.loky.backend.spawn")
#: The variable that tells `pytest_worker` what is fused, and where its profile goes.
FOR_PYTEST = "_AFJIT_PYTEST_WORKER"
#: It is not empty once a worker has been started.
started: set[bool] = set()
_prepared: list[Program] = []


class _Preparation(dict[str, object]):
    """What a new worker is sent first. Unpickling it prepares the worker."""

    arguments: tuple[str, Program, str | None]

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return _start, (*self.arguments, dict(self))


def reach(program: Program, profiles: str | None) -> None:
    """Workers are to run `program` too, and to leave their profiles in that folder, if any."""
    os.register_at_fork(after_in_parent=partial(started.add, True))
    for spawner in _SPAWNERS:
        after_import(spawner, partial(_adapt, spawner, program, profiles))
    after_import("xdist.workermanage", partial(_reach_pytests, program, profiles))


def _reach_pytests(program: Program, profiles: str | None) -> None:
    """The workers of `pytest -n` are new interpreters, which load the plugins that this names."""
    started.add(True)
    plugins = [*filter(None, [os.environ.get("PYTEST_PLUGINS")]), "afjit.cli.pytest_worker"]
    os.environ["PYTEST_PLUGINS"] = ",".join(plugins)
    os.environ[FOR_PYTEST] = repr((program.project.fused, profiles))


def _adapt(spawner: str, program: Program, profiles: str | None) -> None:
    theirs = vars(sys.modules[spawner])
    original = theirs["get_preparation_data"]

    def get_preparation_data(*args: object, **kwargs: object) -> _Preparation:
        started.add(True)
        data = _Preparation(original(*args, **kwargs))
        # A fork server asks by this name, and would import the main module with plain NumPy.
        if args == ("ignore",):
            data.pop("init_main_from_path", None)
        data.arguments = spawner, program, profiles
        return data

    theirs["get_preparation_data"] = get_preparation_data


def _start(
    spawner: str, program: Program, profiles: str | None, data: dict[str, object]
) -> dict[str, object]:
    name, path = data.pop("init_main_from_name", ""), data.pop("init_main_from_path", "")
    import_module(spawner).prepare(data)
    join(program, profiles)
    # As in Python, the `__main__` of a package runs once only.
    if path or (name and not str(name).endswith("__main__")):
        exec(*programs.load(program, "__mp_main__"))
    return {}


def prepare(program: Program, profiles: str | None) -> importing.Redirection:
    """Make this process, and those that it starts, give afjit to the program's modules."""
    _prepared.append(program)
    reach(program, profiles)
    return importing.install(program.project)[0]


def join(program: Program, profiles: str | None) -> None:
    """As `prepare`, in a worker."""
    # A worker may be started by one means and then load the plugin for pytest.
    if not _prepared:
        prepare(program, profiles)
        if profiles is not None:
            import_module("afjit._profile.processes").Recording(profiles)
