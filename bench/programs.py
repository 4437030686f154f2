"""Ten everyday NumPy programs: finance, physics, machine learning, remote sensing and analytics.

Each takes the array namespace as its first argument, and may modify its input arrays.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy


def implied_volatility_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    n = 420_000
    spot = rng.uniform(60.0, 140.0, n)
    strike = spot * rng.uniform(0.85, 1.2, n)
    expiry = rng.uniform(0.25, 2.0, n)
    vol = rng.uniform(0.15, 0.55, n)
    is_call = rng.random(n) < 0.55
    markup = rng.uniform(1.0, 1.04, n)
    return spot, strike, expiry, vol, is_call, markup


def implied_volatility(
    np: ModuleType, spot: Any, strike: Any, expiry: Any, vol: Any, is_call: Any, markup: Any
) -> tuple[Any, ...]:
    """Price an option book with Black-Scholes, then solve for the quotes' implied volatility."""
    rate = 0.03

    def norm_pdf(x: Any) -> Any:
        return np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi)

    def norm_cdf(x: Any) -> Any:
        # Abramowitz and Stegun 26.2.17
        k = 1.0 / (1.0 + 0.2316419 * np.abs(x))
        poly = k * (
            0.319381530
            + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
        )
        tail = norm_pdf(x) * poly
        return np.where(x > 0, 1.0 - tail, tail)

    def black_scholes(sigma: Any) -> Any:
        sqrt_t = np.sqrt(expiry)
        d1 = (np.log(spot / strike) + (rate + 0.5 * sigma**2) * expiry) / (sigma * sqrt_t)
        d2 = d1 - sigma * sqrt_t
        pv_strike = strike * np.exp(-rate * expiry)
        call = spot * norm_cdf(d1) - pv_strike * norm_cdf(d2)
        price = np.where(is_call, call, call - spot + pv_strike)
        vega = spot * norm_pdf(d1) * sqrt_t
        return price, vega, d1

    fair, _, _ = black_scholes(vol)
    quote = fair * markup

    sigma = np.full_like(quote, 0.4)
    for _ in range(30):
        price, vega, d1 = black_scholes(sigma)
        error = price - quote
        if np.max(np.abs(error)) < 1e-7:
            break
        sigma -= error / vega
        np.clip(sigma, 0.01, 3.0, out=sigma)

    delta = norm_cdf(d1)
    delta[~is_call] -= 1.0
    gamma = norm_pdf(d1) / (spot * sigma * np.sqrt(expiry))
    return fair, sigma, delta, gamma, vega


def lattice_boltzmann_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    ny, nx = 128, 384
    y, x = numpy.mgrid[:ny, :nx]
    solid = (x - nx / 4) ** 2 + (y - ny / 2 - 2) ** 2 < (ny / 9) ** 2
    solid[[0, -1], :] = True
    density = 1.0 + 1e-3 * rng.standard_normal((ny, nx))
    return density, solid


def lattice_boltzmann(np: ModuleType, density: Any, solid: Any) -> tuple[Any, ...]:
    """D2Q9 BGK channel flow past a cylinder, with bounce-back walls and a fixed inflow."""
    cx = [0, 1, 0, -1, 0, 1, -1, -1, 1]
    cy = [0, 0, 1, 0, -1, 1, 1, -1, -1]
    opposite = [0, 3, 4, 1, 2, 7, 8, 5, 6]
    weights = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
    ex = np.array(cx)[:, None, None]
    ey = np.array(cy)[:, None, None]
    tau, u_in = 0.7, 0.06

    def equilibrium(rho: Any, ux: Any, uy: Any) -> Any:
        usq = 1.5 * (ux**2 + uy**2)
        feq = np.empty((9,) + rho.shape)
        for i in range(9):
            cu = 3 * (cx[i] * ux + cy[i] * uy)
            feq[i] = weights[i] * rho * (1 + cu + 0.5 * cu**2 - usq)
        return feq

    f = equilibrium(density, np.full(density.shape, u_in), np.zeros_like(density))
    inflow = f[:, :, 0].copy()

    for _ in range(85):
        rho = f.sum(axis=0)
        ux = np.sum(f * ex, axis=0) / rho
        uy = np.sum(f * ey, axis=0) / rho

        bounced = f[:, solid][opposite]
        f += (equilibrium(rho, ux, uy) - f) / tau
        f[:, solid] = bounced

        for i in range(9):
            f[i] = np.roll(f[i], (cy[i], cx[i]), axis=(0, 1))
        f[:, :, 0] = inflow
        f[:, :, -1] = f[:, :, -2]

    ux[solid] = 0
    uy[solid] = 0
    vorticity = np.gradient(uy, axis=1) - np.gradient(ux, axis=0)
    return rho, ux, uy, vorticity


def gray_scott_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    n = 400
    u = numpy.ones((n, n), dtype=numpy.float32)
    v = numpy.zeros((n, n), dtype=numpy.float32)
    for row, col in rng.integers(0, n - 16, (40, 2)):
        u[row : row + 16, col : col + 16] = 0.5
        v[row : row + 16, col : col + 16] = 0.25
    v += 0.01 * rng.random((n, n), dtype=numpy.float32)
    return u, v


def gray_scott(np: ModuleType, u: Any, v: Any) -> tuple[Any, ...]:
    """Gray-Scott reaction-diffusion on a periodic float32 grid, keeping thumbnail frames."""
    du, dv, feed, kill = 0.16, 0.08, 0.035, 0.060

    def laplacian(a: Any) -> Any:
        return (
            np.roll(a, 1, axis=0)
            + np.roll(a, -1, axis=0)
            + np.roll(a, 1, axis=1)
            + np.roll(a, -1, axis=1)
            - 4 * a
        )

    frames = []
    for step in range(160):
        reaction = u * v * v
        u += du * laplacian(u) - reaction + feed * (1 - u)
        v += dv * laplacian(v) + reaction - (feed + kill) * v
        if step % 20 == 0:
            frames.append(v[::4, ::4].copy())
    return u, v, np.stack(frames)


def game_of_life_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    return ((rng.random((1000, 1000)) < 0.35).astype(numpy.uint8),)


def game_of_life(np: ModuleType, board: Any) -> tuple[Any, ...]:
    """Conway's Life with dead borders, tracking the population and the age of every cell."""
    age = np.zeros(board.shape, dtype=np.int32)
    population = []
    for _ in range(75):
        p = np.pad(board, 1)
        neighbours = (
            p[:-2, :-2]
            + p[:-2, 1:-1]
            + p[:-2, 2:]
            + p[1:-1, :-2]
            + p[1:-1, 2:]
            + p[2:, :-2]
            + p[2:, 1:-1]
            + p[2:, 2:]
        )
        born = (board == 0) & (neighbours == 3)
        survives = (board == 1) & ((neighbours == 2) | (neighbours == 3))
        board[...] = 0
        board[born | survives] = 1
        age = np.where(survives, age + 1, 0)
        population.append(np.count_nonzero(board))
        if population[-1] == 0:
            break
    return board, age, np.array(population)


def nbody_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    n = 540
    pos = rng.standard_normal((n, 3))
    vel = 0.3 * rng.standard_normal((n, 3))
    mass = rng.uniform(0.5, 1.5, n) / n
    return pos, vel, mass


def nbody(np: ModuleType, pos: Any, vel: Any, mass: Any) -> tuple[Any, ...]:
    """Leapfrog integration of a softened star cluster by direct summation, with energy checks."""
    dt, softening = 0.01, 0.1

    def acceleration() -> Any:
        sep = pos[np.newaxis, :, :] - pos[:, np.newaxis, :]
        r2 = np.sum(sep**2, axis=-1) + softening**2
        inv_r3 = r2**-1.5
        np.fill_diagonal(inv_r3, 0.0)
        return np.einsum("ij,ijk->ik", inv_r3 * mass, sep)

    def energy() -> Any:
        kinetic = 0.5 * np.sum(mass[:, None] * vel**2)
        r = np.linalg.norm(pos[:, None] - pos, axis=2)
        pair = np.outer(mass, mass) / np.sqrt(r**2 + softening**2)
        return kinetic - np.triu(pair, k=1).sum()

    vel -= np.average(vel, axis=0, weights=mass)
    energies = [energy()]
    acc = acceleration()
    for step in range(1, 17):
        vel += 0.5 * dt * acc
        pos += dt * vel
        acc = acceleration()
        vel += 0.5 * dt * acc
        if step % 8 == 0:
            energies.append(energy())
    angular_momentum = (mass[:, None] * np.cross(pos, vel)).sum(axis=0)
    return pos, vel, np.array(energies), angular_momentum


def kmeans_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    n, dim, k = 38_000, 8, 12
    true_centres = rng.normal(0.0, 2.5, (k, dim))
    points = true_centres[rng.integers(0, k, n)] + rng.standard_normal((n, dim))
    points *= rng.uniform(0.5, 20.0, dim)
    return points, rng.choice(n, k, replace=False)


def kmeans(np: ModuleType, points: Any, seeds: Any) -> tuple[Any, ...]:
    """Lloyd's k-means on standardised features, stopping when the centres settle."""
    points -= points.mean(axis=0)
    points /= points.std(axis=0)
    centres = points[seeds]
    k = len(centres)

    for _ in range(15):
        dist2 = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        labels = dist2.argmin(axis=1)
        updated = centres.copy()
        for j in range(k):
            members = labels == j
            if members.any():
                updated[j] = points[members].mean(axis=0)
        shift = np.linalg.norm(updated - centres)
        centres = updated
        if shift < 1e-6:
            break

    inertia = dist2[np.arange(len(points)), labels].sum()
    sizes = np.bincount(labels, minlength=k)
    return centres, labels, sizes, np.asarray(inertia)


def transformer_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    batch, length, width, vocab, layers = 18, 256, 128, 1000, 3

    def weights(*shape: int) -> Any:
        return (rng.standard_normal(shape) / shape[-2] ** 0.5).astype(numpy.float32)

    tokens = rng.integers(0, vocab, (batch, length + 1))
    embedding = (0.1 * rng.standard_normal((vocab, width))).astype(numpy.float32)
    gain = rng.uniform(0.8, 1.2, (layers, 2, width)).astype(numpy.float32)
    return (
        tokens,
        embedding,
        gain,
        weights(layers, width, 3 * width),
        weights(layers, width, width),
        weights(layers, width, 4 * width),
        weights(layers, 4 * width, width),
    )


def transformer(
    np: ModuleType,
    tokens: Any,
    embedding: Any,
    gain: Any,
    w_qkv: Any,
    w_out: Any,
    w_up: Any,
    w_down: Any,
) -> tuple[Any, ...]:
    """Float32 forward pass of a small causal transformer, with per-token cross-entropy."""
    heads = 4

    def layernorm(x: Any) -> Any:
        return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)

    def softmax(x: Any) -> Any:
        e = np.exp(x - x.max(axis=-1, keepdims=True))
        return e / e.sum(axis=-1, keepdims=True)

    def gelu(x: Any) -> Any:
        return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    context, targets = tokens[:, :-1], tokens[:, 1:]
    batch, length = context.shape
    width = embedding.shape[1]

    x = embedding[context]
    angle = np.arange(length)[:, None] / 10000 ** (np.arange(0, width, 2) / width)
    x[..., 0::2] += 0.1 * np.sin(angle)
    x[..., 1::2] += 0.1 * np.cos(angle)
    causal = np.tril(np.ones((length, length), dtype=bool))

    for layer in range(len(w_qkv)):
        qkv = (layernorm(x) * gain[layer, 0]) @ w_qkv[layer]
        q, k, v = (
            t.reshape(batch, length, heads, -1).transpose(0, 2, 1, 3)
            for t in np.split(qkv, 3, axis=-1)
        )
        scores = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
        attention = softmax(np.where(causal, scores, -np.inf))
        x += (attention @ v).transpose(0, 2, 1, 3).reshape(batch, length, width) @ w_out[layer]
        x += gelu((layernorm(x) * gain[layer, 1]) @ w_up[layer]) @ w_down[layer]

    hidden = layernorm(x)
    probs = softmax(hidden @ embedding.T)
    loss = -np.log(np.take_along_axis(probs, targets[..., None], axis=-1)).squeeze(-1)
    return hidden, loss, loss.mean(axis=1)


def ndvi_trend_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    shape = (16, 720, 720)
    cover = rng.uniform(0.05, 0.9, shape[1:])
    season = 0.75 + 0.25 * numpy.sin(numpy.linspace(0, numpy.pi, shape[0]))[:, None, None]
    red = (2200 - 1600 * cover * season + rng.integers(-150, 150, shape)).astype(numpy.uint16)
    nir = (2300 + 2800 * cover * season + rng.integers(-250, 250, shape)).astype(numpy.uint16)
    red[:, :30, :60] = 0
    flags = numpy.array([0, 2, 8, 16], dtype=numpy.uint8)
    quality = rng.choice(flags, shape, p=[0.72, 0.08, 0.15, 0.05])
    land_class = rng.integers(0, 6, (24, 24)).repeat(30, axis=0).repeat(30, axis=1)
    return red, nir, quality, land_class


def ndvi_trend(
    np: ModuleType, red: Any, nir: Any, quality: Any, land_class: Any
) -> tuple[Any, ...]:
    """Cloud-masked NDVI stack: per-pixel statistics, a trend, gap filling and zonal means."""
    cloud_bit, shadow_bit = 1 << 3, 1 << 4
    bad = ((quality & (cloud_bit | shadow_bit)) != 0) | (red == 0)
    red = red.astype(np.float32) * 1e-4
    nir = nir.astype(np.float32) * 1e-4

    ndvi = (nir - red) / (nir + red)
    ndvi[bad] = np.nan
    valid = np.isfinite(ndvi)
    n_clear = valid.sum(axis=0)

    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(ndvi, axis=0) / n_clear.astype(np.float32)
        anomaly = ndvi - mean
        t = np.arange(len(ndvi), dtype=np.float32).reshape(-1, 1, 1)
        t_centred = t - (t * valid).sum(axis=0) / n_clear.astype(np.float32)
        slope = np.nansum(t_centred * anomaly, axis=0) / np.sum(valid * t_centred**2, axis=0)
    slope[n_clear < 5] = np.nan
    greenest = np.nan_to_num(ndvi, nan=-1.0).max(axis=0)

    # Carry the last clear observation forward through the gaps.
    for i in range(1, len(ndvi)):
        gap = np.isnan(ndvi[i])
        ndvi[i][gap] = ndvi[i - 1][gap]

    zonal = np.array([np.nanmean(mean[land_class == c]) for c in range(6)])
    return mean, slope, greenest, n_clear, ndvi[-1], zonal


def sales_report_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    n, n_products, n_customers = 4_500_000, 20_000, 150_000
    day = rng.integers(0, 1092, n, dtype=numpy.int32)
    customer = rng.integers(0, n_customers, n, dtype=numpy.int32)
    product = (n_products * rng.random(n) ** 2).astype(numpy.int32)
    quantity = rng.integers(1, 40, n, dtype=numpy.int16)
    discount = rng.integers(0, 11, n) / 100
    status = rng.choice(numpy.arange(5, dtype=numpy.int8), n, p=[0.6, 0.2, 0.1, 0.06, 0.04])
    price_cents = rng.integers(99, 20_000, n_products)
    category = rng.integers(0, 25, n_products)
    region = rng.integers(0, 8, n_customers)
    return day, customer, product, quantity, discount, status, price_cents, category, region


def sales_report(
    np: ModuleType,
    day: Any,
    customer: Any,
    product: Any,
    quantity: Any,
    discount: Any,
    status: Any,
    price_cents: Any,
    category: Any,
    region: Any,
) -> tuple[Any, ...]:
    """Filter, join and group orders: a pivot, weekly revenue, best sellers and percentiles."""
    n_regions, n_categories = 8, 25
    gross_cents = price_cents[product] * quantity
    revenue = gross_cents / 100 * (1 - discount)
    revenue[quantity >= 30] *= 0.97
    keep = (day >= 364) & np.isin(status, [0, 1, 2]) & ~((discount > 0.085) & (quantity < 5))

    sold = revenue[keep]
    group = region[customer[keep]] * n_categories + category[product[keep]]
    totals = np.bincount(group, weights=sold, minlength=n_regions * n_categories).reshape(
        n_regions, -1
    )
    orders = np.bincount(group, minlength=n_regions * n_categories).reshape(n_regions, -1)
    share = totals / totals.sum(axis=1, keepdims=True)

    weekly = np.bincount((day[keep] - 364) // 7, weights=sold)
    weekend_share = revenue[keep & (day % 7 >= 5)].sum() / sold.sum()

    product_cents = np.zeros(len(price_cents), dtype=np.int64)
    np.add.at(product_cents, product[keep], gross_cents[keep])
    best_sellers = np.argsort(-product_cents, kind="stable")[:50]

    refunded, times = np.unique(customer[status == 4], return_counts=True)
    percentiles = np.percentile(sold, [50, 90, 99])
    return (
        share,
        orders,
        np.cumsum(weekly),
        np.asarray(weekend_share),
        best_sellers,
        refunded[times >= 5],
        percentiles,
    )


def radar_inputs(rng: numpy.random.Generator) -> tuple[Any, ...]:
    pulses, samples, chirp_len = 768, 4096, 128
    chirp = numpy.exp(0.8j * numpy.pi * (numpy.arange(chirp_len) - chirp_len / 2) ** 2 / chirp_len)
    echo = rng.standard_normal((pulses, samples)) + 1j * rng.standard_normal((pulses, samples))
    for _ in range(12):
        start = rng.integers(100, samples - 2 * chirp_len)
        doppler = numpy.exp(2j * numpy.pi * rng.uniform(0.05, 0.45) * numpy.arange(pulses))
        echo[:, start : start + chirp_len] += rng.uniform(0.05, 0.3) * numpy.outer(doppler, chirp)
    return echo, chirp, rng.normal(0.0, 0.05, pulses)


def radar(np: ModuleType, echo: Any, chirp: Any, phase_error: Any) -> tuple[Any, ...]:
    """Pulse-Doppler radar: matched filter, clutter canceller, Doppler FFT and CFAR detection."""
    samples = echo.shape[1]
    echo -= echo.mean(axis=1, keepdims=True)
    echo *= np.exp(-1j * phase_error)[:, None]

    matched = np.conj(np.fft.fft(chirp * np.hamming(chirp.size), n=samples))
    compressed = np.fft.ifft(np.fft.fft(echo, axis=1) * matched, axis=1)

    # The pulse-to-pulse phase step gives the mean velocity in each range bin.
    lag_one = np.sum(compressed[1:] * compressed[:-1].conj(), axis=0)
    velocity = np.angle(lag_one) / np.pi

    compressed[1:] -= 0.9 * compressed[:-1]
    window = np.hanning(len(compressed))[:, None]
    spectrum = np.fft.fftshift(np.fft.fft(compressed * window, axis=0), axes=0)
    power = spectrum.real**2 + spectrum.imag**2

    # Cell-averaging CFAR along range, with training cells on both sides of a guard band.
    guard, train = 4, 16
    reach = guard + train
    running = np.cumsum(np.pad(power, ((0, 0), (reach + 1, reach)), mode="reflect"), axis=1)
    block = running[:, train:] - running[:, :-train]
    noise = (block[:, :samples] + block[:, -samples:]) / (2 * train)
    doppler_bin, range_bin = np.nonzero(power > 25 * noise)

    snr_db = 10 * np.log10(power[doppler_bin, range_bin] / noise[doppler_bin, range_bin])
    profile_db = 20 * np.log10(np.abs(spectrum).max(axis=0))
    return doppler_bin, range_bin, snr_db, profile_db, velocity


#: For each program: what makes its inputs from a random generator, and the program itself.
PROGRAMS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "implied_volatility": (implied_volatility_inputs, implied_volatility),
    "lattice_boltzmann": (lattice_boltzmann_inputs, lattice_boltzmann),
    "gray_scott": (gray_scott_inputs, gray_scott),
    "game_of_life": (game_of_life_inputs, game_of_life),
    "nbody": (nbody_inputs, nbody),
    "kmeans": (kmeans_inputs, kmeans),
    "transformer": (transformer_inputs, transformer),
    "ndvi_trend": (ndvi_trend_inputs, ndvi_trend),
    "sales_report": (sales_report_inputs, sales_report),
    "radar": (radar_inputs, radar),
}
