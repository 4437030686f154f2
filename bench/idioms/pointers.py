"""Queues, pointers, early exits and single elements of a large array."""

import heapq
from typing import Any

from bench.idioms.shapes import square


def first_free_slot(np: Any, a: Any) -> Any:
    free, total = a > 0.5, 0
    for _ in range(1000):
        slot = free.argmax()
        free[slot] = False
        total += int(slot)
    return total


def any_that_decides_early(np: Any, a: Any) -> Any:
    high = a > 0.5
    return sum(int(high[i:].any()) + int(high[i:].all()) for i in range(500))


def first_above(np: Any, a: Any) -> Any:
    return np.array([np.argmax(a > 0.9 + i / 1000) for i in range(40)])


def first_where(np: Any, a: Any) -> Any:
    return np.array([np.where(a > 0.9 + i / 1000)[0][0] for i in range(20)])


def ring_buffer(np: Any, a: Any) -> Any:
    a, total = a.copy(), 0.0
    for i in range(60):
        a[i * 77 % len(a)] = i
        total += a.sum()
    return total


def rolled_queue(np: Any, a: Any) -> Any:
    for i in range(40):
        a = np.roll(a, -1)
        a[-1] = i
    return a


def shifted_queue(np: Any, a: Any) -> Any:
    a = a.copy()
    for i in range(40):
        a[:-1] = a[1:]
        a[-1] = i
    return a


def binary_search(np: Any, a: Any) -> Any:
    edges, found = np.cumsum(a), 0
    for i in range(1000):
        found += int(np.searchsorted(edges, i * 1.5))
    return found


def union_find(np: Any, a: Any) -> Any:
    parent = np.arange(len(a))
    for i in range(2000):
        x, y = i * 7919 % 1500, i * 104729 % 1500 + 1
        while parent[x] != x:
            parent[x] = parent[parent[x]]
            x = parent[x]
        parent[y] = min(x, parent[y])
    return parent


def selection_steps(np: Any, a: Any) -> Any:
    a = a.copy()
    for i in range(50):
        j = i + a[i:].argmin()
        a[i], a[j] = a[j], a[i]
    return a


def nearest_unvisited(np: Any, a: Any) -> Any:
    seen, at, path = np.zeros(len(a), bool), 0, []
    for _ in range(20):
        seen[at] = True
        at = np.argmin(np.where(seen, np.inf, np.abs(a - a[at])))
        path.append(int(at))
    return np.array(path)


def heap_of_elements(np: Any, a: Any) -> Any:
    heap: list[Any] = []
    for i in range(3000):
        heapq.heappush(heap, (a[i], i))
    return heap[0][0]


def spin_flips(np: Any, a: Any) -> Any:
    spins = np.sign(square(a) - 0.5)
    n = len(spins)
    for step in range(1000):
        i, j = step * 31 % n, step * 17 % n
        near = spins[i - 1, j] + spins[(i + 1) % n, j] + spins[i, j - 1] + spins[i, (j + 1) % n]
        if spins[i, j] * near <= 0:
            spins[i, j] *= -1
    return spins


def write_beside_a_selection(np: Any, a: Any) -> Any:
    a, total = a.copy(), 0
    for i in range(30):
        window = a[i : i + len(a) // 8]
        chosen = window[window > 0.5]
        a[-i] = 0
        total += len(chosen)
    return total


def write_beside_a_formula(np: Any, a: Any) -> Any:
    a, total = a.copy(), 0.0
    for i in range(40):
        scaled = a * 2
        a[i] = 0
        total += scaled[i + 1]
    return total


def until_close(np: Any, a: Any) -> Any:
    x = a + 1
    while True:
        new = 0.5 * (x + (a + 1) / x)
        if np.allclose(new, x):
            return new
        x = new


def equal_arrays(np: Any, a: Any) -> Any:
    b = a.copy()
    return sum(np.array_equal(a, b) for _ in range(30)) + sum(0.5 in a for _ in range(30))


def corner_of_zeros(np: Any, a: Any) -> Any:
    total, side = 0.0, 4 * len(square(a))
    for i in range(10):
        z = np.zeros((side, side))
        z[:10] = i
        total += float(z[:20].sum())
    return total


def rules_in_any_order(np: Any, a: Any) -> Any:
    for k in (a[:60] * 3).astype(int).tolist():
        a = a * 0.9 if k == 0 else a + 0.1 if k == 1 else np.abs(a - 0.5)
    return a


def jit_with_a_step_number(np: Any, a: Any) -> Any:
    def step(x: Any, t: int) -> Any:
        return x - x * x / (t + 2)

    call = np.jit(step) if hasattr(np, "jit") else step
    for t in range(30):
        a = call(a, t)
    return a
