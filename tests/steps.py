"""Time steps in NumPy's words, for tests of plans and of both tiers. Each changes its fields."""

import numpy as np


def poisson(xp, p, b):
    old = p.copy()
    p[1:-1, 1:-1] = (old[1:-1, 2:] + old[1:-1, :-2]) * 0.3 + old[2:, 1:-1] / 3.1 - b[1:-1, 1:-1]


def reaction(xp, u, v):
    def laplacian(z):
        return xp.roll(z, 1, 0) + xp.roll(z, -1, 0) + xp.roll(z, 1, 1) + xp.roll(z, -1, 1) - 4 * z

    du, dv, uvv = laplacian(u), laplacian(v), u * v * v
    u += 0.16 * du - uvv
    v += 0.08 * dv + uvv


def upwind(xp, h, u):
    h[1:] -= 0.01 * xp.where(u[:-1] > 0.5, u[:-1] + 10, xp.maximum(u[1:], 0.25))


def curl(xp, a, b):
    a, b = a.reshape(len(a), -1, 3), b.reshape(len(b), -1, 3)
    c = xp.zeros(b.shape)
    c[:, 1:, 0] += b[:, 1:, 2] - b[:, :-1, 2]
    c[1:, :, 0] -= b[1:, :, 1] - b[:-1, :, 1]
    c[1:, :, 2] += b[1:, :, 0] - b[:-1, :, 0]
    a[...] = a + 0.3 * c


def life(xp, z, _):
    alive = (z > 0.5).astype(np.uint8)
    near = alive[:-2, 1:-1] + alive[2:, 1:-1] + alive[1:-1, :-2] + alive[1:-1, 2:]
    z[...] = 0.25
    z[1:-1, 1:-1][(near == 2) | (near % 3 == 1)] = 0.75


def rows(xp, a, b):
    for i in range(1, 6):
        a[i] = xp.sqrt(abs(a[i - 1] * b[i] - a[i][::-1]))


def lookup(xp, a, b):
    a += b.ravel()[(abs(a) * 999).astype(int) % b.size] * xp.arange(a.shape[1]) / 999


STEPS = [poisson, reaction, upwind, curl, life, rows, lookup]
