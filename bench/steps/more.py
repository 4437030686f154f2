"""Six steps from yet other fields, which afjit has been tuned with only a little."""

from types import ModuleType

import numpy
from numba import prange

from bench.steps.case import PARTS, Case, Field, State, compiled, inlined, noise, serial

CASES: dict[str, Case] = {}


def seismic(np: ModuleType, s: State) -> None:
    """Geophysics: sound from a vibrator in layered rock, to fourth order in float32."""
    p, previous, courant2, sponge, clock = s
    laplacian = (
        4 / 3 * (p[1:-3, 2:-2] + p[3:-1, 2:-2] + p[2:-2, 1:-3] + p[2:-2, 3:-1])
        - 1 / 12 * (p[:-4, 2:-2] + p[4:, 2:-2] + p[2:-2, :-4] + p[2:-2, 4:])
        - 5 * p[2:-2, 2:-2]
    )
    inner, new = np.s_[2:-2, 2:-2], np.zeros_like(p)
    new[inner] = sponge[inner] * (
        2 * p[inner] - sponge[inner] * previous[inner] + courant2[inner] * laplacian
    )
    clock += 1
    new[len(p) // 4, p.shape[1] // 2] += np.sin(0.15 * clock[0])
    s[0], s[1] = new, p


@compiled
def seismic_loop(p: Field, previous: Field, courant2: Field, sponge: Field, clock: Field) -> None:
    """The new field replaces the previous one."""
    n, m = p.shape
    near, far = numpy.float32(4 / 3), numpy.float32(1 / 12)
    two, five = numpy.float32(2), numpy.float32(5)
    for i in prange(2, n - 2):
        for k in range(m - 4):
            j = k + 2  # known not to be negative, which lets the loop vectorise
            laplacian = (
                near * (p[i - 1, j] + p[i + 1, j] + p[i, j - 1] + p[i, j + 1])
                - far * (p[i - 2, j] + p[i + 2, j] + p[i, j - 2] + p[i, j + 2])
                - five * p[i, j]
            )
            previous[i, j] = sponge[i, j] * (
                two * p[i, j] - sponge[i, j] * previous[i, j] + courant2[i, j] * laplacian
            )
        previous[i, 0] = previous[i, 1] = previous[i, m - 2] = previous[i, m - 1] = 0
    for j in range(m):
        previous[0, j] = previous[1, j] = previous[n - 2, j] = previous[n - 1, j] = 0
    clock[0] += 1
    previous[n // 4, m // 2] += numpy.sin(0.15 * clock[0])


def seismic_by_hand(s: State) -> None:
    seismic_loop(*s)
    s[0], s[1] = s[1], s[0]


def seismic_start() -> State:
    n, m = 400, 600
    p = numpy.pad(0.01 * (noise(n - 4, m - 4) - 0.5), 2)
    courant = numpy.repeat(0.2 + 0.3 * numpy.sort(noise(8, seed=1)), n // 8)[:, None]
    courant = courant + 0.02 * noise(n, m, seed=2)
    depth = numpy.pad(numpy.zeros((n - 60, m - 60)), 30, "linear_ramp", end_values=1)
    sponge = numpy.exp(-0.1 * depth**2)
    return [field.astype("float32") for field in (p, p, courant**2, sponge)] + [numpy.zeros(1)]


CASES["seismic"] = Case(seismic_start, seismic, seismic_by_hand, 2)


def options(np: ModuleType, s: State) -> None:
    """Finance: a book of American puts, a row each, by explicit differences in the log price."""
    value, strike, volatility, price = s[0], s[1], s[2], s[3]
    dt, dx, rate = 2e-4, 0.01, 0.04
    delta = (value[:, 2:] - value[:, :-2]) / (2 * dx)
    gamma = (value[:, 2:] - 2 * value[:, 1:-1] + value[:, :-2]) / dx**2
    half_variance = 0.5 * volatility**2
    value[:, 1:-1] += dt * (
        half_variance * gamma + (rate - half_variance) * delta - rate * value[:, 1:-1]
    )
    s[0] = np.maximum(value, strike - price)


@compiled
def options_loop(value: Field, strike: Field, volatility: Field, price: Field, new: Field) -> None:
    n, m = value.shape
    dt, dx, rate = 2e-4, 0.01, 0.04
    for i in prange(n):
        k, half_variance = strike[i, 0], 0.5 * volatility[i, 0] ** 2
        for j in range(1, m - 1):
            delta = (value[i, j + 1] - value[i, j - 1]) * (0.5 / dx)
            gamma = (value[i, j + 1] - 2 * value[i, j] + value[i, j - 1]) * (1 / dx**2)
            change = half_variance * gamma + (rate - half_variance) * delta - rate * value[i, j]
            new[i, j] = max(value[i, j] + dt * change, k - price[j])
        new[i, 0] = max(value[i, 0], k - price[0])
        new[i, m - 1] = max(value[i, m - 1], k - price[m - 1])


def options_by_hand(s: State) -> None:
    options_loop(*s)
    s[0], s[4] = s[4], s[0]


def options_start() -> State:
    price = 100 * numpy.exp(0.01 * numpy.arange(-125, 125))
    strike, volatility = 80 + 40 * noise(500, 1), 0.2 + 0.3 * noise(500, 1, seed=1)
    payoff = numpy.maximum(strike - price, 0)
    return [payoff, strike, volatility, price, numpy.zeros_like(payoff)]


CASES["options"] = Case(options_start, options, options_by_hand, 1)


def oscillators(np: ModuleType, s: State) -> None:
    """Chronobiology: Kuramoto's clocks, each drawn towards the mean phase of all."""
    phase, frequency = s[0], s[1]
    cosine, sine = np.cos(phase), np.sin(phase)
    pull = sine.mean() * cosine - cosine.mean() * sine
    s[0] = (phase + 0.05 * (frequency + 0.7 * pull)) % (2 * np.pi)


@compiled
def oscillators_loop(phase: Field, frequency: Field, cosine: Field, sine: Field) -> None:
    n, turn = phase.size, 2 * numpy.pi
    x, y = 0.0, 0.0
    for i in prange(n):
        c, s = numpy.cos(phase[i]), numpy.sin(phase[i])
        cosine[i], sine[i] = c, s
        x += c
        y += s
    mean_cosine, mean_sine = x / n, y / n
    for i in prange(n):
        pull = mean_sine * cosine[i] - mean_cosine * sine[i]
        new = phase[i] + 0.05 * (frequency[i] + 0.7 * pull)
        phase[i] = new - turn * numpy.floor(new * (1 / turn))


CASES["oscillators"] = Case(
    lambda: [
        2 * numpy.pi * noise(60_000),
        0.5 + noise(60_000, seed=1),
        numpy.zeros(60_000),
        numpy.zeros(60_000),
    ],
    oscillators,
    lambda s: oscillators_loop(*s),
    1,
)


def glacier(np: ModuleType, s: State) -> None:
    """Glaciology: shallow ice flows off mountains, fed by snow above the equilibrium line."""
    ice, bed = s[0], s[1]
    dt, dx = 0.02, 200.0
    surface = bed + ice
    along, across = np.diff(surface, axis=0) / dx, np.diff(surface, axis=1) / dx
    corner = 0.25 * (ice[:-1, :-1] + ice[1:, :-1] + ice[:-1, 1:] + ice[1:, 1:])
    slope2 = (0.5 * (along[:, :-1] + along[:, 1:])) ** 2 + (0.5 * (across[:-1] + across[1:])) ** 2
    diffusivity = np.minimum(2e-5 * corner**5 * slope2, 2e5)
    qx = 0.5 * (diffusivity[:, :-1] + diffusivity[:, 1:]) * along[:, 1:-1]
    qy = 0.5 * (diffusivity[:-1] + diffusivity[1:]) * across[1:-1]
    balance = np.clip(0.007 * (surface[1:-1, 1:-1] - 2000), -4, 1)
    ice[1:-1, 1:-1] += dt * ((np.diff(qx, axis=0) + np.diff(qy, axis=1)) / dx + balance)
    ice[ice < 0] = 0


@compiled
def glacier_loop(ice: Field, bed: Field, new: Field, d: Field) -> None:
    """`d` is the diffusivity at the corners of the cells."""
    n, m = ice.shape
    dt, dx = 0.02, 200.0
    for i in prange(n - 1):
        for j in range(m - 1):
            a, b, c, e = ice[i, j], ice[i + 1, j], ice[i, j + 1], ice[i + 1, j + 1]
            corner = 0.25 * (a + b + c + e)
            a, b = a + bed[i, j], b + bed[i + 1, j]
            c, e = c + bed[i, j + 1], e + bed[i + 1, j + 1]
            along, across = (b - a + e - c) * (0.5 / dx), (c - a + e - b) * (0.5 / dx)
            square = corner * corner
            d[i, j] = min(2e-5 * square * square * corner * (along * along + across * across), 2e5)
    for i in prange(1, n - 1):
        for j in range(1, m - 1):
            surface = bed[i, j] + ice[i, j]
            inflow = (
                (d[i, j - 1] + d[i, j]) * (bed[i + 1, j] + ice[i + 1, j] - surface)
                + (d[i - 1, j - 1] + d[i - 1, j]) * (bed[i - 1, j] + ice[i - 1, j] - surface)
                + (d[i - 1, j] + d[i, j]) * (bed[i, j + 1] + ice[i, j + 1] - surface)
                + (d[i - 1, j - 1] + d[i, j - 1]) * (bed[i, j - 1] + ice[i, j - 1] - surface)
            )
            balance = min(max(0.007 * (surface - 2000), -4.0), 1.0)
            new[i, j] = max(ice[i, j] + dt * (inflow * (0.5 / dx**2) + balance), 0.0)


def glacier_by_hand(s: State) -> None:
    glacier_loop(*s)
    s[0], s[2] = s[2], s[0]


def glacier_start() -> State:
    x, y = numpy.ogrid[-1:1:300j, -1:1:300j]
    massif = numpy.exp(-2.5 * (x**2 + y**2))
    bed = 800 + massif * (2000 + 300 * numpy.sin(14 * x) * numpy.cos(11 * y)) + 5 * noise(300, 300)
    ice = numpy.clip(0.4 * (bed - 1700), 0, 150)
    return [ice, bed, ice.copy(), numpy.zeros_like(ice)]


CASES["glacier"] = Case(glacier_start, glacier, glacier_by_hand, 1)


def shocks(np: ModuleType, s: State) -> None:
    """Gas dynamics: Euler's equations in a ring, by Rusanov's flux and the longest stable step."""
    density, momentum, energy = s[0], s[1], s[2]
    velocity = momentum / density
    pressure = 0.4 * (energy - 0.5 * momentum * velocity)
    signal = np.abs(velocity) + np.sqrt(1.4 * pressure / density)
    ratio = 0.8 / signal.max()
    fastest = np.maximum(signal, np.roll(signal, -1))
    fluxes = momentum, momentum * velocity + pressure, (energy + pressure) * velocity
    for k, (q, flux) in enumerate(zip((density, momentum, energy), fluxes)):
        face = 0.5 * (flux + np.roll(flux, -1) - fastest * (np.roll(q, -1) - q))
        s[k] = q - ratio * (face - np.roll(face, 1))


@serial
def signals(density: Field, momentum: Field, energy: Field, velocity: Field, signal: Field) -> int:
    """The bits of the fastest. Positive floats order as integers, whose maximum vectorises."""
    top = 0
    for i in range(density.size):
        volume = 1 / density[i]
        u = momentum[i] * volume
        speed = abs(u) + numpy.sqrt(1.4 * 0.4 * (energy[i] - 0.5 * momentum[i] * u) * volume)
        velocity[i], signal[i] = u, speed
        top = max(top, numpy.float64(speed).view(numpy.int64))
    return top


@inlined
def rusanov(
    density: Field, momentum: Field, energy: Field, velocity: Field, signal: Field, i: int, j: int
) -> tuple[float, float, float]:
    """Twice the fluxes from cell `i` to cell `j`."""
    u, v, fastest = velocity[i], velocity[j], max(signal[i], signal[j])
    p, q = 0.4 * (energy[i] - 0.5 * momentum[i] * u), 0.4 * (energy[j] - 0.5 * momentum[j] * v)
    return (
        momentum[i] + momentum[j] - fastest * (density[j] - density[i]),
        momentum[i] * u + p + momentum[j] * v + q - fastest * (momentum[j] - momentum[i]),
        (energy[i] + p) * u + (energy[j] + q) * v - fastest * (energy[j] - energy[i]),
    )


@compiled
def shocks_loop(
    density: Field,
    momentum: Field,
    energy: Field,
    new_density: Field,
    new_momentum: Field,
    new_energy: Field,
    velocity: Field,
    signal: Field,
) -> None:
    n, top = density.size, 0
    for part in prange(PARTS):
        a, b = part * n // PARTS, (part + 1) * n // PARTS
        top = max(
            top, signals(density[a:b], momentum[a:b], energy[a:b], velocity[a:b], signal[a:b])
        )
    half = 0.4 / numpy.int64(top).view(numpy.float64)

    def advance(before: int, i: int, after: int) -> None:
        into = rusanov(density, momentum, energy, velocity, signal, before, i)
        out = rusanov(density, momentum, energy, velocity, signal, i, after)
        new_density[i] = density[i] - half * (out[0] - into[0])
        new_momentum[i] = momentum[i] - half * (out[1] - into[1])
        new_energy[i] = energy[i] - half * (out[2] - into[2])

    for i in prange(n - 2):
        advance(i, i + numpy.uint64(1), i + numpy.uint64(2))
    advance(n - 1, 0, 1)
    advance(n - 2, n - 1, 0)


def shocks_by_hand(s: State) -> None:
    shocks_loop(*s)
    s[:6] = s[3:6] + s[:3]


def shocks_start() -> State:
    density, velocity, pressure = (numpy.repeat(noise(80, seed=k), 1000) for k in range(3))
    density, velocity, pressure = 0.2 + density, velocity - 0.5, 0.2 + pressure
    energy = pressure / 0.4 + 0.5 * density * velocity**2
    return [density, density * velocity, energy] + [numpy.zeros(80_000) for _ in range(5)]


CASES["shocks"] = Case(shocks_start, shocks, shocks_by_hand, 3)


def catchment(np: ModuleType, s: State) -> None:
    """Hydrology: a day of snow, soil moisture and groundwater in each cell of a river basin."""
    snow, soil, ground, height, capacity, day = s[:6]
    day += 1
    temperature = 14 + 12 * np.sin(0.63 * day[0]) - 0.0065 * height
    falling = 4 * (1 + np.sin(0.9 * day[0])) * (0.5 + height / 4000)
    frozen = temperature < 0
    snow[frozen] += falling[frozen]
    melt = np.clip(3 * temperature, 0, snow)
    snow -= melt
    water = np.where(frozen, 0, falling) + melt
    wetness = soil / capacity
    recharge = water * wetness**2
    evaporation = 0.2 * np.maximum(temperature, 0) * (1 - np.exp(-3 * wetness))
    soil += water - recharge - evaporation
    ground += recharge - 0.02 * ground - 0.2 * np.maximum(ground - 60, 0)


@serial
def water_cells(
    snow: Field,
    soil: Field,
    ground: Field,
    height: Field,
    capacity: Field,
    decay: Field,
    warmth: float,
    storm: float,
) -> None:
    """The exponential has a loop of its own, so that the rest vectorises."""
    for i in range(snow.size):
        decay[i] = numpy.exp(-3 * soil[i] / capacity[i]) if warmth > 0.0065 * height[i] else 1.0
    for i in range(snow.size):
        temperature, falling = warmth - 0.0065 * height[i], storm * (0.5 + height[i] * (1 / 4000))
        frozen = temperature < 0
        pack = snow[i] + (falling if frozen else 0.0)
        melt = min(max(3 * temperature, 0.0), pack)
        water, wetness = (0.0 if frozen else falling) + melt, soil[i] / capacity[i]
        recharge = water * wetness * wetness
        snow[i] = pack - melt
        soil[i] += water - recharge - 0.2 * max(temperature, 0.0) * (1 - decay[i])
        ground[i] += recharge - 0.02 * ground[i] - 0.2 * max(ground[i] - 60, 0.0)


@compiled
def catchment_loop(
    snow: Field,
    soil: Field,
    ground: Field,
    height: Field,
    capacity: Field,
    day: Field,
    decay: Field,
) -> None:
    day[0] += 1
    warmth = 14 + 12 * numpy.sin(0.63 * day[0])
    storm = 4 * (1 + numpy.sin(0.9 * day[0]))
    for i in prange(len(snow)):
        water_cells(snow[i], soil[i], ground[i], height[i], capacity[i], decay[i], warmth, storm)


def catchment_start() -> State:
    x, y = numpy.ogrid[0:1:320j, 0:1:320j]
    height = 1400 + 1100 * numpy.sin(9 * x + 1) * numpy.cos(7 * y) + 200 * noise(320, 320)
    capacity = 200 + 150 * noise(320, 320, seed=1)
    snow, ground = 20 * noise(320, 320, seed=2), 20 + 60 * noise(320, 320, seed=3)
    return [snow, 0.6 * capacity, ground, height, capacity, numpy.zeros(1), numpy.zeros_like(snow)]


CASES["catchment"] = Case(catchment_start, catchment, lambda s: catchment_loop(*s), 3)
