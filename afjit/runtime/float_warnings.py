"""NumPy's warnings for lazy work: late, but as the operation's own line would have given them."""

import sys
import warnings
from contextlib import ExitStack
from operator import itemgetter

from afjit.ir.graph import REDUCE, SCAN, Call, Reduction
from afjit.ir.ops import Signature
from afjit.ir.sites import Handling, Site

#: A node's serial number, site, kind and data, and NumPy's bits for the errors in it.
Found = tuple[int, Site, str, Signature | Reduction | Call, int]
_WORDS = ("divide by zero", "overflow", "underflow", "invalid value")
#: For code that is in no module, by its file's name: which warnings it has given.
_registries: dict[str, dict[str | tuple[str, type[Warning], int], int]] = {}


def give(errors: list[Found]) -> None:
    for _, site, kind, data, bits in sorted(errors, key=itemgetter(0)):
        for bit, words in enumerate(_WORDS):
            if bits & site.handling.watched & 1 << bit:
                _warn(f"{words} encountered in {_name(kind, data)}", site)


def _name(kind: str, data: Signature | Reduction | Call) -> str:
    if isinstance(data, Reduction):
        return {REDUCE: "reduce", SCAN: "accumulate"}[kind]
    return (
        data.name
        if isinstance(data, Call)
        else getattr(data.op.host, "__name__", "").replace("<lambda>", "cast")
    )


def _warn(message: str, site: Site) -> None:
    file, module = site.code.co_filename, sys.modules.get(site.module)
    if getattr(module, "__file__", None) == file:
        registry = vars(module).setdefault("__warningregistry__", {})
    else:
        registry = _registries.setdefault(file, {})
    with ExitStack() as stack:
        if not _is_in_force(site.handling):
            stack.enter_context(warnings.catch_warnings())
            vars(warnings).update(
                filters=list(site.handling.filters),
                showwarning=site.handling.show,
                _showwarnmsg_impl=site.handling.show_message,
            )
        warnings.warn_explicit(message, RuntimeWarning, file, site.line, site.module, registry)


def _is_in_force(handling: Handling) -> bool:
    shown = vars(warnings)["_showwarnmsg_impl"] is handling.show_message
    return shown and list(warnings.filters) == handling.filters
