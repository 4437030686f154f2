"""Moves the small-work threshold to where laziness pays, unless the user has set it.

Lazy work keeps an account, in counted work and never in time. It earns by each operation that
may fuse, and spends on evaluations, on routines written in Python, and on copies that NumPy would
not make. When the account is overdrawn, the threshold rises above the arrays at fault, and NumPy
does their work at once. It comes down again when that work might have paid for another try.
"""

from afjit.ir.dtypes import Integer
from afjit.runtime.settings import HOST_BELOW, settings

#: The lowest and the highest that the threshold goes.
FLOOR, CEILING = 12_000, 1 << 23
#: The overheads of an evaluation, and of a call of a routine, in float additions.
EVALUATION, ROUTINE = 50_000, 80_000
#: The same, of recording an operation and of readying it in the interpreter.
_NODE = 10_000
_OVERDRAFT, _MOST_SAVED = 1_500_000, 100_000_000
#: Work done at once before the first try, and at most. Each try that fails doubles the wait.
_FIRST_WAIT, _LONGEST_WAIT = 50_000_000, 1_600_000_000


class Account:
    def __init__(self) -> None:
        self.balance = 0.0
        #: The largest array that the present debt was run up on.
        self.largest = 0
        self.forgone, self.wait = 0.0, float(_FIRST_WAIT)
        #: Routines that are running. Each counts on the threshold to stay where it is.
        self.holds = 0


_account = Account()


def account() -> Account:
    return _account


def earn(work: float) -> None:
    """Credit the work that fusing one operation may save."""
    _account.balance += max(work - _NODE, 0.0)
    if _account.balance > _OVERDRAFT:
        _account.largest = 0
        if _account.balance > _MOST_SAVED:
            _account.balance, _account.wait = _MOST_SAVED, _FIRST_WAIT


def spend(work: float, size: Integer) -> None:
    """Charge for an overhead that work on so many elements would not have if it were small."""
    if size < settings.host_below or size >= CEILING or not settings.adapts:
        return
    _account.balance -= work
    _account.largest = max(_account.largest, size)
    if _account.balance < -_OVERDRAFT and _may_rise():
        settings.host_below = max(HOST_BELOW, _account.largest + _account.largest // 4)
        _account.balance, _account.largest, _account.forgone = 0, 0, 0
        _account.wait = min(2 * _account.wait, _LONGEST_WAIT)


def _may_rise() -> bool:
    asks_for_fusion = settings.compile == "always" or settings.strict or settings.verify
    return _account.holds <= 0 and not asks_for_fusion


def hold() -> None:
    _account.holds += 1


def let_go(work: float, size: Integer) -> None:
    """End a hold, and spend."""
    _account.holds -= 1
    spend(work, size)


def forgo(work: float) -> None:
    """Count work on at least `FLOOR` elements that ran at once."""
    _account.forgone += work
    if _account.forgone > _account.wait and settings.adapts and _account.holds <= 0:
        _account.forgone = 0
        lowest = HOST_BELOW if settings.compile == "never" else FLOOR
        settings.host_below = HOST_BELOW if is_raised() else lowest


def is_raised() -> bool:
    return settings.host_below > HOST_BELOW and settings.adapts


def reset() -> None:
    """Kernels were asked for, so large work is lazy again."""
    _account.balance = _MOST_SAVED
    if is_raised():
        settings.host_below = HOST_BELOW
