"""Steps of data analysis and simulation."""

from typing import Any

from bench.idioms.shapes import rows, square


def drawdown(np: Any, a: Any) -> Any:
    price = 100 * np.cumprod(1 + (a - 0.5) / 1000)
    return (1 - price / np.maximum.accumulate(price)).max()


def local_peaks(np: Any, a: Any) -> Any:
    return np.flatnonzero((a[1:-1] > a[:-2]) & (a[1:-1] > a[2:])) + 1


def run_lengths(np: Any, a: Any) -> Any:
    edges = np.nonzero(np.diff(np.concatenate(([0], (a > 0.3).astype(int), [0]))))[0]
    return edges[1::2] - edges[::2]


def forward_fill(np: Any, a: Any) -> Any:
    places = np.where(a > 0.2, np.arange(len(a)), 0)
    np.maximum.accumulate(places, out=places)
    return a[places]


def standard_columns(np: Any, a: Any) -> Any:
    table = rows(a, 20).copy()
    for j in range(20):
        table[:, j] = (table[:, j] - table[:, j].mean()) / table[:, j].std()
    return table


def trimmed_mean(np: Any, a: Any) -> Any:
    low, high = np.percentile(a, [5, 95])
    return a[(a >= low) & (a <= high)].mean()


def ranks(np: Any, a: Any) -> Any:
    return np.argsort(np.argsort(a)) / len(a)


def confusion_matrix(np: Any, a: Any) -> Any:
    truth, guess = (a * 5).astype(int), (a[::-1] * 5).astype(int)
    return np.array([[np.sum((truth == i) & (guess == j)) for j in range(5)] for i in range(5)])


def folds_of_data(np: Any, a: Any) -> Any:
    parts = np.array_split(rows(a, 10), 5)
    return np.array([np.vstack(parts[:k] + parts[k + 1 :]).mean(axis=0) for k in range(5)])


def block_means(np: Any, a: Any) -> Any:
    m = square(a)
    side = len(m) // 4
    return m[: 4 * side, : 4 * side].reshape(side, 4, side, 4).mean(axis=(1, 3))


def gram_schmidt(np: Any, a: Any) -> Any:
    basis: list[Any] = []
    for v in a.reshape(10, -1):
        for u in basis:
            v = v - np.dot(u, v) * u
        basis.append(v / np.sqrt(np.dot(v, v)))
    return np.array(basis)


def bisection(np: Any, a: Any) -> Any:
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        if np.count_nonzero(a < middle) < len(a) // 3:
            low = middle
        else:
            high = middle
    return low


def bouncing_balls(np: Any, a: Any) -> Any:
    x, v = a.copy(), a[::-1] - 0.5
    for _ in range(20):
        x += 0.1 * v
        v[(x < 0) | (x > 1)] *= -1
    return x


def event_times(np: Any, a: Any) -> Any:
    rates, now = a.copy(), 0.0
    for i in range(30):
        total = np.cumsum(rates)
        chosen = np.searchsorted(total, total[-1] * (i + 0.5) / 30)
        rates[chosen] *= 0.5
        now += 1 / total[-1]
    return now


def one_row_at_a_time(np: Any, a: Any) -> Any:
    m = square(a)
    best = m[0].copy()
    for row in m[1:]:
        best = row + np.minimum(best, np.minimum(np.r_[best[1:], np.inf], np.r_[np.inf, best[:-1]]))
    return best


def unit_vectors(np: Any, a: Any) -> Any:
    points = rows(a, 3) - 0.5
    return np.cross(points / np.linalg.norm(points, axis=1)[:, None], [0.0, 0.0, 1.0])


def grey_levels(np: Any, a: Any) -> Any:
    image = (square(a) ** 2 * 255).astype(np.uint8)
    share = np.bincount(image.ravel(), minlength=256).cumsum() / image.size
    return (share * 255).astype(np.uint8)[image]


def unique_pairs(np: Any, a: Any) -> Any:
    pairs = np.sort((rows(a[: len(a) // 5], 2) * 40).astype(int), axis=1)
    return np.unique(pairs, axis=0, return_counts=True)[1]


def correlations(np: Any, a: Any) -> Any:
    table = rows(a, 8)
    return np.array([np.corrcoef(table[:, 0], table[:, j])[0, 1] for j in range(1, 8)])


def mirrored(np: Any, a: Any) -> Any:
    m = square(a)
    upper = np.triu(m, 1)
    return np.rot90(np.pad(upper + upper.T, 2, "reflect"))[::2, ::2].copy()
