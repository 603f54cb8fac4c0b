"""Sparse, searching and branching loops. See basic.py."""

import numpy as np


def sparse_product(starts, columns, values, x, y):
    for i in range(len(y)):  # parallel
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        y[i] = total


def sparse_times_dense(starts, columns, values, x, y):
    for i in range(len(y)):  # parallel
        for k in range(starts[i], starts[i + 1]):
            for j in range(x.shape[1]):
                y[i, j] += values[k] * x[columns[k], j]


def normalise_rows(starts, values):
    for i in range(len(starts) - 1):  # parallel
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k]
        for k in range(starts[i], starts[i + 1]):
            values[k] /= total


def breadth_first(starts, columns, depth):
    queue = np.empty(len(depth), np.int64)
    queue[0], depth[0] = 0, 0
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for k in range(starts[node], starts[node + 1]):
            if depth[columns[k]] < 0:
                depth[columns[k]] = depth[node] + 1
                queue[tail] = columns[k]
                tail += 1
    return tail


def bisect(table, keys, places):
    for i in range(len(keys)):  # parallel
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) // 2
            if table[middle] < keys[i]:
                low = middle + 1
            else:
                high = middle
        places[i] = low


def mandelbrot(counts, limit):
    h, w = counts.shape
    for y in range(h):  # parallel
        for x in range(w):
            a, b = 3.0 * x / w - 2.0, 2.0 * y / h - 1.0
            re = im = 0.0
            count = limit
            for step in range(limit):
                if re * re + im * im > 4.0:
                    count = step
                    break
                re, im = re * re - im * im + a, 2.0 * re * im + b
            counts[y, x] = count


def nearest_centres(points, centres, labels):
    for i in range(len(points)):  # parallel
        least, label = np.inf, 0
        for c in range(len(centres)):
            distance = 0.0
            for k in range(points.shape[1]):
                distance += (points[i, k] - centres[c, k]) ** 2
            if distance < least:
                least, label = distance, c
        labels[i] = label


def place_of_greatest(values):
    best, place = values[0], 0
    for i, value in enumerate(values):
        if value > best:
            best, place = value, i
    return place


def first_above(values, limit):
    for i in range(len(values)):
        if values[i] > limit:
            return i
    return -1


def count_in_circle(x, y):
    count = 0
    for i in range(len(x)):  # parallel
        if x[i] * x[i] + y[i] * y[i] <= 1.0:
            count += 1
    return count


def keep_positive(values, kept):
    count = 0
    for value in values:
        if value > 0:
            kept[count] = value
            count += 1
    return count


def running_total(values, totals):
    total = 0.0
    for i in range(len(values)):
        total += values[i]
        totals[i] = total


def sieve(limit):
    is_prime = np.ones(limit, np.bool_)
    count = 0
    for i in range(2, limit):
        if is_prime[i]:
            count += 1
            for multiple in range(i * i, limit, i):
                is_prime[multiple] = False
    return count


def insertion_sort(values):
    for i in range(1, len(values)):
        value, j = values[i], i - 1
        while j >= 0 and values[j] > value:
            values[j + 1] = values[j]
            j -= 1
        values[j + 1] = value


def checksum(data):
    crc = 0xFFFF
    for i in range(len(data)):
        byte = int(data[i])
        for _ in range(8):
            crc = (crc >> 1) ^ 0x8408 if (crc ^ byte) & 1 else crc >> 1
            byte >>= 1
    return crc


def uniform(*shape, seed=0):
    return np.random.default_rng(sum(shape) + seed).random(shape)


def graph(n):
    """With 0 to 23 edges from each node."""
    starts = np.concatenate([[0], np.cumsum((uniform(n) * 24).astype(int))]).astype("i4")
    return [starts, (uniform(int(starts[-1])) * n).astype("i4")]


def matrix(n):
    return [*graph(n), uniform(int(graph(n)[0][-1]))]


CASES = {
    sparse_product: (lambda n: [*matrix(n * n), uniform(n * n), np.zeros(n * n)], 500),
    sparse_times_dense: (lambda n: [*matrix(n * n), uniform(n * n, 32), np.zeros((n * n, 32))], 200),
    normalise_rows: (lambda n: matrix(n * n)[::2], 500),
    breadth_first: (lambda n: [*graph(n * n), np.full(n * n, -1, "i4")], 600),
    bisect: (lambda n: [np.sort(uniform(100 * n)), uniform(n * n), np.zeros(n * n, np.int64)], 1000),
    mandelbrot: (lambda n: [np.zeros((n, n), np.int32), 200], 800),
    nearest_centres: (lambda n: [uniform(n * n, 8), uniform(32, 8), np.zeros(n * n, np.int64)], 400),
    place_of_greatest: (lambda n: [uniform(n * n)], 2000),
    first_above: (lambda n: [uniform(n * n), 2.0], 2000),
    count_in_circle: (lambda n: [uniform(n * n), uniform(n * n, seed=1)], 2500),
    keep_positive: (lambda n: [uniform(n * n) - 0.5, np.zeros(n * n)], 2000),
    running_total: (lambda n: [uniform(n * n), np.zeros(n * n)], 2500),
    sieve: (lambda n: [n * n], 3000),
    insertion_sort: (lambda n: [uniform(10 * n)], 1000),
    checksum: (lambda n: [(uniform(n * n) * 256).astype("u1")], 1000),
}
