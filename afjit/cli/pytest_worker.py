"""The plugin by which a worker of `afjit run -m pytest -n` gets afjit as its parent did."""

import os
from ast import literal_eval

from afjit.cli import workers
from afjit.cli.program import Program
from afjit.cli.project import Project

if workers.FOR_PYTEST in os.environ:
    _fused, _profiles = literal_eval(os.environ[workers.FOR_PYTEST])
    workers.join(Program("pytest", True, Project(_fused)), _profiles)
