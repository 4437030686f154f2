"""Installs the top-level `backends/` folder as `afjit.backends`; the rest is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["afjit", "afjit.*"], exclude=["afjit.backends*"]),
        "afjit.backends",
        *(f"afjit.backends.{name}" for name in find_packages("backends")),
    ],
    package_dir={"afjit": "afjit", "afjit.backends": "backends"},
    package_data={"afjit": ["py.typed"], "": ["*.cl"]},
)
