"""Dense algebra, stencils and dynamic programs, as plain loops."""

import math

import numpy as np

from python_kernels import case, dominant, floats, integers


@case(lambda n: [1.5, 1.2, floats(n, n + 1), floats(n, n + 2), floats(n + 2, n + 1)])
def gemm(alpha, beta, c, a, b):
    ni, nj = c.shape
    for i in range(ni):
        for j in range(nj):
            c[i][j] *= beta
        for k in range(a.shape[1]):
            for j in range(nj):
                c[i][j] += alpha * a[i][k] * b[k][j]


@case(lambda n: [1.5, 1.2, floats(n, n), floats(n, n + 1), floats(n, n + 1) * 2])
def syr2k(alpha, beta, c, a, b):
    for i in range(len(a)):
        for j in range(i + 1):
            c[i, j] *= beta
        for k in range(a.shape[1]):
            for j in range(i + 1):
                c[i, j] += a[j, k] * alpha * b[i, k] + b[j, k] * alpha * a[i, k]


@case(lambda n: [floats(n + 3, n, dtype="f4")])
def correlation(data):
    n, m = data.shape
    mean, deviation, out = np.zeros(m, data.dtype), np.zeros(m, data.dtype), np.eye(m, dtype=data.dtype)
    for j in range(m):
        s = 0.0
        for i in range(n):
            s += data[i, j]
        mean[j], s = s / n, 0
        for i in range(n):
            s += (data[i, j] - mean[j]) ** 2
        deviation[j] = 1.0 if (root := math.sqrt(s / n)) <= 0.1 else root
    for i in range(m - 1):
        for j in range(i + 1, m):
            out[i, j] = out[j, i] = sum((data[k, i] - mean[i]) * (data[k, j] - mean[j]) for k in range(n)) / (
                n * deviation[i] * deviation[j]
            )
    return out


@case(lambda n: [floats(n, n) + np.eye(n)[::-1] * n, floats(n)])
def solve_with_pivots(a, b):
    n = len(b)
    for k in range(n):
        p = k + np.argmax(np.abs(a[k:, k]))
        if p != k:
            for j in range(n):
                a[k, j], a[p, j] = a[p, j], a[k, j]
            b[[k, p]] = b[[p, k]]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            a[i, k:] -= factor * a[k, k:]
            b[i] -= factor * b[k]
    for i in range(n - 1, -1, -1):
        b[i] = (b[i] - np.dot(a[i, i + 1 :], b[i + 1 :])) / a[i, i]
    return b


@case(lambda n: [3, floats(n, n)])
def adi(steps, u):
    n = len(u)
    v, p, q = np.empty_like(u), np.empty_like(u), np.empty_like(u)
    dx, dt = 1.0 / n, 1.0 / steps
    a = -(2.0 * dt / (dx * dx)) / 2.0
    b = 1.0 - 2 * a
    for _ in range(1, steps + 1):
        for i in range(1, n - 1):
            v[0, i], p[i, 0], q[i, 0] = 1.0, 0.0, 1.0
            for j in range(1, n - 1):
                p[i, j] = -a / (a * p[i, j - 1] + b)
                q[i, j] = (u[j, i] - a * q[i, j - 1]) / (a * p[i, j - 1] + b)
            v[n - 1, i] = 1.0
            for j in range(n - 2, 0, -1):
                v[j, i] = p[i, j] * v[j + 1, i] + q[i, j]
        u[:, 1:-1] = v[:, 1:-1]


@case(lambda n: [floats(n, n + 1), 5, 0.1, 0.5])
def heat(u, steps, dt, dx):
    new = u.copy()
    for _ in range(steps):
        for i, j in np.ndindex(u.shape[0] - 2, u.shape[1] - 2):
            laplacian = u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2] - 4 * u[i + 1, j + 1]
            new[i + 1, j + 1] = u[i + 1, j + 1] + dt / dx**2 * laplacian / 4
        u, new = new, u
    return u


@case(lambda n: [floats(n), 7])
def wave(current, steps):
    n = len(current)
    previous, following = current.copy(), np.zeros(n)
    for _ in range(steps):
        for i in range(n):
            following[i] = 2 * current[i] - previous[i] + 0.1 * (current[i - 1] - 2 * current[i] + current[(i + 1) % n])
        previous, current, following = current, following, previous
    return current


@case(lambda n: [dominant(n), floats(n), 1e-9])
def jacobi_until_settled(a, b, tolerance, most=200):
    x, y = np.zeros_like(b), np.zeros_like(b)
    for iteration in range(most):
        change = 0
        for i, row in enumerate(a):
            y[i] = (b[i] - sum(row[j] * x[j] for j in range(len(b)) if j != i)) / row[i]
            change = max(change, abs(y[i] - x[i]))
        x, y = y, x
        if change < tolerance:
            return x, iteration
    return x, -1


@case(lambda n: [integers(4, n, dtype="i4")])
def nussinov(sequence):
    def match(first, second):
        return 1 if first + second == 3 else 0

    n = len(sequence)
    table = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            table[i, j] = max(table[i, j], table[i, j - 1], table[i + 1, j])
            table[i, j] = max(table[i, j], table[i + 1, j - 1] + (match(sequence[i], sequence[j]) if i < j - 1 else 0))
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


@case(lambda n: [integers(4, n, dtype="u1"), integers(4, n + 3, dtype="u1")])
def edit_distance(s, t):
    above = np.arange(len(t) + 1)
    for i, letter in enumerate(s, 1):
        row = np.empty_like(above)
        row[0] = i
        for j, other in enumerate(t, start=1):
            row[j] = min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (letter != other))
        above = row
    return above[-1]


@case(lambda n: [integers(9, n) + 1, floats(n), 3 * n])
def knapsack(weights, values, capacity):
    best = np.zeros(capacity + 1)
    for weight, value in zip(weights, values):
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    return best[capacity]


@case(lambda n: [floats(n * n), floats(n * n), np.int32(n), 4])
def flat_blocked_product(a, b, n, size):
    c = np.zeros(n * n)
    for ii in range(0, n, size):
        for kk in range(0, n, size):
            for i in range(ii, min(ii + size, n)):
                for k in range(kk, min(kk + size, n)):
                    for j in range(n):
                        c[i * n + j] += a[i * n + k] * b[k * n + j]
    return c.reshape(n, n)


@case(lambda n: [floats(n, 3)])
def packed_distances(points):
    n, k = len(points), 0
    out = np.empty(n * (n - 1) // 2)
    for i in range(n):
        x, y, z = points[i]
        for j in range(i + 1, n):
            out[k] = math.sqrt((x - points[j, 0]) ** 2 + (y - points[j, 1]) ** 2 + (z - points[j, 2]) ** 2)
            k += 1
    return out


@case(lambda n: [floats(16) + 1j * floats(16)[::-1]])
def fft(x):
    n = len(x)
    bits, out = int(math.log2(n)), np.empty(n, np.complex128)
    for i in range(n):
        out[sum(((i >> bit) & 1) << (bits - 1 - bit) for bit in range(bits))] = x[i]
    for stage in range(1, bits + 1):
        size = 2**stage
        turn = np.exp(-2j * math.pi / size)
        for start in range(0, n, size):
            w = 1
            for k in range(start, start + size // 2):
                t = w * out[k + size // 2]
                out[k], out[k + size // 2] = out[k] + t, out[k] - t
                w *= turn
    return out


@case(lambda n: [floats(n) * 20 + 90, floats(n) + 0.5, 0.02, 0.3])
def black_scholes(prices, years, rate, volatility):
    def normal(x):
        return 0.5 * math.erfc(-x / math.sqrt(2))

    out = np.empty(prices.shape)
    for i in range(prices.size):
        d = (math.log(prices[i] / 100) + (rate + volatility**2 / 2) * years[i]) / (volatility * years[i] ** 0.5)
        out[i] = prices[i] * normal(d) - 100 * math.exp(-rate * years[i]) * normal(d - volatility * math.sqrt(years[i]))
    return out
