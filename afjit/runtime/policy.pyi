from collections.abc import Callable

from afjit.kernels.forms import Form
from afjit.runtime.choices import Choice

class Policy:
    #: Nothing is evaluated unasked, and no value is looked at, as while a graph is traced.
    suspended: bool
    #: A device with memory of its own is in use.
    has_remote_memory: bool
    #: For tests: every step gets its kernel at once, and this says whether to use it.
    force: Callable[[], bool] | None
    least_fused: int
    #: For so many more operations on small arrays, `least_fused` does not apply.
    pause: int
    #: The microseconds that small evaluations are thought to have saved of late.
    credit: float
    choices: dict[Form, Choice]
    def fuse_from(self) -> int:
        """The elements from which an operation that is recorded natively is lazy."""

policy: Policy
