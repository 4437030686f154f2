"""`%load_ext afjit`."""

import builtins
import os
from types import SimpleNamespace
from typing import Any

import numpy

import afjit
from afjit.cli import importing
from afjit.interop import rewriting
from afjit.interop.foreign import HOOKS, MARK


def load_ipython_extension(shell: Any) -> None:
    """Treat the cells that follow as `afjit run` treats a script."""
    if MARK in vars(builtins):
        return
    importing.install(os.getcwd(), [])
    # `%reset` would remove them from the notebook's own names.
    vars(builtins).update(HOOKS)
    shell.events.register("pre_execute", lambda: shell.user_ns.update(HOOKS))
    shell.user_ns.update({name: afjit for name, value in shell.user_ns.items() if value is numpy})
    shell.ast_transformers.append(SimpleNamespace(visit=rewriting.rewrite))
