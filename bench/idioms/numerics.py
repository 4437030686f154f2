"""Single calls and short loops from numerical scripts."""

from typing import Any

from bench.idioms.shapes import rows, square


def one_addition(np: Any, a: Any) -> Any:
    return np.array([(a + k)[k] for k in range(40)])


def in_place(np: Any, a: Any) -> Any:
    a = a.copy()
    for _ in range(30):
        a *= 0.5
        np.add(a, 1, out=a)
    return a


def dot_products(np: Any, a: Any) -> Any:
    return sum(np.dot(a, a) + np.linalg.norm(a) for _ in range(30))


def power_iteration(np: Any, a: Any) -> Any:
    m = square(a)
    v = np.ones(len(m))
    for _ in range(40):
        v = m @ v
        v /= np.linalg.norm(v)
    return v


def conjugate_gradient(np: Any, a: Any) -> Any:
    x, r = np.zeros_like(a), a.copy()
    p, old = r.copy(), r @ r
    for _ in range(12):
        q = 2.5 * p - np.roll(p, 1) - np.roll(p, -1)
        step = old / (p @ q)
        x += step * p
        r -= step * q
        new = r @ r
        p, old = r + new / old * p, new
    return x


def rotate_points(np: Any, a: Any) -> Any:
    points, turn = rows(a, 3), np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    for _ in range(15):
        points = points @ turn.T
    return points


def histograms(np: Any, a: Any) -> Any:
    return sum(np.histogram(a * k, bins=50)[0] for k in range(1, 5))


def interpolation(np: Any, a: Any) -> Any:
    x = np.linspace(0, 1, len(a))
    return np.interp(x, x[::10], a[::10]) + np.interp(a, x[::500], a[::500])


def digitized(np: Any, a: Any) -> Any:
    return np.bincount(np.digitize(np.sort(a), np.linspace(0, 1, 200)))


def smoothing(np: Any, a: Any) -> Any:
    for _ in range(5):
        a = np.convolve(a, np.ones(5) / 5, "same")
    return np.gradient(a)


def random_walk(np: Any, a: Any) -> Any:
    walk = np.cumsum(a - 0.5)
    return (np.maximum.accumulate(walk) - walk).max()


def summary(np: Any, a: Any) -> Any:
    return np.array([a.mean(), a.std(), np.median(a), np.percentile(a, 90), np.ptp(a)])


def counting(np: Any, a: Any) -> Any:
    high = a > 0.5
    return sum(int(np.count_nonzero(high[i:])) for i in range(100))


def small_draws(np: Any, a: Any) -> Any:
    rng = np.random.default_rng(1)
    return sum(a[rng.integers(len(a))] * rng.normal() + rng.random(3)[0] for _ in range(500))


def line_fit(np: Any, a: Any) -> Any:
    x = np.arange(len(a)) / len(a)
    return np.polyval(np.polyfit(x, a, 2), x)


def spectrum(np: Any, a: Any) -> Any:
    power = np.abs(np.fft.rfft(a * np.hanning(len(a)))) ** 2
    return np.fft.rfftfreq(len(a))[np.argmax(power[5:])]


def grids(np: Any, a: Any) -> Any:
    x, y = np.meshgrid(square(a)[0], square(a)[1])
    return np.triu(np.hypot(x, y)).T.copy()


def membership(np: Any, a: Any) -> Any:
    keys = (a * 5000).astype(int)
    return np.isin(keys, keys[:100]).sum() + len(np.unique(keys))


def tiled(np: Any, a: Any) -> Any:
    return np.repeat(a[::4], 4) + np.tile(a[:4], len(a) // 4)
