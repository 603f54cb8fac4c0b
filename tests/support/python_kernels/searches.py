"""Sparse matrices, graphs, searches and hashes."""

import numpy as np

from python_kernels import case, floats, integers


def graph(n, dtype="i4"):
    starts = np.concatenate([[0], np.cumsum(integers(5, n))]).astype(dtype)
    return [starts, integers(n, int(starts[-1]), dtype=dtype), floats(int(starts[-1]))]


@case(lambda n: [*graph(n), floats(n)])
def sparse_product(starts, columns, values, x):
    y = np.zeros(len(starts) - 1)
    for i in range(len(y)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        y[i] = total
    return y


@case(lambda n: [*graph(n, "u4"), floats(n)])
def sparse_product_by_slices(starts, columns, values, x):
    y = np.empty(starts.size - 1, values.dtype)
    for i in range(starts.size - 1):
        y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
    return y


@case(lambda n: [*graph(n), floats(n, 5)])
def sparse_times_dense(starts, columns, values, b):
    c = np.zeros((len(starts) - 1, b.shape[1]))
    for i in range(len(c)):
        for k in range(starts[i], starts[i + 1]):
            column = columns[k]
            for j in range(b.shape[1]):
                c[i, j] += values[k] * b[column, j]
    return c


@case(graph)
def dijkstra(starts, targets, lengths, source=1):
    n = len(starts) - 1
    distance, done = np.full(n, np.inf), np.zeros(n, dtype=np.bool_)
    distance[source] = 0
    while True:
        nearest = None
        for v in range(n):
            if not done[v] and (nearest is None or distance[v] < distance[nearest]):
                nearest = v
        if nearest is None or distance[nearest] == float("inf"):
            return distance
        done[nearest] = True
        span = slice(starts[nearest], starts[nearest + 1])
        for target, length in zip(targets[span], lengths[span]):
            distance[target] = min(distance[target], distance[nearest] + length)


@case(lambda n: [integers(n, n, 2, dtype="i4"), n])
def union_find(edges, n):
    parent = np.arange(n)

    def find(v):
        while parent[v] != v:
            parent[v] = parent[parent[v]]
            v = parent[v]
        return v

    for u, v in edges:
        parent[find(u)] = find(v)
    return len(np.unique(parent)), sum(1 for v in range(n) if find(v) == v)


@case(lambda n: [np.sort(integers(3 * n, n)), integers(3 * n, 2 * n)])
def binary_searches(table, keys):
    def search(key):
        low, high = 0, len(table) - 1
        while low <= high:
            middle = (low + high) >> 1
            if table[middle] == key:
                return middle
            low, high = (middle + 1, high) if table[middle] < key else (low, middle - 1)
        return -1

    out = np.empty(len(keys), np.int32)
    for i, key in enumerate(keys):
        out[i] = search(key)
    return out, np.searchsorted(table, keys)


@case(lambda n: [integers(2, 9 * n, dtype="u1"), np.array([1, 0, 1], "u1")])
def count_matches(text, pattern):
    count = 0
    for i in range(len(text) - len(pattern) + 1):
        for j in range(len(pattern)):
            if text[i + j] != pattern[j]:
                break
        else:
            count += 1
    return count


@case(lambda n: [n * n])
def primes(limit):
    if limit < 2:
        return np.zeros(0, np.int64)
    is_prime = np.ones(limit + 1, bool)
    is_prime[:2] = False
    for p in range(2, int(limit**0.5) + 1):
        if is_prime[p]:
            is_prime[p * p :: p] = False
    return np.nonzero(is_prime)[0]


@case(lambda n: [integers(256, n, dtype="u1")])
def hashes(data):
    crc, fnv, state = 0xFFFF, np.uint64(14695981039346656037), 1
    for byte in data:
        value = 0xFF & int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ 0x8408 if (crc ^ value) & 1 else crc >> 1
            value >>= 1
        fnv = (fnv ^ np.uint64(byte)) * np.uint64(1099511628211)
        state = (state * 1103515245 + 12345) % 2**31
    return ~crc & 0xFFFF, fnv, state


@case(lambda n: [floats(n)])
def insertion_sort(a):
    for i in range(1, len(a)):
        key, j = a[i], i - 1
        while j >= 0 and a[j] > key:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = key


@case(lambda n: [floats(n, 4, dtype="f4"), floats(5, 4, dtype="f4")])
def nearest(points, centres):
    labels, worst = np.empty(len(points), np.int32), -1
    for i, point in enumerate(points):
        best, label = 1e30, -1
        for c, centre in enumerate(centres):
            distance = 0
            for p, q in zip(point, centre):
                distance += (p - q) ** 2
            if distance < best:
                best, label = distance, c
        labels[i], worst = label, max(worst, best)
    return labels, worst
