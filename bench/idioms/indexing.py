"""Fancy indexing in loops, and many small views of a large array."""

from typing import Any

import numpy

from bench.idioms.shapes import rows, square


def minibatches(np: Any, a: Any) -> Any:
    data, w, rng = rows(a, 100), np.zeros(100), numpy.random.default_rng(0)
    for _ in range(50):
        batch = data[rng.integers(0, len(data), 256)]
        w -= 0.001 * batch.T @ (batch @ w - 1) / 256
    return w


def bootstrap(np: Any, a: Any) -> Any:
    rng = np.random.default_rng(0)
    return np.array([a[rng.integers(0, len(a), len(a))].mean() for _ in range(10)])


def group_means(np: Any, a: Any) -> Any:
    group = (a * 1000).astype(int) % 20
    return np.array([a[group == g].mean() for g in range(20)])


def relabel(np: Any, a: Any) -> Any:
    labels = (a * 30).astype(int)
    for old in range(0, 30, 2):
        labels[labels == old] = old + 100
    return labels


def few_indices(np: Any, a: Any) -> Any:
    a = a.copy()
    for i in range(300):
        places = [i, 2 * i, 3 * i + 1]
        a[places] = a[places] * 0.5
    return a


def swap_rows(np: Any, a: Any) -> Any:
    m = square(a).copy()
    for i in range(300):
        p, q = i % len(m), i * 7 % len(m)
        m[[p, q]] = m[[q, p]]
    return m


def scatter_add(np: Any, a: Any) -> Any:
    grid, cell = np.zeros(100), (a * 100).astype(int)
    for _ in range(5):
        np.add.at(grid, cell, a)
    return grid


def scatter_by_order(np: Any, a: Any) -> Any:
    order, ranks = np.argsort(a), np.empty(len(a), int)
    for _ in range(5):
        ranks[order] = np.arange(len(a))
        order = order[order]
    return ranks


def one_hot(np: Any, a: Any) -> Any:
    labels = (a[: len(a) // 10] * 10).astype(int)
    hot = np.zeros((len(labels), 10))
    hot[np.arange(len(labels)), labels] = 1
    return hot + np.eye(10)[labels]


def submatrix(np: Any, a: Any) -> Any:
    m = square(a)
    keep = np.flatnonzero(m[0] > 0.3)
    return sum(m[np.ix_(keep[i:], keep[i:])].sum() for i in range(10))


def moving_mean(np: Any, a: Any) -> Any:
    width = len(a) // 5
    return np.array([a[i : i + width].mean() for i in range(200)])


def patches(np: Any, a: Any) -> Any:
    m = square(a)
    return np.array([[m[i : i + 5, j : j + 5].max() for j in range(25)] for i in range(25)])


def each_row(np: Any, a: Any) -> Any:
    m = square(a).copy()
    for i in range(len(m)):
        m[i] = m[i] / m[i].sum()
    return m


def each_column(np: Any, a: Any) -> Any:
    m = square(a).copy()
    for j in range(1, m.shape[1]):
        m[:, j] += 0.5 * m[:, j - 1]
    return m


def history_rows(np: Any, a: Any) -> Any:
    history = np.zeros((12, len(a)))
    history[0] = a
    for t in range(1, 12):
        history[t] = 3.2 * history[t - 1] * (1 - history[t - 1])
    return history


def stamps(np: Any, a: Any) -> Any:
    canvas, stamp = np.zeros_like(square(a)), np.ones((4, 4))
    for k in range(500):
        i, j = k * 13 % 60, k * 29 % 60
        canvas[i : i + 4, j : j + 4] += stamp
    return canvas


def loop_over_flat(np: Any, a: Any) -> Any:
    return sum(x for x in square(a).flat if x > 0.5)


def index_flat(np: Any, a: Any) -> Any:
    m = square(a).copy()
    for i in range(2000):
        m.flat[i] = m.flat[i + 1]
    return m


def loop_over_elements(np: Any, a: Any) -> Any:
    return max(x * y for x, y in zip(a, a[1:]))


def base_of_views(np: Any, a: Any) -> Any:
    return sum(a[i : i + 3].base is not None for i in range(3000))


def boundaries(np: Any, a: Any) -> Any:
    u = square(a).copy()
    for _ in range(15):
        u[1:-1, 1:-1] = 0.5 * (u[:-2, 1:-1] + u[1:-1, 2:])
        u[0], u[-1], u[:, 0], u[:, -1] = u[1], 0, u[:, 1], 1
    return u


def diagonals(np: Any, a: Any) -> Any:
    m = square(a).copy()
    for k in range(40):
        np.fill_diagonal(m, np.diag(m) + np.trace(m, k) / len(m))
    return m


def escape_time(np: Any, a: Any) -> Any:
    c = (a * 3 - 2) + 1j * (a[::-1] * 3 - 1.5)
    z, live = np.zeros_like(c), np.ones(len(a), bool)
    for _ in range(25):
        z[live] = z[live] ** 2 + c[live]
        live[live] = np.abs(z[live]) < 2
    return live


def top_few(np: Any, a: Any) -> Any:
    return np.array([a[np.argpartition(a * (1 + k), -5)[-5:]].sum() for k in range(5)])
