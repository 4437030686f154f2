"""Calls that NumPy takes at once even for some large arrays, since nothing could fuse with them.

Describing work takes some tens of microseconds, which these would never win back.
"""

import sys

import numpy as np

from afjit.arrays import table

#: Threads begin to pay for a plain pass over about so many bytes.
_MODEST, _ANY = 1 << 20, sys.maxsize


def _allow(functions: str, arguments: int, reach: int, evaluates: bool) -> None:
    """For calls with so many arguments at most, keywords included, on `reach` bytes."""
    for name in functions.split():
        entries = [table.routine(getattr(np.linalg if name == "norm" else np, name))]
        entries += [table.method(name)] if hasattr(np.ndarray, name) else []
        for entry in entries:
            entry.plain_arguments, entry.reach, entry.evaluates = arguments, reach, evaluates


_allow("argmax argmin norm nonzero flatnonzero", 1, _ANY, True)
_allow("dot vdot matmul", 2, _ANY, True)
_allow("count_nonzero", 1, _MODEST, True)
_allow("any all", 1, _MODEST, False)
_allow("trace", 2, _ANY, False)
_allow("append concatenate hstack vstack", 2, _MODEST, False)
_allow("delete insert", 3, _ANY, True)
_allow("ptp prod", 1, _MODEST, False)
_allow("average tile", 2, _MODEST // 2, False)
_allow("nanmean nanstd nanvar", 1, _MODEST, False)
_allow("nanmax nanmin", 1, 2 * _MODEST, False)
_allow("einsum", 3, _MODEST // 2, False)
_allow("arange linspace eye identity", 3, _MODEST // 2, False)

_VIEWS = """flip fliplr flipud rot90 squeeze diagonal real broadcast_to moveaxis rollaxis swapaxes
transpose expand_dims atleast_1d atleast_2d atleast_3d diag""".split()
for _function in [getattr(np, name) for name in _VIEWS] + [table.recent("diagonal", np.linalg)]:
    _entry = table.routine(_function)
    # Whether such a view may be written to shows only on an array that is not marked read-only.
    _entry.only_views, _entry.guarded = True, False
for _name in "squeeze diagonal swapaxes transpose".split():
    table.method(_name).only_views = True
