"""What `mock.patch("numpy.random.rand")` and its kin do to NumPy, they do to afjit too."""

from importlib import import_module
from types import ModuleType

_MIRRORED = frozenset(
    [
        "numpy",
        *[f"numpy.{name}" for name in "ctypeslib fft lib.stride_tricks linalg random".split()],
    ]
)
#: By module and name, while it is patched: what NumPy had there, and what afjit had.
_originals: dict[tuple[str, str], tuple[object, object]] = {}


def mirror(module: ModuleType, name: str, value: object) -> None:
    """Call this before `setattr(module, name, value)`."""
    theirs = vars(module)
    title = theirs.get("__name__")
    if title not in _MIRRORED or name not in theirs or name.startswith("_"):
        return
    if value is theirs[name] or getattr(theirs.get("__spec__"), "_initializing", False):
        return
    # Imported now, so that afjit's module is built around NumPy's own function.
    ours = import_module(title.replace("numpy", "afjit", 1))
    before = _originals.setdefault((title, name), (theirs[name], getattr(ours, name)))
    vars(ours)[name] = _originals.pop((title, name))[1] if value is before[0] else value
