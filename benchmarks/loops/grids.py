"""Stencils and image filters. See basic.py."""

import math

import numpy as np


def smooth(a, b, steps):
    for _ in range(steps):
        for i in range(1, len(a) - 1):  # parallel
            b[i] = (a[i - 1] + a[i] + a[i + 1]) * 0.33
        for i in range(1, len(a) - 1):  # parallel
            a[i] = (b[i - 1] + b[i] + b[i + 1]) * 0.33


def heat(a, b, steps):
    n = len(a)
    for _ in range(steps):
        for i in range(1, n - 1):  # parallel
            for j in range(1, n - 1):
                for k in range(1, n - 1):
                    around = a[i - 1, j, k] + a[i + 1, j, k] + a[i, j - 1, k] + a[i, j + 1, k]
                    b[i, j, k] = 0.125 * (around + a[i, j, k - 1] + a[i, j, k + 1]) + 0.25 * a[i, j, k]
        a, b = b, a


def maxwell(ex, ey, hz, source):
    nx, ny = hz.shape
    for t in range(len(source)):
        for j in range(ny):
            ey[0, j] = source[t]
        for i in range(1, nx):  # parallel
            for j in range(ny):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i in range(nx):  # parallel
            for j in range(1, ny):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i in range(nx - 1):  # parallel
            for j in range(ny - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def seidel(a, steps):
    n = len(a)
    for _ in range(steps):
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                above = a[i - 1, j - 1] + a[i - 1, j] + a[i - 1, j + 1]
                a[i, j] = (above + a[i, j - 1] + a[i, j] + a[i, j + 1] + a[i + 1, j - 1] + a[i + 1, j]) / 8.5


def life(board, following):
    h, w = board.shape
    for y in range(h):  # parallel
        for x in range(w):
            count = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    if dx != 0 or dy != 0:
                        count += board[(y + dy) % h, (x + dx) % w]
            following[y, x] = count == 3 or (count == 2 and board[y, x] == 1)


def convolve(image, weights, out):
    for y in range(out.shape[0]):  # parallel
        for x in range(out.shape[1]):
            total = np.float32(0)
            for dy in range(weights.shape[0]):
                for dx in range(weights.shape[1]):
                    total += image[y + dy, x + dx] * weights[dy, dx]
            out[y, x] = total


def dilate(image, out):
    h, w = image.shape
    for y in range(h):  # parallel
        for x in range(w):
            peak = image[y, x]
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    peak = max(peak, image[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)])
            out[y, x] = peak


def corners(image, out):
    h, w = image.shape
    xx, yy, xy = np.zeros_like(image), np.zeros_like(image), np.zeros_like(image)
    for y in range(1, h - 1):  # parallel
        for x in range(1, w - 1):
            across, down = image[y, x + 1] - image[y, x - 1], image[y + 1, x] - image[y - 1, x]
            xx[y, x], yy[y, x], xy[y, x] = across * across, down * down, across * down
    for y in range(2, h - 2):  # parallel
        for x in range(2, w - 2):
            a = b = c = np.float32(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    a, b, c = a + xx[y + dy, x + dx], b + yy[y + dy, x + dx], c + xy[y + dy, x + dx]
            out[y, x] = a * b - c * c - np.float32(0.04) * (a + b) * (a + b)


def grey(image, out):
    for y in range(image.shape[0]):  # parallel
        for x in range(image.shape[1]):
            level = 0.299 * image[y, x, 0] + 0.587 * image[y, x, 1] + 0.114 * image[y, x, 2]
            out[y, x] = level if level > 0.25 else 0.0


def brighten(image, out):
    for y in range(image.shape[0]):  # parallel
        for x in range(image.shape[1]):
            for c in range(3):
                out[y, x, c] = min(255, int(image[y, x, c] * 1.2 + 10))


def enlarge(image, out):
    (h, w), (tall, wide) = image.shape, out.shape
    for y in range(tall):  # parallel
        for x in range(wide):
            row, column = y * (h - 1) / tall, x * (w - 1) / wide
            top, left = int(row), int(column)
            down, across = row - top, column - left
            above = (1 - across) * image[top, left] + across * image[top, left + 1]
            below = (1 - across) * image[top + 1, left] + across * image[top + 1, left + 1]
            out[y, x] = (1 - down) * above + down * below


def recursive_blur(image, out):
    h, w = image.shape
    for y in range(h):  # parallel
        last = 0.0
        for x in range(w):
            last = 0.25 * image[y, x] + 0.75 * last
            out[y, x] = last
    for x in range(w):  # parallel
        last = 0.0
        for y in range(h):
            last = 0.25 * out[y, x] + 0.75 * last
            out[y, x] = last


def layer(image, weights, out):
    for y in range(out.shape[0]):  # parallel
        for x in range(out.shape[1]):
            for o in range(out.shape[2]):
                for dy in range(weights.shape[0]):
                    for dx in range(weights.shape[1]):
                        for c in range(weights.shape[2]):
                            out[y, x, o] += image[y + dy, x + dx, c] * weights[dy, dx, c, o]


def option_prices(spot, strike, years, out):
    for i in range(len(spot)):  # parallel
        spread = 0.3 * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
        up, down = 0.5 + 0.5 * math.erf(d / math.sqrt(2)), 0.5 + 0.5 * math.erf((d - spread) / math.sqrt(2))
        out[i] = spot[i] * up - strike[i] * math.exp(-0.02 * years[i]) * down


def uniform(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng(sum(shape) + seed).random(shape).astype(dtype)


def pixels(limit, n):
    return [(uniform(n, n + 1) * limit).astype("u1"), np.zeros((n, n + 1), "u1")]


CASES = {
    smooth: (lambda n: [uniform(n * n), uniform(n * n), 50], 1500),
    heat: (lambda n: [uniform(n, n, n), uniform(n, n, n), 21], 150),
    maxwell: (lambda n: [*(uniform(n, n + 3, seed=k) for k in range(3)), uniform(20)], 1500),
    diffuse: (lambda n: [uniform(n, n), 20], 1500),
    seidel: (lambda n: [uniform(n, n), 5], 1500),
    life: (lambda n: pixels(2, n), 2000),
    convolve: (lambda n: [uniform(n + 4, n + 4, dtype="f4"), uniform(5, 5, dtype="f4"), np.zeros((n, n), "f4")], 2000),
    dilate: (lambda n: pixels(256, n), 3000),
    corners: (lambda n: [uniform(n, n, dtype="f4"), np.zeros((n, n), "f4")], 3000),
    grey: (lambda n: [uniform(n, n, 3, dtype="f4"), np.zeros((n, n), "f4")], 2000),
    brighten: (lambda n: [(uniform(n, n, 3) * 256).astype("u1"), np.zeros((n, n, 3), "u1")], 1500),
    enlarge: (lambda n: [uniform(n, n), np.zeros((2 * n, 2 * n))], 1000),
    recursive_blur: (lambda n: [uniform(n, n), np.zeros((n, n))], 2500),
    layer: (lambda n: [uniform(*s, dtype="f4") for s in ((n + 2, n + 2, 16), (3, 3, 16, 32), (n, n, 32))], 200),
    option_prices: (lambda n: [*(uniform(n * n, seed=k) + 0.5 for k in range(3)), np.zeros(n * n)], 1000),
}
