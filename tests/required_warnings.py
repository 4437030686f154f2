"""Which warnings of a random program afjit must give: those on which a value that is read depends.

Work whose result nobody reads may never run. So a statement counts only if all that it made is
still there at the end, or is there when a later statement that counts takes all of it. One with
`zeros_like` or its kin may drop some of its own work.
"""

import ast
import re
import warnings

import numpy as np
from program_runs import environment, execute, messages

_NO_ELEMENTS = ("shape", "ndim", "dtype", "real", "imag")


def _state(scope):
    """Each variable, and its bytes. Keeping the variable keeps its identity from being reused."""
    return {name: (x, x.tobytes()) for name, x in scope.items() if name[0] == "v"}


def _same(name, first, second):
    if name not in first or name not in second:
        return False
    return first[name][0] is second[name][0] and first[name][1] == second[name][1]


def _read_whole(statement):
    """The names of which a statement takes every element."""
    names = set()
    for parent in ast.walk(statement):
        partial = isinstance(parent, ast.Subscript | ast.IfExp)
        if not partial and getattr(parent, "attr", None) not in _NO_ELEMENTS:
            children = [x for x in ast.iter_child_nodes(parent) if isinstance(x, ast.Name)]
            names |= {x.id for x in children if isinstance(x.ctx, ast.Load)}
    return names


def _may_ignore_its_operand(line, state):
    """Along an axis of one element, a position and an integral are zero whatever it holds."""
    names = re.findall(r"v\d+", line) if re.search(r"trapezoid|argm[ai]", line) else ()
    return any(1 in state[name][0].shape for name in names if name in state)


def of(lines, k=0, alias=False):
    scope, given = environment(np, k, alias), []
    states = [_state(scope)]
    for place, line in enumerate(lines):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            execute(line, lines[:place], scope)
        given.append(messages(caught))
        states.append(_state(scope))
    # Which variables are read whole, and in what state.
    readings, required = [(set(states[-1]), states[-1])], set()
    for place in reversed(range(len(lines))):
        before, after, statements = states[place], states[place + 1], ast.parse(lines[place]).body
        if len(statements) > 1 or lines[place].startswith("again(") or "_like(" in lines[place]:
            continue
        if _may_ignore_its_operand(lines[place], before):
            continue
        made = [name for name in after if after[name][1] and not _same(name, before, after)]
        if made and all(
            any(name in names and _same(name, after, state) for names, state in readings)
            for name in made
        ):
            required |= given[place]
            readings.append((_read_whole(statements[0]), before))
    return required
