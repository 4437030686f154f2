"""What each kind of time is called, why it was not fused, and what would help."""

from typing import NamedTuple

from afjit.base.settings import settings

#: By a row's kind.
GROUPS = {
    "interpreter": "fused, in the interpreter",
    **dict.fromkeys(["launch", "wait"], "fused, in kernels"),
    "small": "NumPy, on small arrays",
    "library": "NumPy's tuned libraries",
    "fallback": "NumPy, with no fused form",
    **dict.fromkeys(["foreign", "compiled"], "other libraries"),
    **dict.fromkeys(["driver", "plan", "load", "compile"], "building kernels"),
    "recording": "afjit's own bookkeeping",
    "profiler": "the profiler itself",
    "import": "imports",
    "idle": "waiting",
    "python": "your Python",
}


class Advice(NamedTuple):
    reason: str
    remedy: str


def group_of(kind: str, name: str) -> str:
    # A wait with a name is for a build, and not for a kernel.
    return GROUPS["compile"] if kind == "wait" and name else GROUPS.get(kind, kind)


def advice_for(kind: str, name: str, calls: int) -> Advice:
    times = f"{calls:,} call{'s' * (calls != 1)}"
    if kind == "interpreter":
        remedy = "A longer or a second run has kernels. With --fast-math they take more."
        return Advice(
            f"No kernel ran: {name}." if name else "No kernel ran.",
            remedy
            if not settings.rules_out_kernels()
            else "Read results less often, so more fuses.",
        )
    if group_of(kind, name) == GROUPS["compile"]:
        return Advice("A kernel was being prepared.", "The next run finds it in the disk cache.")
    if kind in ("launch", "wait"):
        return Advice("This ran as kernels.", "Only less data helps, such as float32 for float64.")
    if kind == "small":
        return Advice(
            f"{times} on arrays too small for fusing to pay.",
            "Make the loop an axis of the arrays, so that each call does more.",
        )
    if kind == "library":
        return Advice(
            f"{name} is already tuned, so afjit calls it and fuses around it.",
            "Call it less often, on batches, or with float32.",
        )
    if kind == "fallback":
        return Advice(
            f"afjit has no fused form of this call of {name}.",
            "Write it with functions that docs/functions.md lists as fused.",
        )
    if kind == "foreign":
        package = name.partition(".")[0]
        fuse = f"If its work is NumPy formulas, --fuse {package} gives it afjit too."
        return Advice(
            f"{name} is in an installed package, which keeps NumPy.",
            "Call it less often, or write its formula yourself." if package == "numpy" else fuse,
        )
    if kind == "compiled":
        return Advice(
            f"{name} is another library's own code.",
            "Call it less often, or write its formula with NumPy, which fuses.",
        )
    return _SAMPLED.get(kind, _SAMPLED["python"])


_SAMPLED = {
    "recording": Advice(
        "Each array operation has a fixed cost.", "Use fewer operations on larger arrays."
    ),
    "import": Advice("Modules were being loaded.", "Import what is seldom used where it is used."),
    "idle": Advice(
        "This waited for a thread, a process or a socket.", "See the lines it waits for."
    ),
    "python": Advice(
        "This is Python's own work, or the work of objects that are not afjit arrays.",
        "Write the loop as operations on whole arrays, or compile it with Numba.",
    ),
}
