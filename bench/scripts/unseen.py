"""Public programs that afjit has not been tuned with."""

from bench.scripts.program import Program

PROGRAMS: dict[str, Program] = {}
