"""Dense linear algebra, statistics and dynamic programs, of the kinds in PolyBench and NPBench. See basic.py."""

import math

import numpy as np


def product(a, b, c):
    for i in range(a.shape[0]):  # parallel
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def scaled_product(alpha, beta, c, a, b):
    for i in range(c.shape[0]):  # parallel
        for j in range(c.shape[1]):
            c[i, j] *= beta
        for k in range(a.shape[1]):
            for j in range(c.shape[1]):
                c[i, j] += alpha * a[i, k] * b[k, j]


def rank_update(alpha, c, a, b):
    for i in range(a.shape[0]):  # parallel
        for k in range(a.shape[1]):
            for j in range(i + 1):
                c[i, j] += a[j, k] * alpha * b[i, k] + b[j, k] * alpha * a[i, k]


def triangular_product(alpha, a, b):
    m, n = b.shape
    for i in range(m):
        for j in range(n):  # parallel
            for k in range(i + 1, m):
                b[i, j] += a[k, i] * b[k, j]
            b[i, j] *= alpha


def covariance(data):
    n, m = data.shape
    mean, result = np.zeros(m), np.zeros((m, m))
    for j in range(m):  # parallel
        for i in range(n):
            mean[j] += data[i, j]
        mean[j] /= n
    for i in range(m):  # parallel
        for j in range(i, m):
            total = 0.0
            for k in range(n):
                total += (data[k, i] - mean[i]) * (data[k, j] - mean[j])
            result[i, j] = total / (n - 1)
            result[j, i] = result[i, j]
    return result


def both_products(a, x, y, u, v):
    n = len(x)
    for i in range(n):  # parallel
        for j in range(n):
            u[i] += a[i, j] * x[j]
    for i in range(n):  # parallel
        for j in range(n):
            v[i] += a[j, i] * y[j]


def lu(a):
    n = len(a)
    for i in range(n):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[k, j]
            a[i, j] /= a[j, j]
        for j in range(i, n):
            for k in range(i):
                a[i, j] -= a[i, k] * a[k, j]


def forward_substitution(lower, x, b):
    for i in range(len(b)):
        x[i] = b[i]
        for j in range(i):
            x[i] -= lower[i, j] * x[j]
        x[i] /= lower[i, i]


def gram_schmidt(a, q, r):
    m, n = a.shape
    for k in range(n):
        norm = 0.0
        for i in range(m):
            norm += a[i, k] * a[i, k]
        r[k, k] = math.sqrt(norm)
        for i in range(m):
            q[i, k] = a[i, k] / r[k, k]
        for j in range(k + 1, n):  # parallel
            r[k, j] = 0.0
            for i in range(m):
                r[k, j] += q[i, k] * a[i, j]
            for i in range(m):
                a[i, j] -= q[i, k] * r[k, j]


def transpose(a, b):
    for i in range(a.shape[0]):  # parallel
        for j in range(a.shape[1]):
            b[j, i] = a[i, j]


def distances(x, out):
    for i in range(len(x)):  # parallel
        for j in range(len(x)):
            total = 0.0
            for k in range(x.shape[1]):
                total += (x[i, k] - x[j, k]) ** 2
            out[i, j] = math.sqrt(total)


def gravity(position, mass, force):
    for i in range(len(mass)):  # parallel
        fx = fy = fz = 0.0
        for j in range(len(mass)):
            if j != i:
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                squared = dx * dx + dy * dy + dz * dz + 0.01
                pull = mass[j] / (squared * math.sqrt(squared))
                fx, fy, fz = fx + pull * dx, fy + pull * dy, fz + pull * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


def edit_distance(a, b, table):
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[len(a), len(b)]


def folding(sequence, table):
    n = len(sequence)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            table[i, j] = max(table[i, j], table[i, j - 1], table[i + 1, j])
            pairs = 1 if i < j - 1 and sequence[i] + sequence[j] == 3 else 0
            table[i, j] = max(table[i, j], table[i + 1, j - 1] + pairs)
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])


def knapsack(weights, values, capacity):
    best = np.zeros(capacity + 1, np.int64)
    for i in range(len(weights)):
        for room in range(capacity, weights[i] - 1, -1):
            best[room] = max(best[room], best[room - weights[i]] + values[i])
    return best[capacity]


def uniform(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng(sum(shape) + seed).random(shape).astype(dtype)


def whole(limit, *shape, dtype=np.int32, seed=0):
    return (uniform(*shape, seed=seed) * limit).astype(dtype)


CASES = {
    product: (lambda n: [uniform(n, n, dtype="f4", seed=k) for k in range(3)], 1024),
    scaled_product: (lambda n: [1.5, 1.2, uniform(n, n + 1), uniform(n, n + 2), uniform(n + 2, n + 1)], 800),
    rank_update: (lambda n: [1.5, uniform(n, n), uniform(n, n - 1), uniform(n, n - 1, seed=1)], 700),
    triangular_product: (lambda n: [1.5, uniform(n, n), uniform(n, n + 3)], 700),
    covariance: (lambda n: [uniform(n + 5, n)], 700),
    both_products: (lambda n: [uniform(n, n), *(uniform(n, seed=k) for k in range(4))], 3000),
    lu: (lambda n: [uniform(n, n) + n * np.eye(n)], 700),
    forward_substitution: (lambda n: [uniform(n, n) + n * np.eye(n), np.zeros(n), uniform(n)], 4000),
    gram_schmidt: (lambda n: [uniform(n + 50, n), np.zeros((n + 50, n)), np.zeros((n, n))], 500),
    transpose: (lambda n: [uniform(n, n + 3), np.zeros((n + 3, n))], 3000),
    distances: (lambda n: [uniform(n, 50), np.zeros((n, n))], 1500),
    gravity: (lambda n: [uniform(n, 3), uniform(n), np.zeros((n, 3))], 4000),
    edit_distance: (lambda n: [whole(4, n), whole(4, n + 1), np.add.outer(*[np.arange(n + 2, dtype="i4")] * 2)], 4000),
    folding: (lambda n: [whole(4, n), np.zeros((n, n), np.int32)], 700),
    knapsack: (lambda n: [whole(50, n) + 1, whole(99, n, seed=1), 20 * n], 1500),
}
