"""Six steps from six more fields, first measured before afjit had been tuned with them."""

from types import ModuleType

import numba
import numpy
from numba import prange

from bench.steps.case import PARTS, Case, Field, State, compiled, inlined, noise, serial

CASES: dict[str, Case] = {}


def tides(np: ModuleType, s: State) -> None:
    """Oceanography: long waves in a closed basin, on a staggered grid, with bottom friction."""
    level, u, v, depth = s
    u[:, :-1] = 0.999 * u[:, :-1] - 0.02 * np.diff(level, axis=1)
    v[:-1] = 0.999 * v[:-1] - 0.02 * np.diff(level, axis=0)
    outflow = u + v
    outflow[:, 1:] -= u[:, :-1]
    outflow[1:] -= v[:-1]
    level -= 0.1 * depth * outflow


@compiled
def tides_loop(level: Field, u: Field, v: Field, depth: Field) -> None:
    n, m = level.shape
    for i in prange(n):
        for j in range(m - 1):
            u[i, j] = 0.999 * u[i, j] - 0.02 * (level[i, j + 1] - level[i, j])
        if i < n - 1:
            for j in range(m):
                v[i, j] = 0.999 * v[i, j] - 0.02 * (level[i + 1, j] - level[i, j])
    for line in prange(n):
        i = numpy.int64(line)
        here, above, is_inside = level[i], v[max(i - 1, 0)], 1.0 * (i > 0)
        here[0] -= 0.1 * depth[i, 0] * (u[i, 0] + v[i, 0] - is_inside * above[0])
        for k in range(m - 1):
            j = k + 1
            here[j] -= 0.1 * depth[i, j] * (u[i, j] + v[i, j] - u[i, k] - is_inside * above[j])


def tides_start() -> State:
    still = numpy.zeros((300, 400))
    return [noise(300, 400) - 0.5, still, still.copy(), 20 + 30 * noise(300, 400, seed=1)]


CASES["tides"] = Case(tides_start, tides, lambda s: tides_loop(*s), 3)


def spins(np: ModuleType, s: State) -> None:
    """Magnetism: the spins of a film precess about their neighbours and a field, and are damped."""
    x, y, z = s[:3]

    def exchange(m: Field) -> Field:
        return np.roll(m, 1, 0) + np.roll(m, -1, 0) + np.roll(m, 1, 1) + np.roll(m, -1, 1)

    a, b, c = exchange(x), exchange(y), exchange(z) + 0.5
    along = x * a + y * b + z * c
    new = (
        x - 0.02 * (y * c - z * b + 0.1 * (along * x - a)),
        y - 0.02 * (z * a - x * c + 0.1 * (along * y - b)),
        z - 0.02 * (x * b - y * a + 0.1 * (along * z - c)),
    )
    length = np.sqrt(sum(part**2 for part in new))
    s[:3] = [part / length for part in new]


@inlined
def turned(
    x: float, y: float, z: float, a: float, b: float, c: float
) -> tuple[float, float, float]:
    along = x * a + y * b + z * c
    p = x - 0.02 * (y * c - z * b + 0.1 * (along * x - a))
    q = y - 0.02 * (z * a - x * c + 0.1 * (along * y - b))
    r = z - 0.02 * (x * b - y * a + 0.1 * (along * z - c))
    scale = 1 / numpy.sqrt(p * p + q * q + r * r)
    return p * scale, q * scale, r * scale


@serial
def neighbours(field: Field, i: int, out: Field) -> None:
    n, m = field.shape
    row, above, below = field[i], field[(i + n - 1) % n], field[(i + 1) % n]
    for j in range(m - 2):
        out[j + 1] = above[j + 1] + below[j + 1] + row[j] + row[j + 2]
    out[0] = above[0] + below[0] + row[m - 1] + row[1]
    out[m - 1] = above[m - 1] + below[m - 1] + row[m - 2] + row[0]


@serial
def turn_row(x: Field, y: Field, z: Field, a: Field, b: Field, c: Field) -> None:
    """The new spins replace the sums of the neighbours."""
    for j in range(x.size):
        a[j], b[j], c[j] = turned(x[j], y[j], z[j], a[j], b[j], c[j] + 0.5)


@compiled
def spins_loop(x: Field, y: Field, z: Field, a: Field, b: Field, c: Field) -> None:
    for line in prange(len(x)):
        i = numpy.int64(line)
        neighbours(x, i, a[i])
        neighbours(y, i, b[i])
        neighbours(z, i, c[i])
        turn_row(x[i], y[i], z[i], a[i], b[i], c[i])


def spins_by_hand(s: State) -> None:
    spins_loop(*s)
    s[:] = s[3:] + s[:3]


def spins_start() -> State:
    parts = noise(3, 256, 256) - 0.5
    return [*parts / numpy.linalg.norm(parts, axis=0), *numpy.zeros_like(parts)]


CASES["spins"] = Case(spins_start, spins, spins_by_hand, 3)


def adam(np: ModuleType, s: State) -> None:
    """Machine learning: Adam with weight decay and clipped gradients, on a bowl in float32."""
    weights, mean, square, best, curvature = s
    gradient = np.clip(curvature * (weights - best), -1, 1) + 0.01
    mean *= 0.9
    mean += 0.1 * gradient
    square *= 0.999
    square += 0.001 * gradient**2
    weights -= 0.001 * (mean / (np.sqrt(square) + 1e-3) + 0.01 * weights)


@compiled
def adam_loop(weights: Field, mean: Field, square: Field, best: Field, curvature: Field) -> None:
    f = numpy.float32
    for i in prange(weights.size):
        gradient = min(max(curvature[i] * (weights[i] - best[i]), f(-1)), f(1)) + f(0.01)
        m = f(0.9) * mean[i] + f(0.1) * gradient
        v = f(0.999) * square[i] + f(0.001) * gradient * gradient
        mean[i], square[i] = m, v
        weights[i] -= f(0.001) * (m / (numpy.sqrt(v) + f(1e-3)) + f(0.01) * weights[i])


def adam_start() -> State:
    n = 400_000
    fields = noise(n), numpy.zeros(n), numpy.ones(n), 4 * noise(n, seed=1), 2 * noise(n, seed=2)
    return [field.astype("float32") for field in fields]


CASES["adam"] = Case(adam_start, adam, lambda s: adam_loop(*s), 3)


def flame(np: ModuleType, s: State) -> None:
    """Combustion: heat and fuel diffuse in a fed burner, and react at Arrhenius's rate."""
    heat, fuel = s[:2]

    def laplacian(z: Field) -> Field:
        return z[:-2, 1:-1] + z[2:, 1:-1] + z[1:-1, :-2] + z[1:-1, 2:] - 4 * z[1:-1, 1:-1]

    t, y = heat[1:-1, 1:-1], fuel[1:-1, 1:-1]
    rate = 0.5 * y * np.exp(-4 / t)
    t += 0.2 * laplacian(heat) + 3 * rate - 0.01 * (t - 1)
    y += 0.1 * laplacian(fuel) - rate + 0.01 * (1 - y)


@serial
def burn_row(heat: Field, fuel: Field, new_heat: Field, new_fuel: Field, i: int) -> None:
    """The exponential has a loop of its own, so that the rest vectorises."""
    m, t, y = heat.shape[1], heat[i], fuel[i]
    for j in range(1, m - 1):
        new_fuel[i, j] = numpy.exp(-4 / t[j])
    for k in range(m - 2):
        j = k + 1
        rate = 0.5 * y[j] * new_fuel[i, j]
        spread = heat[i - 1, j] + heat[i + 1, j] + t[j - 1] + t[j + 1] - 4 * t[j]
        new_heat[i, j] = t[j] + 0.2 * spread + 3 * rate - 0.01 * (t[j] - 1)
        spread = fuel[i - 1, j] + fuel[i + 1, j] + y[j - 1] + y[j + 1] - 4 * y[j]
        new_fuel[i, j] = y[j] + 0.1 * spread - rate + 0.01 * (1 - y[j])


@compiled
def flame_loop(heat: Field, fuel: Field, new_heat: Field, new_fuel: Field) -> None:
    for i in prange(1, len(heat) - 1):
        burn_row(heat, fuel, new_heat, new_fuel, numpy.int64(i))


def flame_by_hand(s: State) -> None:
    flame_loop(*s)
    s[:] = s[2:] + s[:2]


def flame_start() -> State:
    heat, fuel = 1 + 2 * noise(200, 400), noise(200, 400, seed=1)
    return [heat, fuel, heat.copy(), fuel.copy()]


CASES["flame"] = Case(flame_start, flame, flame_by_hand, 2)


def sandpile(np: ModuleType, s: State) -> None:
    """Statistical physics: cells with four grains or more topple, under a steady rain of sand."""
    grains, rain = s[:2]
    topples = grains >> 2
    grains &= 3
    grains[1:] += topples[:-1]
    grains[:-1] += topples[1:]
    grains[:, 1:] += topples[:, :-1]
    grains[:, :-1] += topples[:, 1:]
    grains += rain


@serial
def topple_row(grains: Field, rain: Field, out: Field, i: int) -> None:
    n, m = grains.shape
    row, above, below = grains[i], grains[max(i - 1, 0)], grains[min(i + 1, n - 1)]
    up, down = numpy.int32(-(i > 0)), numpy.int32(-(i < n - 1))
    for j in range(m - 2):
        across = (above[j + 1] >> 2 & up) + (below[j + 1] >> 2 & down)
        out[j + 1] = (row[j + 1] & 3) + across + (row[j] >> 2) + (row[j + 2] >> 2) + rain[j + 1]
    for j, beside in (0, 1), (m - 1, m - 2):
        across = (above[j] >> 2 & up) + (below[j] >> 2 & down)
        out[j] = (row[j] & 3) + across + (row[beside] >> 2) + rain[j]


@compiled
def sandpile_loop(grains: Field, rain: Field, new: Field) -> None:
    for i in prange(len(grains)):
        topple_row(grains, rain[i], new[i], numpy.int64(i))


def sandpile_by_hand(s: State) -> None:
    sandpile_loop(*s)
    s[0], s[2] = s[2], s[0]


def sandpile_start() -> State:
    grains, rain = 8 * noise(500, 500), noise(500, 500, seed=1) < 0.001
    return [field.astype("int32") for field in (grains, rain, grains)]


CASES["sandpile"] = Case(sandpile_start, sandpile, sandpile_by_hand, 1)


def economy(np: ModuleType, s: State) -> None:
    """Economics: households earn, pay a progressive tax, share its proceeds, and consume."""
    wealth, wage, thrift = s
    income = wage + 0.03 * wealth
    tax = np.where(income > 2, 0.4 * income - 0.5, 0.15 * income)
    cash = wealth + income - tax + tax.mean()
    wealth[:] = np.maximum(cash - np.maximum(0.6, (1 - thrift) * cash), 0)


@inlined
def taxed(income: float) -> float:
    return 0.4 * income - 0.5 if income > 2 else 0.15 * income


@numba.njit(fastmath={"reassoc"})
def taxes(wealth: Field, wage: Field) -> float:
    total = 0.0
    for i in range(wealth.size):
        total += taxed(wage[i] + 0.03 * wealth[i])
    return total


@compiled
def economy_loop(wealth: Field, wage: Field, thrift: Field) -> None:
    n, total = wealth.size, 0.0
    for part in prange(PARTS):
        a, b = part * n // PARTS, (part + 1) * n // PARTS
        total += taxes(wealth[a:b], wage[a:b])
    share = total / n
    for i in prange(n):
        income = wage[i] + 0.03 * wealth[i]
        cash = wealth[i] + income - taxed(income) + share
        wealth[i] = max(cash - max(0.6, (1 - thrift[i]) * cash), 0.0)


CASES["economy"] = Case(
    lambda: [20 * noise(150_000), 3 * noise(150_000, seed=1), 0.8 + 0.15 * noise(150_000, seed=2)],
    economy,
    lambda s: economy_loop(*s),
    1,
)
