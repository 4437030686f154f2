"""Six steps that afjit has been tuned with."""

from collections.abc import Callable
from types import ModuleType

import numba
import numpy
from numba import prange

from bench.steps.case import Case, Field, State, compiled, noise

CASES: dict[str, Case] = {}


def poisson(np: ModuleType, s: State) -> None:
    p, b = s[0], s[1]
    old = p.copy()
    p[1:-1, 1:-1] = (
        (old[1:-1, 2:] + old[1:-1, :-2]) * 0.3 + (old[2:, 1:-1] + old[:-2, 1:-1]) * 0.2
    ) / 1.01 - 0.06 * b[1:-1, 1:-1]
    p[:, -1] = p[:, -2]
    p[0, :] = p[1, :]
    p[:, 0] = p[:, 1]
    p[-1, :] = 0


@compiled
def poisson_loop(old: Field, b: Field, p: Field) -> None:
    n, m = p.shape
    for i in prange(1, n - 1):
        for j in range(1, m - 1):
            p[i, j] = (
                (old[i, j + 1] + old[i, j - 1]) * 0.3 + (old[i + 1, j] + old[i - 1, j]) * 0.2
            ) / 1.01 - 0.06 * b[i, j]
        p[i, m - 1], p[i, 0] = p[i, m - 2], p[i, 1]
    for j in range(m):
        p[0, j], p[n - 1, j] = p[1, j], 0


def poisson_by_hand(s: State) -> None:
    poisson_loop(*s)
    s[0], s[2] = s[2], s[0]


CASES["poisson"] = Case(
    lambda: [noise(257, 257), noise(257, 257, seed=1), noise(257, 257)], poisson, poisson_by_hand, 1
)


def reaction(np: ModuleType, s: State) -> None:
    def laplacian(z: Field) -> Field:
        return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z

    u, v = s[0], s[1]
    lu, lv, uvv = laplacian(u), laplacian(v), u * v * v
    u += 0.16 * lu - uvv + 0.035 * (1 - u)
    v += 0.08 * lv + uvv - 0.095 * v


@numba.njit(inline="always")
def react(
    u: Field,
    v: Field,
    nu: Field,
    nv: Field,
    i: int,
    j: int,
    up: int,
    down: int,
    left: int,
    right: int,
) -> None:
    lu = u[up, j] + u[down, j] + u[i, left] + u[i, right] - 4 * u[i, j]
    lv = v[up, j] + v[down, j] + v[i, left] + v[i, right] - 4 * v[i, j]
    uvv = u[i, j] * v[i, j] * v[i, j]
    nu[i, j] = u[i, j] + (0.16 * lu - uvv + 0.035 * (1 - u[i, j]))
    nv[i, j] = v[i, j] + (0.08 * lv + uvv - 0.095 * v[i, j])


@compiled
def reaction_loop(u: Field, v: Field, nu: Field, nv: Field) -> None:
    n, m = u.shape
    for i in prange(n):
        up, down = (i + n - 1) % n, (i + 1) % n
        for j in range(1, m - 1):
            react(u, v, nu, nv, i, j, up, down, j - 1, j + 1)
        react(u, v, nu, nv, i, 0, up, down, m - 1, 1)
        react(u, v, nu, nv, i, m - 1, up, down, m - 2, 0)


def two_fields(loop: Callable[..., None]) -> Callable[[State], None]:
    def step(s: State) -> None:
        loop(*s)
        s[:] = s[2], s[3], s[0], s[1]

    return step


CASES["reaction"] = Case(
    lambda: [
        0.5 + noise(200, 200) / 9,
        0.25 + noise(200, 200, seed=1) / 9,
        noise(200, 200),
        noise(200, 200),
    ],
    reaction,
    two_fields(reaction_loop),
    2,
)


def upwind(np: ModuleType, s: State) -> None:
    h, u = s[0], s[1]
    faces = np.zeros_like(h)
    faces[:-1] = np.where(u[:-1] > 0, h[:-1] + 10, h[1:] + 10) * u[:-1]
    h[1:] -= 0.01 * (faces[1:] - faces[:-1])
    h[0] -= 0.01 * faces[0]
    u[:-1] = 0.9999 * u[:-1] - 0.01 * (h[1:] - h[:-1])


@numba.njit(error_model="numpy")
def upwind_loop(h: Field, u: Field, faces: Field) -> None:
    n, m = h.shape
    for i in range(n):
        for j in range(m):
            faces[i, j] = (
                ((h[i, j] if u[i, j] > 0 else h[i + 1, j]) + 10) * u[i, j] if i < n - 1 else 0
            )
        for j in range(m):
            h[i, j] -= 0.01 * (faces[i, j] - faces[i - 1, j] if i else faces[i, j])
        for j in range(m if i else 0):
            u[i - 1, j] = 0.9999 * u[i - 1, j] - 0.01 * (h[i, j] - h[i - 1, j])


CASES["upwind"] = Case(
    lambda: [noise(150, 150), noise(150, 150, seed=1) - 0.5, noise(150, 150)],
    upwind,
    lambda s: upwind_loop(*s),
    2,
)


def curl(np: ModuleType, s: State) -> None:
    e, h = s[0], s[1]
    for a, b, sign in (e, h, 0.3), (h, e, -0.3):
        c = np.zeros(b.shape)
        c[:, 1:, :, 0] += b[:, 1:, :, 2] - b[:, :-1, :, 2]
        c[:, :, 1:, 0] -= b[:, :, 1:, 1] - b[:, :, :-1, 1]
        c[:, :, 1:, 1] += b[:, :, 1:, 0] - b[:, :, :-1, 0]
        c[1:, :, :, 1] -= b[1:, :, :, 2] - b[:-1, :, :, 2]
        c[1:, :, :, 2] += b[1:, :, :, 1] - b[:-1, :, :, 1]
        c[:, 1:, :, 2] -= b[:, 1:, :, 0] - b[:, :-1, :, 0]
        a += sign * 1e-3 * c


@compiled
def curl_loop(a: Field, b: Field, factor: float) -> None:
    for i in prange(a.shape[0]):
        for j in range(a.shape[1]):
            for k in range(a.shape[2]):
                p, q, r = max(i - 1, 0), max(j - 1, 0), max(k - 1, 0)
                x, y, z = b[i, j, k, 0], b[i, j, k, 1], b[i, j, k, 2]
                a[i, j, k, 0] += factor * ((z - b[i, q, k, 2]) - (y - b[i, j, r, 1]))
                a[i, j, k, 1] += factor * ((x - b[i, j, r, 0]) - (z - b[p, j, k, 2]))
                a[i, j, k, 2] += factor * ((y - b[p, j, k, 1]) - (x - b[i, q, k, 0]))


def curl_by_hand(s: State) -> None:
    curl_loop(s[0], s[1], 0.3e-3)
    curl_loop(s[1], s[0], -0.3e-3)


CASES["curl"] = Case(
    lambda: [noise(48, 48, 48, 3), noise(48, 48, 48, 3, seed=1)], curl, curl_by_hand, 2
)


def descent(np: ModuleType, s: State) -> None:
    x, b = s[0], s[1]
    r = np.zeros_like(x)
    r[1:-1, 1:-1] = b[1:-1, 1:-1] - (
        4.001 * x[1:-1, 1:-1] - x[:-2, 1:-1] - x[2:, 1:-1] - x[1:-1, :-2] - x[1:-1, 2:]
    )
    size = float(np.sum(r * r))
    x += 0.2 * size / (size + 1) * r


@compiled
def descent_loop(x: Field, b: Field, r: Field) -> None:
    n, m = x.shape
    size = 0.0
    for i in prange(1, n - 1):
        for j in range(1, m - 1):
            r[i, j] = b[i, j] - (
                4.001 * x[i, j] - x[i - 1, j] - x[i + 1, j] - x[i, j - 1] - x[i, j + 1]
            )
            size += r[i, j] * r[i, j]
    for i in prange(1, n - 1):
        for j in range(1, m - 1):
            x[i, j] += 0.2 * size / (size + 1) * r[i, j]


CASES["descent"] = Case(
    lambda: [noise(240, 240), noise(240, 240, seed=1), noise(240, 240)],
    descent,
    lambda s: descent_loop(*s),
    1,
)


def life(np: ModuleType, s: State) -> None:
    z = s[0]
    near = (
        z[:-2, :-2] + z[:-2, 1:-1] + z[:-2, 2:] + z[1:-1, :-2]
        + z[1:-1, 2:] + z[2:, :-2] + z[2:, 1:-1] + z[2:, 2:]
    )  # fmt: skip
    born, stays = (
        (near == 3) & (z[1:-1, 1:-1] == 0),
        ((near == 2) | (near == 3)) & (z[1:-1, 1:-1] == 1),
    )
    z[...] = 0
    z[1:-1, 1:-1][born | stays] = 1


@compiled
def life_loop(z: Field, new: Field) -> None:
    n, m = z.shape
    for i in prange(1, n - 1):
        for j in range(1, m - 1):
            near = numpy.uint8(
                z[i - 1, j - 1] + z[i - 1, j] + z[i - 1, j + 1] + z[i, j - 1]
                + z[i, j + 1] + z[i + 1, j - 1] + z[i + 1, j] + z[i + 1, j + 1]
            )  # fmt: skip
            new[i, j] = (near == 3) | ((near == 2) & (z[i, j] == 1))
        new[i, 0] = new[i, m - 1] = 0
    for j in range(m):
        new[0, j] = new[n - 1, j] = 0


def life_by_hand(s: State) -> None:
    life_loop(*s)
    s.reverse()


CASES["life"] = Case(
    lambda: [numpy.pad(noise(510, 510) < 0.4, 1).astype("uint8"), numpy.zeros((512, 512), "uint8")],
    life,
    life_by_hand,
    1,
)
