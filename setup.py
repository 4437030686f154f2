"""Compiles the hot modules, and installs `backends/` as `afjit.backends`.

A module is compiled if a `.pxd` file beside it declares its C types. The rest is in pyproject.toml.
"""

import multiprocessing
import os
import platform
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from Cython.Compiler.Options import get_directive_defaults
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

if sys.platform == "win32":
    raise SystemExit(
        "afjit does not build on Windows itself, because its C code needs POSIX threads.\n"
        "Install WSL (wsl --install), and install afjit inside it."
    )

#: No contraction, for NumPy's bits; no errno and no traps, so that loops vectorise.
_FLOAT_RULES = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]


def _no_compiler(reason: str) -> SystemExit:
    return SystemExit(
        f"Installing afjit from source needs a C compiler, and {reason}\n"
        "Install gcc or clang with Python's headers (on Debian: apt install gcc python3-dev), "
        "then try again."
    )


# Said now, since generating the C takes a minute.
_COMPILER = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
if not shutil.which(_COMPILER):
    raise _no_compiler(f"there is no {_COMPILER}.")


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            raise _no_compiler(f"the build failed: {error}") from error


def _headers(source: Path) -> list[str]:
    """The C files that a module may include: those of its own floor, and of the planner's."""
    folders = {
        source.parent,
        Path("afjit/ir"),
        *[Path("afjit/plan")] * (source.parent.name not in ("ir", "host")),
    }
    return (
        [str(path) for folder in folders for path in folder.glob("*.h")] if source.exists() else []
    )


def extension(declarations: Path) -> Extension:
    source = declarations.with_suffix(".pyx")
    return Extension(
        ".".join(declarations.with_suffix("").parts),
        [str(source if source.exists() else source.with_suffix(".py"))],
        depends=_headers(source),
        include_dirs=[numpy.get_include(), "afjit", str(declarations.parent)],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_25_API_VERSION")]
        + [("NPY_TARGET_VERSION", "NPY_1_25_API_VERSION")],
        # A chain's long sequence of links is predicted far better as branches than as jumps.
        # Python's own flags turn the assertions off.
        undef_macros=["NDEBUG"] if os.environ.get("AFJIT_ASSERTIONS") else [],
        extra_compile_args=[
            "-O2",
            "-g0",
            *["-fno-plt", "-fno-semantic-interposition"] * (sys.platform == "linux"),
            "-ftree-vectorize",
            "-fno-jump-tables",
            # GCC would clear each new object with an instruction that is slow to start.
            "-fno-builtin-memset",
            *re.findall(r"-O\w", os.environ.get("CFLAGS", "")),
            *_FLOAT_RULES,
        ],
    )


def dependencies() -> list[str]:
    """NumPy, and dpctl with a CPU driver where it has a wheel.

    No environment marker tells a free-threaded Python from the other, so this is decided here.
    """
    has_dpctl = (
        (sys.platform, platform.machine()) == ("linux", "x86_64")
        and sys.version_info < (3, 15)
        and not sysconfig.get_config_var("Py_GIL_DISABLED")
    )
    if not has_dpctl:
        return ["numpy>=1.26"]
    if sys.version_info >= (3, 12):
        return ["numpy>=1.26", "dpctl>=0.22.1", "intel-opencl-rt>=2026.0", "pyelftools"]
    # 0.17.0 is for the dpex extra alone, which cannot lift a bound that is set here.
    dpctl = "dpctl>=0.17,!=0.18.*,!=0.19.*,!=0.20.*,!=0.21.*,!=0.22.0"
    return ["numpy>=1.26", dpctl, "intel-opencl-rt>=2024.2.2", "pyelftools"]


def declarations_changed() -> bool:
    """Cython misses some of the modules that a `.pxd` file matters to, so then all are redone."""
    newest = max(path.stat().st_mtime for path in DECLARATIONS)
    generated = [Path("build", path).with_suffix(".c") for path in DECLARATIONS]
    return any(path.exists() and path.stat().st_mtime < newest for path in generated)


DECLARATIONS = sorted(Path("afjit").glob("*/*.pxd"))
# As decorators these would need Cython at run time. No compiled class is ever in a dead cycle.
get_directive_defaults().update(auto_pickle=False, no_gc=True, freelist=64)
# Only forked workers inherit those. Others would also run this file. macOS cannot fork safely.
FORKS = sys.platform == "linux"
if FORKS:
    multiprocessing.set_start_method("fork", force=True)

setup(
    install_requires=dependencies(),
    packages=[
        *find_packages(include=["afjit", "afjit.*"], exclude=["afjit.backends*"]),
        "afjit.backends",
        *(f"afjit.backends.{name}" for name in find_packages("backends")),
    ],
    package_dir={"afjit": "afjit", "afjit.backends": "backends"},
    package_data={"afjit": ["py.typed"], "": ["*.cl", "*.pyi", "*.pxd", "*.pyx", "*.pxi", "*.h"]},
    ext_modules=cythonize(
        list(map(extension, DECLARATIONS)),
        force=declarations_changed(),
        build_dir="build",
        nthreads=os.cpu_count() if FORKS else 0,
    ),
    cmdclass={"build_ext": BuildExtensions},
)
