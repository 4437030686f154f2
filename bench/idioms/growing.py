"""Arrays that grow and shrink, and slices of another length on each turn."""

from typing import Any

from bench.idioms.shapes import rows, square


def autocorrelation(np: Any, a: Any) -> Any:
    return np.array([(a[k:] * a[:-k]).mean() for k in range(1, 60)])


def shrinking_population(np: Any, a: Any) -> Any:
    for i in range(40):
        a = a[a > i / 200]
    return a


def delete_the_least(np: Any, a: Any) -> Any:
    for _ in range(40):
        a = np.delete(a, a.argmin())
    return a


def append_one(np: Any, a: Any) -> Any:
    for i in range(50):
        a = np.append(a, i)
    return a


def append_the_mean(np: Any, a: Any) -> Any:
    for _ in range(30):
        a = np.append(a, a[-10:].mean())
    return a


def insert_in_order(np: Any, a: Any) -> Any:
    a = np.sort(a)
    for i in range(30):
        a = np.insert(a, np.searchsorted(a, i / 30), i / 30)
    return a


def stack_a_row(np: Any, a: Any) -> Any:
    table = rows(a, 10)
    for _ in range(30):
        table = np.vstack([table, table[-1] * 0.5])
    return table


def join_chunks(np: Any, a: Any) -> Any:
    whole = np.empty(0)
    for chunk in np.array_split(a, 20):
        whole = np.concatenate([whole, chunk * 2])
    return whole


def expanding_mean(np: Any, a: Any) -> Any:
    return np.array([a[:end].mean() for end in range(10, len(a), len(a) // 50)])


def halving(np: Any, a: Any) -> Any:
    while len(a) > 1:
        a = a[: len(a) // 2 * 2]
        a = (a[::2] + a[1::2]) / 2
    return a


def doubling_buffer(np: Any, a: Any) -> Any:
    store, used = np.zeros(16), 0
    for chunk in np.array_split(a, 200):
        while used + len(chunk) > len(store):
            store = np.resize(store, 2 * len(store))
        store[used : used + len(chunk)] = chunk
        used += len(chunk)
    return store[:used]


def sigma_clipping(np: Any, a: Any) -> Any:
    a = np.log(a)
    for _ in range(8):
        a = a[np.abs(a - a.mean()) < 2.5 * a.std()]
    return a


def sieve(np: Any, a: Any) -> Any:
    prime = np.ones(len(a), bool)
    for p in range(2, int(len(a) ** 0.5) + 1):
        if prime[p]:
            prime[p * p :: p] = False
    return np.flatnonzero(prime)


def elimination(np: Any, a: Any) -> Any:
    m = square(a) + np.eye(len(square(a))) * len(a)
    for k in range(20):
        m[k + 1 :, k:] -= np.outer(m[k + 1 :, k] / m[k, k], m[k, k:])
    return m


def knapsack(np: Any, a: Any) -> Any:
    best = np.zeros(len(a))
    for weight in range(3, 120, 3):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + a[weight])
    return best


def pascal(np: Any, a: Any) -> Any:
    for _ in range(30):
        a = 0.5 * (a[1:] + a[:-1])
    return a
