"""NumPy's warnings for lazy work: late, but as the operation's own line would have given them."""

import sys
import warnings
from contextlib import ExitStack
from operator import itemgetter

from afjit.ir.graph import REDUCE, SCAN, Call, Reduction
from afjit.ir.ops import Signature
from afjit.ir.sites import Site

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
    handling, is_same_block = site.handling, site.handling.is_of_this_block()
    with ExitStack() as stack:
        if not is_same_block or list(warnings.filters) != handling.filters:
            stack.enter_context(warnings.catch_warnings())
            vars(warnings).update(filters=list(handling.filters))
        if not is_same_block:
            vars(warnings).update(
                showwarning=handling.show, _showwarnmsg_impl=handling.show_message
            )
        warnings.warn_explicit(message, RuntimeWarning, file, site.line, site.module, registry)
