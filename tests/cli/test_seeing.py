"""The closing line, `--profile` and `afjit compare`."""

import re
from collections import Counter
from html.parser import HTMLParser

import pytest

from afjit.cli.closing import Spent, closing_line

LIBRARY = "import time\ndef slow(x):\n    time.sleep(0.3)\n"
PROGRAM = """\
import time, numpy as np
import heavy, library
def repeat(function):
    end = time.perf_counter() + 0.25
    while time.perf_counter() < end: function()
x, few = np.linspace(0, 1, 400_000), np.ones(3)
repeat(lambda: np.sin(x * 2).max())
repeat(lambda: [few + 1 for _ in range(1000)])
repeat(lambda: sum(i * i for i in range(10_000)))  # <script>alert("&")</script>
library.slow(x)
repeat(lambda: np.linalg.eigvalsh(x.reshape(-1, 400)[:400]))
"""


def shares(line):
    return {what: int(share) for share, what in re.findall(r"(\d+)% ([A-Za-z ]*[a-z])", line)}


def costly_lines(report):
    """What is said of each, by its file and number."""
    entries = re.split(r"^ *\d+% +[\d.]+ s  (\S+:\d+)", report, flags=re.MULTILINE)
    return dict(zip(entries[1::2], entries[2::2]))


def test_the_closing_line_is_plain():
    spent = Spent(10, 6, 1, 0.01, 20_000, Counter(matmul=3), False, 0)
    assert closing_line(spent, False) == (
        "afjit: 10.00 s: 60% fused, 30% Python and unfused NumPy "
        "(20,000 calls on small arrays, matmul x3), 10% other libraries."
    )
    assert "60% fused (7 launches of kernels), " in closing_line(spent._replace(launches=7), False)
    assert closing_line(spent._replace(fused=1), False).endswith("--profile says why.")


def test_the_closing_line_says_where_the_time_went_and_nothing_watches_for_it(folder):
    script = """
    import signal, sys, time, heavy, library
    from afjit.base.counters import totals
    def fused():
        time.sleep(0.6)
        totals.fused_seconds += 0.6
    library.call(fused)
    library.slow(0)
    print(len(sys._current_frames()), signal.getitimer(signal.ITIMER_PROF), sys.getprofile())
    """
    files = {"site-packages/library.py": f"{LIBRARY}def call(f):\n    f()\n", "script.py": script}
    folder.write(files | {"site-packages/heavy.py": "import time\ntime.sleep(0.3)"})
    done = folder.afjit("run", "script.py")
    (line,) = done.stderr.splitlines()
    total = float(re.match(r"afjit: ([\d.]+) s", line)[1])
    seconds = {what: share * total / 100 for what, share in shares(line).items()}
    assert done.stdout == "1 (0.0, 0.0) None\n" and sum(shares(line).values()) in range(98, 103)
    assert seconds["fused"] == pytest.approx(0.6, abs=0.03)
    assert 0.28 < seconds["other libraries"] < 0.58 and seconds["imports"] > 0.3


@pytest.fixture(scope="module")
def profiled(shared_folder):
    files = {"site-packages/heavy.py": "import time\ntime.sleep(0.2)", "script.py": PROGRAM}
    shared_folder.write(files | {"site-packages/library.py": LIBRARY})
    done = shared_folder.afjit("run", "--profile", "--profile-html", "page.html", "script.py")
    assert done.returncode == 0, done.stderr
    return done.stderr, (shared_folder.path / "page.html").read_text()


@pytest.mark.parametrize(
    ("line", "group", "advice"),
    [
        (2, "imports", "Import"),
        (7, "fused, in the interpreter", "--fast-math"),
        (8, "too small", "axis"),
        (9, "your Python", "Numba"),
        (10, "other libraries", "--fuse library"),
        (11, "tuned libraries", "eigvalsh"),
    ],
)
def test_a_profile_gives_each_costly_line_a_reason_and_a_remedy(profiled, line, group, advice):
    said = costly_lines(profiled[0])[f"script.py:{line}"]
    assert group in said and "Why: " in said and "Try: " in said and advice in said


def test_a_profile_accounts_for_the_whole_process(profiled):
    summary = profiled[0].partition("\n\n")[0]
    total, *parts = map(float, re.findall(r"([\d.]+) s\b", summary))
    assert total > 1.5 and sum(parts) == pytest.approx(total, rel=0.05)


def test_the_page_shows_the_source_as_text(profiled):
    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed(profiled[1])
    assert "script" not in tags and set(PROGRAM.splitlines()) <= set(text)
    assert any("--fuse library" in each for each in text)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_profile_counts_workers(folder, method):
    script = f"""\
    import multiprocessing, threading, time, numpy as np
    def work(_):
        end = time.perf_counter() + 0.15
        while time.perf_counter() < end: np.sin(np.arange(400_000.0)).max()
    if __name__ == "__main__":
        print(threading.active_count())
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            pool.map(work, [0])
    """
    temporary = folder.path / "temporary"
    temporary.mkdir()
    folder.write({"script.py": script})
    done = folder.afjit("run", "--profile", "script.py", TMPDIR=str(temporary))
    assert done.stdout == "1\n" and "with 1 worker" in done.stderr, done.stderr
    assert "fused" in costly_lines(done.stderr)["script.py:4"]
    assert not list(temporary.glob("afjit*"))


def test_a_page_that_cannot_be_written_is_refused_before_the_run(folder):
    done = folder.write({"a.py": "print(1)"}).afjit("run", "--profile-html", "no/page.html", "a.py")
    assert (done.returncode, done.stdout) == (2, "") and "cannot write" in done.stderr


def test_compare_gives_times_peaks_and_a_verdict(folder):
    script = """
    import sys, numpy as np
    held = bytearray(b"x") * 150_000_000 if np.__name__ == "numpy" else None
    print(np.arange(100_000.0).sum(), sys.argv[1:], set("letters"))
    """
    done = folder.write({"script.py": script}).afjit("compare", "script.py", "--flag")
    assert done.returncode == 0 and done.stdout.startswith("script.py runs twice")
    peaks = dict(re.findall(r"^(\w+) +[\d.]+ s +(\d+) MB", done.stdout, flags=re.MULTILINE))
    assert int(peaks["NumPy"]) > 150 > int(peaks["afjit"]) > 10
    assert "The output is the same: 1 line" in done.stdout


def test_compare_shows_a_difference_and_a_failure(folder):
    script = "import numpy\nprint(1)\nprint(numpy.__name__)\nassert numpy.__name__ == 'numpy'"
    done = folder.write({"script.py": script}).afjit("compare", "script.py")
    assert done.returncode == 1 and "line 2\n    NumPy: numpy\n    afjit: afjit" in done.stdout
    assert "Under afjit the script ended with status 1" in done.stdout
    assert "AssertionError" in done.stdout and "Under NumPy" not in done.stdout
    absent = folder.afjit("compare", "absent.py")
    assert (absent.returncode, absent.stdout) == (2, "") and "no such file" in absent.stderr
