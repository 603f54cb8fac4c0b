"""Kernels that mix loops with whole arrays."""

import numpy as np

from python_kernels import case, dominant, floats, integers


@case(lambda n: [1.5, 1.2, floats(n, n), *(floats(n) * k for k in range(1, 6))])
def gemver(alpha, beta, a, u, v, w, x, y):
    a += np.outer(u, v) + np.multiply.outer(v, w)
    x += beta * y @ a + u
    w += alpha * a @ x


@case(lambda n: [float(n + 2), floats(n + 2, n)])
def covariance(count, data):
    m = data.shape[1]
    deviation = np.std(data, axis=0)
    deviation[deviation <= 0.1] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(count) * deviation
    out = np.zeros((m, m), dtype=data.dtype)
    for i in range(m):
        out[i:m, i] = out[i, i:m] = data[:, i] @ data[:, i:m] / (count - 1.0)
    return out


@case(lambda n: [dominant(n)])
def lu(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        for j in range(i, a.shape[0]):
            a[i, j] -= a[i, :i] @ a[:i, j]
    return np.triu(a, k=1) + np.diag(np.diag(a))


@case(lambda n: [floats(n) / n])
def durbin(r):
    y, alpha, beta = np.empty_like(r), -r[0], 1.0
    y[0] = -r[0]
    for k in range(1, r.shape[0]):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@case(lambda n: [dominant(n)])
def gram_schmidt(a):
    q, r = np.zeros_like(a), np.zeros((a.shape[1], a.shape[1]), dtype=a.dtype)
    for k in range(a.shape[1]):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, a.shape[1]):
            r[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= q[:, k] * r[k, j]
    return q, r


@case(lambda n: [floats(3, 4, n), floats(n, n)])
def doitgen(a, c):
    nr, nq, count = a.shape
    a[:] = np.reshape(np.reshape(a, (nr, nq, 1, count)) @ c, (nr, nq, count))


@case(lambda n: [4, floats(n, n + 1), floats(n, n + 1) * 2, floats(n, n + 1) * 3, floats(4)])
def fdtd(steps, ex, ey, hz, source):
    for t in range(steps):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@case(lambda n: [integers(99, n, n, dtype="i4")])
def floyd_warshall(path):
    for k in range(path.shape[0]):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))


@case(lambda n: [floats(2, 3, n, n + 1, dtype="f4")])
def softmax(x):
    weights = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return weights / np.sum(weights, axis=-1, keepdims=True)


@case(lambda n: [floats(2, n, n, 3, dtype="f4"), floats(2, 2, 3, 4, dtype="f4"), floats(4, dtype="f4")])
def convolve_and_pool(image, weights, bias):
    k = weights.shape[0]
    out = np.empty((image.shape[0], image.shape[1] - k + 1, image.shape[2] - k + 1, weights.shape[3]), np.float32)
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            window = image[:, i : i + k, j : j + k, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * weights[np.newaxis, :, :, :], axis=(1, 2, 3))
    out = np.maximum(out + bias, 0)
    pooled = np.empty([out.shape[0], out.shape[1] // 2, out.shape[2] // 2, out.shape[3]], dtype=out.dtype)
    for i in range(out.shape[1] // 2):
        for j in range(out.shape[2] // 2):
            pooled[:, i, j, :] = np.max(out[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2, :], axis=(1, 2))
    return pooled.reshape(len(pooled), -1)


@case(lambda n: [floats(n, 3), floats(n, 1), 3])
def nbody(position, mass, steps):
    velocity = np.zeros_like(position)
    for _ in range(steps):
        x, y = position[:, 0:1], position[:, 1:2]
        dx, dy = x.T - x, y.T - y
        inverse = dx**2 + dy**2
        inverse[inverse > 0] = (inverse[inverse > 0] + 0.1) ** (-1.5)
        velocity += np.hstack(((dx * inverse) @ mass, (dy * inverse) @ mass, mass)) * 0.01
        position += velocity * 0.01
    return 0.5 * np.sum(mass * velocity**2)


@case(lambda n: [n, n + 2, 12])
def mandelbrot(width, height, most):
    c = np.linspace(-2.0, 0.6, width) + np.linspace(-1.1, 1.1, height)[:, None] * 1j
    counts, z = np.zeros(c.shape, dtype=np.int64), np.zeros(c.shape, dtype=np.complex128)
    for n in range(most):
        inside = np.less(abs(z), 2.0)
        counts[inside] = n
        z[inside] = z[inside] ** 2 + c[inside]
    return counts


@case(lambda n: [floats(n * n), floats(n * n)[::-1], 4])
def azimuthal_means(data, radius, bins):
    means, most = np.zeros(bins), radius.max()
    for i in range(bins):
        ring = np.logical_and(most * i / bins <= radius, radius < most * (i + 1) / bins)
        means[i] = data[ring].mean()
    return means, np.histogram(radius, bins, weights=data)[0] / np.histogram(radius, bins)[0]


@case(lambda n: [dominant(n), floats(n), np.zeros(n)])
def conjugate_gradients(a, b, x):
    r = b - a @ x
    p, old = r, r @ r
    while old > 1e-20:
        product = a.dot(p)
        alpha = old / np.dot(p, product)
        x = x + alpha * p
        r = r - alpha * product
        new = r @ r
        p, old = r + new / old * p, new
    return x


@case(lambda n: [floats(n, n + 1), 4])
def life_and_diffusion(field, steps):
    cells = (field > 0.5).astype(np.int32)
    for _ in range(steps):
        around = sum(np.roll(np.roll(cells, i, 0), j, 1) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j)
        cells = np.where((around == 3) | ((cells == 1) & (around == 2)), 1, 0).astype(np.int32)
        padded = np.pad(field, 1, mode="edge")
        field = 0.25 * (padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2])
    return cells, field


@case(lambda n: [floats(3 * n, 2), floats(3, 2), 3])
def k_means(points, centres, steps):
    for _ in range(steps):
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        for c in range(len(centres)):
            if (labels == c).any():
                centres[c] = points[labels == c].mean(axis=0)
    return labels, np.bincount(labels, minlength=3)
