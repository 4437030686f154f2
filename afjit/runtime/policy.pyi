from collections.abc import Callable

from afjit.plan.description import Step
from afjit.runtime.launcher import Launcher

class Choice:
    """What is known of the tiers of the steps that do one thing."""

    step: Step
    name: str
    launcher: Launcher | None
    #: Why it can have no kernel.
    obstacle: str | None
    #: The seconds that it would have taken in the interpreter.
    spent: float
    #: The share of those that its kernel saves, or -1 before the first trial.
    saving: float
    uses_kernel: bool
    is_requested: bool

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
    choices: dict[str, Choice]
    def fuse_from(self) -> int:
        """The elements from which an operation that is recorded natively is lazy."""

policy: Policy
