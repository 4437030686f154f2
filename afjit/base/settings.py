"""The settings: read from `AFJIT_*` variables, and overridden by `afjit.options`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BACKENDS = ("sycl", "dpex", "opencl", "numpy")
HOST_BELOW = 25_000
_ALWAYS, _NEVER, _NUMPY = map(sys.intern, ("always", "never", "numpy"))


def _flag(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("0", "1", "false", "true", "no", "yes", "off", "on"):
        raise ValueError("0 or 1")
    return text in ("1", "true", "yes", "on")


def _count(value: Any) -> int:
    if value is None:
        return HOST_BELOW
    if not str(value).isdecimal():
        raise ValueError("a whole number of elements, 0 or more")
    return min(int(value), sys.maxsize)


def _threads(value: object) -> int | None:
    if value is not None and not (str(value).isdecimal() and int(str(value))):
        raise ValueError("a whole number of threads, 1 or more")
    return None if value is None else int(str(value))


def _no_gpu(backend: str | None, device: object) -> bool:
    return False


def _backend(value: Any) -> str | None:
    if value is not None and value not in BACKENDS:
        raise ValueError(f"one of {', '.join(BACKENDS)}")
    return value and sys.intern(str(value))


def _compile(value: Any) -> str:
    if value not in ("auto", "always", "never"):
        raise ValueError("auto, always or never")
    return sys.intern(str(value))


def _device(value: Any) -> Any:
    if not (value is None or isinstance(value, str) or hasattr(value, "sycl_device")):
        raise ValueError("a filter string such as 'cpu' or 'opencl:gpu:0', or a dpctl.SyclQueue")
    return value


def _folder(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("the path of a folder")
    return Path(value).expanduser().absolute()


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "backend": _backend,
    "device": _device,
    "compile": _compile,
    "cache_dir": _folder,
    "host_below": _count,
    "threads": _threads,
    "strict": _flag,
    "verify": _flag,
    "fast_math": _flag,
    "debug": _flag,
}


def _parse(name: str, value: Any, spelled: str) -> Any:
    try:
        return _PARSERS[name](value)
    except ValueError as expected:
        raise ValueError(f"{spelled}={value!r} is not valid: expected {expected}.") from None


class Settings:
    """One instance serves the process, so that reading a setting costs an attribute look-up."""

    def __init__(self) -> None:
        self.backend: str | None = None
        self.device: Any = None
        self.cache_dir = _folder(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "afjit"
        self.compile = "auto"
        self.host_below = HOST_BELOW
        #: The user has not chosen `host_below`, so some smaller work may be lazy too.
        self.host_below_is_default = not os.environ.get("AFJIT_HOST_BELOW")
        self.threads: int | None = None
        #: The limit that threadpoolctl has set, or 0.
        self.pool_threads = 0
        #: Given a backend and a device that the user has named. The runtime provides it.
        self.device_is_gpu: Callable[[str | None, object], bool] = _no_gpu
        self.strict = False
        self.verify = False
        self.fast_math = False
        self.debug = False
        for name in _PARSERS:
            variable = f"AFJIT_{name.upper()}"
            if os.environ.get(variable):
                setattr(self, name, _parse(name, os.environ[variable], variable))

    def rules_out_kernels(self) -> bool:
        return self.compile is _NEVER or self.backend is _NUMPY

    def asks_for_kernels(self) -> bool:
        """Whether the user has asked for the device's arithmetic in the place of NumPy's bits."""
        return (self.fast_math or self._insists_on_kernels()) and not self.rules_out_kernels()

    def asks_only_for_fast_math(self) -> bool:
        return self.fast_math and not self._insists_on_kernels()

    def _insists_on_kernels(self) -> bool:
        if self.verify or self.compile is _ALWAYS or not self.host_below:
            return True
        return self.device is not None and self.device_is_gpu(self.backend, self.device)

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARSERS}


settings = Settings()


@contextmanager
def options(**changes: Any) -> Iterator[None]:
    """Change settings inside a `with` block, for every thread.

    The keywords are `backend`, `device`, `compile`, `cache_dir`, `host_below`, `threads`,
    `strict`, `verify`, `fast_math` and `debug`. They apply to what is evaluated inside the block.
    """
    for name in set(changes).difference(_PARSERS):
        raise TypeError(f"{name!r} is not an afjit setting. There are: {', '.join(_PARSERS)}.")
    parsed = {name: _parse(name, value, name) for name, value in changes.items()}
    if "host_below" in parsed:
        parsed["host_below_is_default"] = changes["host_below"] is None
    before = {name: getattr(settings, name) for name in parsed}
    try:
        for name, value in parsed.items():
            setattr(settings, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(settings, name, value)
