"""A debugger, a profiler and coverage hold frames and their values. No result may change."""

import pytest
from hand_made import run_python

PROGRAMS = """
import sys, afjit, fuzz

def programs():
    reports = [fuzz.check(seed, None, False) for seed in range(25)]
    reports += [fuzz.check(seed, 12, True) for seed in range(2)]
    assert not any(reports), reports
"""
#: Each prints whether it saw the programs run.
TOOLS = {
    "debugger": """
import bdb, random

class Stepper(bdb.Bdb):
    chance, kept = random.Random(0), []

    def user_line(self, frame):
        if frame.f_code.co_filename == "<program>":
            arrays = [x for x in frame.f_locals.values() if isinstance(x, afjit.Array)]
            self.kept = self.chance.sample(arrays, len(arrays) // 2) or self.kept
            if self.chance.random() < 0.1:
                [repr(x) for x in arrays]

debugger = Stepper(skip=["numpy*", "long_programs", "random", "afjit.kernels*", "afjit.backends*"])
debugger.runcall(programs)
print(bool(debugger.kept))
""",
    "profiler": """
import cProfile

with cProfile.Profile() as profile:
    programs()
print(any("<program>" in str(entry.code) for entry in profile.getstats()))
""",
    "coverage": """
import coverage

measuring = coverage.Coverage(data_file=None, branch=True)
with measuring.collect():
    programs()
print(fuzz.__file__ in measuring.get_data().measured_files())
""",
}


@pytest.mark.parametrize("tool", TOOLS)
def test_random_programs_agree_with_numpy(tool):
    assert run_python(PROGRAMS + TOOLS[tool]) == "True"
