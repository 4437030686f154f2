"""Six steps from other fields, which afjit has been tuned with only a little."""

from types import ModuleType

import numpy
from numba import prange

from bench.steps.case import PARTS, Case, Field, State, compiled, inlined, noise, serial

CASES: dict[str, Case] = {}


def neurons(np: ModuleType, s: State) -> None:
    """Neuroscience: Izhikevich neurons, all excited by the share of them that fired."""
    v, u, drive = s[0], s[1], s[2]
    fired = v >= 30
    v[fired] = -65
    u[fired] += 8
    current = drive + 20 * fired.mean()
    v += 0.25 * (0.04 * v**2 + 5 * v + 140 - u + current)
    u += 0.25 * 0.02 * (0.2 * v - u)


@compiled
def neurons_loop(v: Field, u: Field, drive: Field) -> None:
    count = 0
    for i in prange(v.size):
        count += v[i] >= 30
    shared = 20 * count / v.size
    for i in prange(v.size):
        fired = v[i] >= 30
        a, b = -65.0 if fired else v[i], u[i] + (8.0 if fired else 0.0)
        a += 0.25 * (0.04 * a * a + 5 * a + 140 - b + (drive[i] + shared))
        v[i], u[i] = a, b + 0.25 * 0.02 * (0.2 * a - b)


CASES["neurons"] = Case(
    lambda: [
        30 * noise(100_000) - 70,
        4 * noise(100_000, seed=1) - 15,
        4 + 8 * noise(100_000, seed=2),
    ],
    neurons,
    lambda s: neurons_loop(*s),
    2,
)


def orbits(np: ModuleType, s: State) -> None:
    """Astronomy: leapfrog for the stars of a cluster, in a Plummer potential."""
    position, velocity = s[0], s[1]
    position += 0.005 * velocity
    r2 = np.sum(position**2, axis=1, keepdims=True) + 0.25
    velocity -= 0.01 * position / (r2 * np.sqrt(r2))
    position += 0.005 * velocity


@serial
def leapfrog(p: Field, v: Field) -> None:
    for star in range(p.size // 3):
        i = 3 * star
        x, y, z = p[i] + 0.005 * v[i], p[i + 1] + 0.005 * v[i + 1], p[i + 2] + 0.005 * v[i + 2]
        r2 = x * x + y * y + z * z + 0.25
        pull = 0.01 / (r2 * numpy.sqrt(r2))
        vx, vy, vz = v[i] - pull * x, v[i + 1] - pull * y, v[i + 2] - pull * z
        v[i], v[i + 1], v[i + 2] = vx, vy, vz
        p[i], p[i + 1], p[i + 2] = x + 0.005 * vx, y + 0.005 * vy, z + 0.005 * vz


@compiled
def orbits_loop(position: Field, velocity: Field) -> None:
    n = len(position)
    p, v = position.reshape(-1), velocity.reshape(-1)  # a known stride lets the loop vectorise
    for part in prange(PARTS):
        a, b = 3 * (part * n // PARTS), 3 * ((part + 1) * n // PARTS)
        leapfrog(p[a:b], v[a:b])


CASES["orbits"] = Case(
    lambda: [4 * noise(50_000, 3) - 2, 0.8 * noise(50_000, 3, seed=1) - 0.4],
    orbits,
    lambda s: orbits_loop(*s),
    2,
)


def traffic(np: ModuleType, s: State) -> None:
    """Transport: the intelligent driver model, on a ring road."""
    gap, speed, desired = s[0], s[1], s[2]
    closing = speed - np.roll(speed, -1)
    wanted = 2 + np.maximum(0, 1.5 * speed + speed * closing / 2.6)
    acceleration = 1 - (speed / desired) ** 4 - (wanted / gap) ** 2
    speed = np.maximum(speed + 0.1 * acceleration, 0)
    s[0], s[1] = gap + 0.1 * (np.roll(speed, -1) - speed), speed


@inlined
def next_speed(gap: float, speed: float, ahead: float, desired: float) -> float:
    wanted = 2 + max(0.0, 1.5 * speed + speed * (speed - ahead) * (1 / 2.6))
    free, close = (speed / desired) ** 2, wanted / gap
    return max(speed + 0.1 * (1 - free * free - close * close), 0.0)


@serial
def drive_stretch(
    gap: Field, speed: Field, desired: Field, new_gap: Field, new: Field, old: float, next_: float
) -> None:
    """`old` and `next_` are the speeds of the car ahead of the stretch."""
    last = gap.size - 1
    for i in range(last):
        new[i] = next_speed(gap[i], speed[i], speed[i + 1], desired[i])
    new[last] = next_speed(gap[last], speed[last], old, desired[last])
    for i in range(last):
        new_gap[i] = gap[i] + 0.1 * (new[i + 1] - new[i])
    new_gap[last] = gap[last] + 0.1 * (next_ - new[last])


@compiled
def traffic_loop(gap: Field, speed: Field, desired: Field, new_gap: Field, new: Field) -> None:
    n = gap.size
    parts = min(n, PARTS)
    for part in prange(parts):
        a, b = part * n // parts, (part + 1) * n // parts
        k = b % n
        ahead = next_speed(gap[k], speed[k], speed[(k + 1) % n], desired[k])
        drive_stretch(gap[a:b], speed[a:b], desired[a:b], new_gap[a:b], new[a:b], speed[k], ahead)


def traffic_by_hand(s: State) -> None:
    traffic_loop(*s)
    s[:] = s[3], s[4], s[2], s[0], s[1]


CASES["traffic"] = Case(
    lambda: [
        25 + 20 * noise(40_000),
        15 + 3 * noise(40_000, seed=1),
        28 + 8 * noise(40_000, seed=2),
        numpy.zeros(40_000),
        numpy.zeros(40_000),
    ],
    traffic,
    traffic_by_hand,
    2,
)


def diffusion(np: ModuleType, s: State) -> None:
    """Image processing: Perona-Malik smoothing in float32, held near the noisy picture."""
    image, noisy = s[0], s[1]
    padded = np.pad(image, 1, mode="edge")
    flow = np.zeros_like(image)
    for neighbour in padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]:
        difference = neighbour - image
        flow += difference / (1 + (difference / 0.1) ** 2)
    s[0] = image + 0.2 * flow + 0.02 * (noisy - image)


@inlined
def conducted(difference: float) -> float:
    return difference / (numpy.float32(1) + numpy.float32(100) * difference * difference)


@compiled
def diffusion_loop(image: Field, noisy: Field, new: Field, fluxes: Field) -> None:
    """Each flux is computed once for both of its pixels, in bands of rows."""
    n, m = image.shape
    rate, hold, bands = numpy.float32(0.2), numpy.float32(0.02), min(n // 2, PARTS)
    for band in prange(bands):
        first, end = band * n // bands, (band + 1) * n // bands
        above, right = fluxes[first], fluxes[first + 1]
        row, other = image[first], image[max(first - 1, 0)]
        for j in range(m):
            above[j] = conducted(row[j] - other[j])
        for i in range(first, end):
            row, other, target, out = image[i], image[min(i + 1, n - 1)], noisy[i], new[i]
            for j in range(m - 1):
                right[j] = conducted(row[j + 1] - row[j])
            right[m - 1] = 0
            for j in range(m):
                below = conducted(other[j] - row[j])
                out[j] = row[j] + rate * (below - above[j] + right[j]) + hold * (target[j] - row[j])
                above[j] = below
            for j in range(m - 1):
                out[j + 1] -= rate * right[j]


def diffusion_by_hand(s: State) -> None:
    diffusion_loop(*s)
    s[0], s[2] = s[2], s[0]


def diffusion_start() -> State:
    blocks = numpy.kron(noise(12, 16), numpy.ones((40, 40)))
    noisy = (0.8 * blocks + 0.2 * noise(480, 640, seed=1)).astype("float32")
    return [noisy.copy(), noisy, numpy.zeros_like(noisy), numpy.zeros_like(noisy)]


CASES["diffusion"] = Case(diffusion_start, diffusion, diffusion_by_hand, 1)


def spinodal(np: ModuleType, s: State) -> None:
    """Materials: an alloy separates by the Cahn-Hilliard equation, in a periodic box."""

    def laplacian(z: Field) -> Field:
        return sum(np.roll(z, shift, axis) for axis in range(3) for shift in (1, -1)) - 6 * z

    c = s[0]
    potential = c * (c * c - 1) - 0.5 * laplacian(c)
    c += 0.01 * laplacian(potential)


@inlined
def second_difference(z: Field, i: int, j: int, k: int, before: int, after: int) -> float:
    n, m = z.shape[:2]
    up, down = i - 1 if i else n - 1, i + 1 if i < n - 1 else 0
    left, right = j - 1 if j else m - 1, j + 1 if j < m - 1 else 0
    across = z[up, j, k] + z[down, j, k] + z[i, left, k] + z[i, right, k]
    return across + z[i, j, before] + z[i, j, after] - 6 * z[i, j, k]


@inlined
def potential_at(c: Field, i: int, j: int, k: int, before: int, after: int) -> float:
    here = c[i, j, k]
    return here * (here * here - 1) - 0.5 * second_difference(c, i, j, k, before, after)


@compiled
def spinodal_loop(c: Field, potential: Field) -> None:
    n, m, last = c.shape[0], c.shape[1], c.shape[2] - 1
    for plane in prange(n):
        i = numpy.int64(plane)
        for j in range(m):
            for k in range(last - 1):
                potential[i, j, k + 1] = potential_at(c, i, j, k + 1, k, k + 2)
            potential[i, j, 0] = potential_at(c, i, j, 0, last, 1)
            potential[i, j, last] = potential_at(c, i, j, last, last - 1, 0)
    for plane in prange(n):
        i = numpy.int64(plane)
        for j in range(m):
            for k in range(last - 1):
                c[i, j, k + 1] += 0.01 * second_difference(potential, i, j, k + 1, k, k + 2)
            c[i, j, 0] += 0.01 * second_difference(potential, i, j, 0, last, 1)
            c[i, j, last] += 0.01 * second_difference(potential, i, j, last, last - 1, 0)


CASES["spinodal"] = Case(
    lambda: [0.2 * noise(64, 64, 64) - 0.1, numpy.zeros((64, 64, 64))],
    spinodal,
    lambda s: spinodal_loop(*s),
    1,
)


def epidemic(np: ModuleType, s: State) -> None:
    """Epidemiology: an ensemble of SIRS models, each with its own rates, by Runge-Kutta."""
    susceptible, infected, peak, beta, gamma = s

    def rates(x: Field, y: Field) -> tuple[Field, Field]:
        cases = beta * x * y
        return 0.01 * (1 - x - y) - cases, cases - gamma * y

    dt = 0.25
    a1, b1 = rates(susceptible, infected)
    a2, b2 = rates(susceptible + dt / 2 * a1, infected + dt / 2 * b1)
    a3, b3 = rates(susceptible + dt / 2 * a2, infected + dt / 2 * b2)
    a4, b4 = rates(susceptible + dt * a3, infected + dt * b3)
    s[0] = susceptible + dt / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
    s[1] = infected + dt / 6 * (b1 + 2 * b2 + 2 * b3 + b4)
    s[2] = np.maximum(peak, s[1])


@inlined
def sirs(x: float, y: float, beta: float, gamma: float) -> tuple[float, float]:
    cases = beta * x * y
    return 0.01 * (1 - x - y) - cases, cases - gamma * y


@compiled
def epidemic_loop(
    susceptible: Field, infected: Field, peak: Field, beta: Field, gamma: Field
) -> None:
    dt = 0.25
    for i in prange(peak.size):
        x, y, b, g = susceptible[i], infected[i], beta[i], gamma[i]
        a1, b1 = sirs(x, y, b, g)
        a2, b2 = sirs(x + dt / 2 * a1, y + dt / 2 * b1, b, g)
        a3, b3 = sirs(x + dt / 2 * a2, y + dt / 2 * b2, b, g)
        a4, b4 = sirs(x + dt * a3, y + dt * b3, b, g)
        y += dt / 6 * (b1 + 2 * b2 + 2 * b3 + b4)
        susceptible[i] = x + dt / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        infected[i], peak[i] = y, max(peak[i], y)


def epidemic_start() -> State:
    infected = 0.001 + 0.01 * noise(20_000)
    beta, gamma = 0.25 + 0.35 * noise(20_000, seed=1), 0.1 + 0.1 * noise(20_000, seed=2)
    return [1 - infected, infected, infected.copy(), beta, gamma]


CASES["epidemic"] = Case(epidemic_start, epidemic, lambda s: epidemic_loop(*s), 3)
