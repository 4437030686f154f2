from pathlib import Path

import pytest
from hand_made import run_python


@pytest.mark.parametrize("compile", [None, "always"])
def test_programs_written_for_a_release_still_pass(compile):
    script = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
    path = Path(__file__).with_name("programs.py")
    assert run_python(script, path, AFJIT_COMPILE=compile).endswith("command_line")
