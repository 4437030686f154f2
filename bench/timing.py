"""Timing: the best of several runs, with the rivals taking turns."""

import time
from typing import Any

from bench.checking import Checked


def seconds(run: Checked) -> float:
    start = time.perf_counter()
    result = run.run()
    elapsed = time.perf_counter() - start
    run.check(result)
    return elapsed


def turn(run: Checked, budget: float = 0.06) -> float:
    """The best of the runs that fit in `budget` seconds: two or more, unless they are slow."""
    times = [seconds(run)]
    spent = times[0]
    while spent < budget or (len(times) < 2 and spent < 0.15):
        times.append(seconds(run))
        spent += times[-1]
    let_threads_sleep()
    return min(times)


def let_threads_sleep() -> None:
    """Thread pools spin for a while after their work, and would slow whoever runs next."""
    for _ in range(40):
        before = time.process_time()
        time.sleep(0.011)
        if time.process_time() - before < 0.002:
            return


def best_of(runs: dict[str, Checked], rounds: int) -> dict[str, float]:
    """The best time of each. Taking turns spreads the machine's noise over all of them."""
    times = [{name: turn(run) for name, run in runs.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in times) for name in runs}


def finished(result: Any) -> Any:
    """An afjit result, once the device has computed it."""
    import afjit

    afjit.eval(result)
    afjit.sync()
    return result
