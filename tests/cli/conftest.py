"""Commands run as a user's would: in a folder of their own, with the default settings."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import afjit


class Folder:
    """What is under `site-packages` counts as installed, and what is under `src` as editable."""

    def __init__(self, path):
        self.path = path

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(dedent(text))
        return self

    def python(self, *words, **variables):
        path = [self.path / "site-packages", self.path / "src", Path(afjit.__file__).parent.parent]
        unset = ("AFJIT_COMPILE", "PYTEST_", "PYTHONDONTWRITEBYTECODE")
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(unset)}
        return subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=self.path,
            env=inherited | {"PYTHONPATH": os.pathsep.join(map(str, path))} | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def afjit(self, *words, **variables):
        return self.python("-m", "afjit", *words, **variables)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("project"))
